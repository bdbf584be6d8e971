"""Random teams on random boards, with a person who meddles. The rules are checked after each step."""

import random
from collections import Counter

from django.db import transaction

from agents.models import Agent
from boards.models import CLOSED, WAITING, Card, Dependency, Run
from tests.teams.projects import Project

NAMES = ("ada", "bob", "cyd")
ENDINGS = {
    "work": ["complete"] * 8 + ["split", "split", "ask", "ask", "bus", "bus", "fail", "release"],
    "review": ["approve"] * 4 + ["reject", "reject", "fail", "release", "ask"],
    "answer": ["complete"] * 4 + ["fail", "ask", "release"],
}
BODIES = {
    "complete": {"result": "So."},
    "split": {"cards": [{"title": "one"}, {"title": "two"}]},
    "ask": {"question": "Which?"},
    "reject": {"comment": "No."},
    "answer": {"answer": "That."},
}


class Night:
    def __init__(self, owner, clock, dice):
        self.owner, self.clock, self.dice, self.claims = owner, clock, dice, []
        owner.board("shop")
        owner.post("links", boards=["main", "shop"])
        self.projects = {slug: Project(owner, slug) for slug in ("main", "shop")}
        self.agents = [project.agent for project in self.projects.values()]
        for n, name in enumerate(NAMES):
            boards = dice.choice([("main", "shop"), ("main", "shop"), ("main",)])
            self.agents.append(owner.agent(name, boards=boards, reports_to=dice.choice([None, *NAMES[:n]])))
        for slug in self.projects:
            self.set_board(slug)
        for n in range(4):
            waits = [f"blocked-on:{dice.choice(['', 'main#', 'shop#'])}c{dice.randrange(n)}"] if n > 1 else []
            owner.card(f"c{n}", *waits, board=dice.choice(["main", "main", "shop"]), wave=n // 2)

    def call(self, who, method, path, body=None):
        response = who.ask(method, path, body)
        assert response.status_code < 500, response.text
        return response.json() if response.is_success and response.content else None

    def set_board(self, slug="main"):
        settings = {
            "order": self.dice.choice(["priority", "sequential", "waves"]),
            "advance_on": self.dice.choice(["in_review", "done"]),
            "reviewers": self.dice.sample(NAMES, self.dice.choice([0, 1, 2, 3, 3])),
            "max_in_review": self.dice.choice([None, None, 1]),
            **{flag: self.dice.random() < 0.8 for flag in ("review", "answers_questions", "agent_cards_claimable")},
        }
        self.call(self.owner, "PATCH", f"boards/{slug}", settings)

    def fetch(self):
        offered = set(Run.objects.filter(ended_at=None, claimed_at=None).values_list("agent_name", flat=True))
        self.claims += [(agent, agent.next(lease_seconds=600)) for agent in self.agents if agent.name in offered]

    def end(self):
        if self.claims:
            agent, claim = self.claims.pop(self.dice.randrange(len(self.claims)))
            verb, card = self.dice.choice(ENDINGS[claim["kind"]]), claim["card"]
            if verb == "bus" and Card.objects.filter(id=card["id"]).exists():
                self.projects[card["board"]].ask("shop" if card["board"] == "main" else "main", claim)
            verb = "complete" if verb == "bus" else verb
            self.call(agent, "POST", f"cards/{card['id']}/{verb}", {"run": claim["run"], **BODIES.get(verb, {})})

    def meddle(self):
        path = f"cards/{self.dice.choice(Card.objects.order_by('created_at', 'key', 'depth')).id}"
        verb = self.dice.choice(["hold", "resume", "rerun", "approve", "reject", "answer", "cancel", "delete"])
        if verb == "delete" and Card.objects.count() > 1:
            self.call(self.owner, "DELETE", path)
        elif verb in ("cancel", "delete"):
            self.call(self.owner, "PATCH", path, {"status": "cancelled"})
        else:
            self.call(self.owner, "POST", f"{path}/{verb}", BODIES.get(verb, {}))

    def attend(self):
        """Does what "needs a person" asks, so that an old item does not cover for a missing one."""
        for item in self.owner.get("dispatcher/attention")["needs_a_person"]:
            if item["cause"] == "bus":
                self.call(self.owner, "POST", f"questions/{item['key'].partition(':')[2]}/answer", BODIES["answer"])
            elif item["cause"] == "not_claimable":
                labels = [*Card.objects.get(id=item["card"]).labels, "claimable"]
                self.call(self.owner, "PATCH", f"cards/{item['card']}", {"labels": labels})
            elif item["card"]:
                verb = {"question": "answer", "review": "approve"}.get(item["kind"], "resume")
                self.call(self.owner, "POST", f"cards/{item['card']}/{verb}", BODIES.get(verb, {}))

    def drain(self):
        self.owner.post(f"agents/{self.dice.choice(NAMES)}/cancel-tasks", requeue=self.dice.random() < 0.5)

    def check(self):
        cards = {card.id: card for card in Card.objects.select_related("board")}
        live = {run.card_id: run for run in Run.objects.filter(ended_at=None)}
        open_blockers = Dependency.objects.exclude(blocker=None).exclude(blocker__status__in=CLOSED)
        blockers = Counter(open_blockers.values_list("card", flat=True))
        for card in cards.values():
            run = live.get(card.id)
            assert card.offered == bool(run and (run.kind == "review" or not run.claimed_at))
            assert card.open_blockers == blockers[card.id]
            assert not card.awaits_reviewer or (card.status, card.hold, card.kind) == ("in_review", "", "work")
            assert not card.asked_of or card.hold == "question"
            assert not run or run.kind == ("review" if card.awaits_reviewer else card.kind)
            if run and run.kind == "review":
                assert run.agent_name in card.board.reviewers and run.agent_id != card.claimed_by_id
                assert not card.runs.filter(kind="work", outcome="rejected", agent=run.agent_id).exists()
        assert max(Counter(run.agent_id for run in live.values()).values(), default=0) <= 1
        working = Counter(cards[card].board for card, run in live.items() if run.kind == "work" and not run.claimed_at)
        assert all(count <= 1 for board, count in working.items() if board.order == "sequential")

    def stalls_in_silence(self):
        """Whether work was asked for, and neither starts by itself nor is put to a person, however long it waits."""
        asked_for = Card.objects.filter(status__in=WAITING, claimable=True, hold__in=("", "attempts", "question"))
        for seconds in (0, 310, 1900):
            self.clock.skip(seconds)
            # All of them are listening.
            Agent.objects.update(last_seen=self.clock.now())
            self.owner.dispatch()
            self.fetch()
            unfinished = asked_for.exists() or Card.objects.filter(status="in_review").exists()
            if not unfinished or Run.objects.filter(ended_at=None).exists() or self.owner.needs():
                return False
        return True


def play(owner, clock, seeds):
    seen = set()
    for seed in seeds:
        with transaction.atomic():
            dice = random.Random(seed)
            night = Night(owner, clock, dice)
            for _ in range(20):
                dice.choice([night.end] * 12 + [night.meddle, night.attend] * 2 + [night.set_board, night.drain])()
                night.check()
                assert not night.stalls_in_silence(), f"Seed {seed} stalls in silence."
                night.check()
            seen.update(Run.objects.values_list("kind", "outcome"))
            transaction.set_rollback(True)
    assert seen >= {("review", "approved"), ("review", "rejected"), ("work", "split"), ("answer", "completed")}


def test_the_rules_hold_and_work_never_stops_in_silence(owner, clock):
    play(owner, clock, range(6))
