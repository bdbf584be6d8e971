"""Work never stops in silence."""

import random
from datetime import timedelta

import pytest
from django.db import transaction

from agents.models import Agent
from boards.lifecycle import boards, cards
from boards.models import WAITING, Card, Run, Status
from core.change import change
from dispatch_queue import attention, configuring, tasks
from dispatch_queue.models import Config, Notice
from dispatch_queue.scheduler import snapshot


def causes(owner):
    items = owner.get("dispatcher/attention")["needs_a_person"]
    assert all(item["cure"] for item in items)
    return [(item["kind"], item["cause"]) for item in items]


@pytest.mark.parametrize("order", ["priority", "sequential"])
@pytest.mark.parametrize(
    ("parked", "cause"),
    [
        ({"status": "in_review"}, ("review", None)),
        ({"status": "blocked"}, ("stalled", "blocked")),
        ({"status": "in_progress"}, ("stalled", "unclaimed")),
        ({"claimable": False}, ("stalled", "not_claimable")),
    ],
)
def test_work_behind_a_parked_card(owner, order, parked, cause):
    owner.patch("boards/main", order=order, advance_on="done")
    owner.agent("ada"), owner.card("first", **parked)
    assert causes(owner) == [cause] * (cause[0] == "review")
    owner.card("second", *["blocked-on:first"] * (order == "priority"))
    assert causes(owner) == [cause]


def test_ready_cards_that_nobody_comes_for(owner, clock):
    ada = owner.agent("ada")
    clock.skip(301)
    owner.card("one")
    assert (owner.dispatch(), causes(owner)) == ({"one": "ada"}, [("no_listener", "absent")])
    ada.get("me")
    assert causes(owner) == []
    owner.post("agents/ada/pause")
    assert causes(owner) == [("stalled", "paused")]
    owner.configure(boards=[])
    assert causes(owner) == [("stalled", "board_not_in_config")]
    owner.configure(enabled=False)
    assert causes(owner) == [("stalled", "disabled")]


def test_a_blocked_agent_is_listed_while_its_pause_lasts(owner, clock):
    owner.agent("ada").post("me/pause", until=clock.after(60), reason="Logged out.", blocked=True)
    assert owner.needs() == ["agent_blocked"]
    clock.skip(61)
    assert owner.needs() == []


def test_a_cost_budget_needs_an_agent_that_reports_cost(owner):
    ada = owner.agent("ada")
    owner.card("one"), owner.card("two")
    ada.call("complete", ada.next())
    assert owner.needs() == []
    owner.configure(max_cost_per_agent_per_day=5)
    assert owner.needs() == ["cost_unreported"]
    ada.call("complete", ada.next(), cost=0)
    assert owner.needs() == []


def test_a_failing_branch_is_listed_once_its_work_has_ended(owner):
    ada = owner.agent("ada")
    owner.card("one"), owner.card("two")
    for expected in ([], ["branch_failing"]):
        ada.call("complete", ada.next(), evidence={"commit": "abc", "check": {"passed": False}})
        assert owner.needs() == expected
    ada.post("boards/main/branch", commit="def", check={"passed": True})
    assert owner.needs() == []


def test_rejected_work_that_is_passed_over_for_long(owner, clock):
    ada, card = owner.agent("ada"), owner.card("one")
    ada.call("complete", ada.next(), review="Unsure")
    ada.claim(owner.card("long"))
    owner.steer("reject", card, comment="Again")
    assert causes(owner) == []
    clock.skip(3601)
    assert causes(owner) == [("stalled", "passed_over")]


def test_a_question_becomes_a_notice_without_waiting_for_the_poll(owner, monkeypatch):
    ada, _ = owner.agent("ada"), owner.card("one")
    Config.objects.update(notify_url="https://chat.example/hook")
    claim, queued = ada.next(), []
    monkeypatch.setattr(tasks, "queue_once", lambda task, _: queued.append(task))
    ada.call("ask", claim, question="Which?")
    queued.pop()(owner.id)
    assert (Notice.objects.get().item["detail"], queued) == ("'one one' asks: Which?", [tasks.send_webhooks])


@pytest.mark.parametrize("paused_by", ["", "user:owner"])
@pytest.mark.parametrize("seconds", [None, -1, 0, 1])
def test_sql_and_python_agree_on_who_is_paused(owner, clock, paused_by, seconds):
    now = clock.now()
    until = None if seconds is None else now + timedelta(seconds=seconds)
    agent = Agent.objects.create(owner_id=owner.id, name="ada", paused_by=paused_by, paused_until=until)
    assert (snapshot.agent(Config.of(owner.id), agent.pk, now).unavailable == "paused") == agent.is_paused(now)


def arrange(owner, dice, now):
    """A random state. Returns the agents that really call for work."""
    with change(owner.id, "user:owner") as current:
        names = ["ada", "bob"][: dice.choice([0, 1, 2, 2, 2, 2])]
        board = boards.create_board(
            current,
            "random",
            order=dice.choice(["priority", "sequential", "waves"]),
            advance_on=dice.choice(["in_review", "done"]),
            max_in_review=dice.choice([None, None, 1]),
        )
        agents = []
        for name in names:
            state = dice.choice([{}] * 8 + [{"paused_by": "user:owner"}, {"max_runs_per_day": 0}, {"last_seen": None}])
            agents.append(Agent.objects.create(owner_id=owner.id, name=name, **{"last_seen": now()} | state))
            if dice.random() < 0.9:
                boards.grant(current, agents[-1], board)
        Agent.objects.update(created_at=now().replace(year=2000))
        for n in range(dice.randint(1, 4)):
            cards.create_card(
                current,
                board,
                title=str(n),
                key=str(n),
                wave=dice.choice([None, n // 2]) if n < 2 else n // 2,
                status=dice.choice(["todo"] * 9 + Status.values),
                hold=dice.choice([""] * 12 + ["manual", "drained", "attempts", "question"]),
                labels=["claimable"] * (dice.random() < 0.85)
                + [f"blocked-on:{m}" for m in range(n) if dice.random() < 0.4],
                assignee_id=dice.choice(agents).pk if agents and dice.random() < 0.2 else None,
            )
        odd = [{"enabled": False}, {"boards": []}, {"agents": names[:1]}]
        configuring.configure(current, **dice.choice([{}] * 9 + odd))
    return {agent.pk for agent in agents if agent.last_seen}


def test_in_any_state_work_can_move_by_itself_or_a_person_is_told(owner, clock):
    seen = set()
    for seed in range(120):
        with transaction.atomic():
            listening = arrange(owner, random.Random(seed), clock.now)
            owner.dispatch()
            moves = Run.objects.filter(ended_at=None, agent__in=listening).exists()
            waiting = Card.objects.filter(status__in=WAITING, claimable=True, hold__in=("", "attempts", "question"))
            asked_for = waiting.exists() or Card.objects.filter(status="in_review").exists()
            items = attention.needs_a_person(Config.of(owner.id))
            # An offer to an absent agent moves on when it expires, if another agent may take it.
            moves_later = listening and Run.objects.filter(ended_at=None, card__pinned=False).exists() and not items
            if moves_later and not moves:
                Agent.objects.filter(id__in=listening).update(last_seen=clock.after(301))
                clock.skip(301)
                owner.dispatch()
                moves = Run.objects.filter(ended_at=None, agent__in=listening).exists()
            assert moves or items or not asked_for, f"Seed {seed} stalls in silence."
            seen |= {item["cause"] or item["kind"] for item in items}
            transaction.set_rollback(True)
    assert seen >= {"held", "blocked", "unclaimed", "not_claimable", "absent", "paused", "disabled", "review"}
