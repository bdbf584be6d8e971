"""Random sequences of calls, with the rules checked from the outside after each."""

from collections import Counter

from django.db import transaction
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from boards import eligibility
from boards.models import Card, Grant, Run, readiness
from dispatch_queue.models import Config
from dispatch_queue.scheduler import snapshot

AGENTS, KEYS = ("ada", "bob"), "abcde"
WAITING, CLOSED = ("backlog", "open", "todo", "ready"), ("done", "cancelled")
TEXTS = {"reject": {"comment": "No."}, "ask": {"question": "Which?"}, "answer": {"answer": "That."}}
agents, keys = st.sampled_from(AGENTS), st.sampled_from(KEYS)
edits = st.one_of(
    st.fixed_dictionaries({"status": st.sampled_from([*WAITING, *CLOSED, "blocked", "in_review", "in_progress"])}),
    st.fixed_dictionaries({"assignee": st.none() | agents}),
    st.fixed_dictionaries({"labels": st.lists(st.just("claimable") | keys.map("blocked-on:{}".format), max_size=3)}),
    st.fixed_dictionaries({"position": st.integers(1, 5), "wave": st.none() | st.integers(1, 3)}),
    st.fixed_dictionaries({"key": keys, "pinned": st.booleans()}),
)
steps = st.one_of(
    st.tuples(st.just("next"), agents),
    st.tuples(st.just("claim"), agents, keys),
    st.tuples(st.just("end"), st.integers(0, 3), st.sampled_from(["complete", "complete", "fail", "release", "ask"])),
    st.tuples(st.just("edit"), keys, edits),
    st.tuples(
        st.just("steer"), keys, st.sampled_from(["hold", "resume", "rerun", "approve", "reject", "answer", "replace"])
    ),
    st.tuples(st.just("agent"), agents, st.sampled_from(["cancel-tasks", "pause", "resume", "regrant"])),
    st.tuples(st.just("board"), st.sampled_from(["priority", "sequential", "waves"]), st.booleans()),
    st.tuples(st.just("skip"), st.sampled_from([40, 400])),
)


class World:
    def __init__(self, owner, clock):
        self.owner, self.clock, self.claims = owner, clock, []
        self.agents = {name: owner.agent(name) for name in AGENTS}
        self.cards = {key: owner.card(key)["id"] for key in KEYS}

    def call(self, who, method, path, body=None):
        response = who.ask(method, path, body)
        assert response.status_code < 500, response.text
        return response.json() if response.is_success and response.content else None

    def next(self, name, key=None):
        path = f"cards/{self.cards[key]}/claim" if key else "me/next"
        if claim := self.call(self.agents[name], "POST", path, {"lease_seconds": 100}):
            self.claims.insert(0, (self.agents[name], claim))

    claim = next

    def end(self, age, verb):
        for agent, claim in self.claims[age : age + 1]:
            self.call(
                agent, "POST", f"cards/{claim['card']['id']}/{verb}", {"run": claim["run"], **TEXTS.get(verb, {})}
            )

    def edit(self, key, fields):
        self.call(self.owner, "PATCH", f"cards/{self.cards[key]}", fields)

    def steer(self, key, verb):
        if verb != "replace":
            self.call(self.owner, "POST", f"cards/{self.cards[key]}/{verb}", TEXTS.get(verb, {}))
            return
        self.call(self.owner, "DELETE", f"cards/{self.cards[key]}")
        if card := self.call(
            self.owner, "POST", "cards", {"board": "main", "title": key, "key": key, "labels": ["claimable"]}
        ):
            self.cards[key] = card["id"]

    def agent(self, name, verb):
        if verb != "regrant":
            self.owner.post(f"agents/{name}/{verb}")
        elif grant := Grant.objects.filter(agent__name=name).first():
            self.owner.delete(f"grants/{grant.pk}")
        else:
            self.owner.post("grants", agent=name, board="main")

    def board(self, order, review):
        self.call(self.owner, "PATCH", "boards/main", {"order": order, "review": review})

    def skip(self, seconds):
        self.clock.skip(seconds)


def ready_by_the_rules(cards, now):
    """Worked out from the public fields alone, with none of the columns that the queue keeps."""
    open_keys = {card.key for card in cards if card.status not in CLOSED}
    order = cards[0].board.order if cards else ""
    place = {card: {"sequential": card.position, "waves": card.wave}.get(order) for card in cards}
    unfinished = [place[c] for c in cards if place[c] is not None and c.status not in (*CLOSED, "in_review")]
    return {
        card
        for card in cards
        if card.status in WAITING and "claimable" in card.labels and not card.hold
        if not any(label.removeprefix("blocked-on:") in open_keys for label in card.labels)
        if place[card] is None or place[card] == min(unfinished)
        if card.due_at is None or card.due_at <= now
    }


def check(world, before_the_pass):
    cards = list(Card.objects.select_related("board"))
    live = list(Run.objects.filter(ended_at=None).select_related("card"))
    granted = set(Grant.objects.values_list("agent", flat=True))
    ready = ready_by_the_rules(cards, world.clock.now())
    for run in live:
        assert run.agent_id in granted and run.card.assignee_id == run.agent_id and not run.card.hold
        if run.claimed_at:
            assert (run.card.status, run.card.claimed_by_id, run.card.offered) == ("in_progress", run.agent_id, False)
        else:
            assert run.card.offered and run.card in ready
    idle = [card for card in cards if card not in {run.card for run in live}]
    for card in idle:
        assert not card.offered
        assert card.status not in WAITING or (card.claimed_by_id is None and card.pinned == bool(card.assignee_id))
    assert max(Counter(run.agent_id for run in live if not run.claimed_at).values(), default=0) <= 1
    if before_the_pass:
        return
    in_line = bool(live) and live[0].card.board.order == "sequential"
    waiting = set() if in_line else ready.intersection(idle)
    assert {card["id"] for card in world.owner.all("cards", ready=True)} == {card.id for card in waiting}
    # The SQL and the Python statements of readiness and of a board's order each agree with the rules.
    explained = eligibility.reasons(idle, world.clock.now())
    claimed = in_line and any(run.claimed_at for run in live)
    assert {card for card in idle if not explained[card.id]} == (set() if claimed else ready.intersection(idle))
    for card in cards:
        assert card.candidate == (not any(rule.stops(card, world.clock.now()) for rule in readiness.RULES))
    for board in snapshot.boards(Config.of(world.owner.id)):
        assert {tuple(pair) for pair in board.lanes} == {(card.stage, card.lane) for card in ready.intersection(idle)}
    for card in waiting:
        assert world.owner.why({"id": card.id}).keys() - {"unknown_ref"}, "A card that could start was left waiting."


def examples(count):
    many = settings(
        max_examples=count, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
    )
    return lambda test: many(given(st.lists(steps, min_size=15, max_size=30))(test))


@examples(8)
def test_the_rules_hold_after_any_sequence_of_calls(owner, clock, sequence):
    play(owner, clock, sequence)


def play(owner, clock, sequence):
    with transaction.atomic():
        world = World(owner, clock)
        for verb, *arguments in sequence:
            getattr(world, verb)(*arguments)
            check(world, before_the_pass=True)
            owner.dispatch()
            check(world, before_the_pass=False)
        transaction.set_rollback(True)
