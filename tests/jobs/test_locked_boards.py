"""The owner's other work, beside a job that has written everything and not yet committed."""

import io
from functools import partial

import pytest

from agents.tokens import Caller, identify
from boards.importers.importing import Options, import_plan
from boards.lifecycle import cards, locking
from boards.lifecycle.completions import BoardBusy, Completion
from boards.models import Card
from core.change import OwnerBusy, change
from core.jobs import jobs, running
from dispatch_queue import bulk
from dispatch_queue.agent_calls import batch
from dispatch_queue.schedules import lifecycle as schedules
from tests.jobs.pausing import add, paused

PLAN = "key,title,body\nA,A,{0}\nB,B,{0}\nC,C,{0}\n"
ALL = {"filter": {"board": "big"}}


def load(owner, body, progress=lambda *_: None, **options):
    file = io.BytesIO(PLAN.format(body).encode())
    return import_plan(owner.id, "user:owner", "big", file, Options(claimable=True, **options), progress)


def action(kind, arguments):
    return lambda owner, progress: bulk.perform(Caller(owner.id, "owner"), kind, arguments, progress)


JOBS = {
    "hold": action("hold", ALL),
    "edit": action("edit", ALL | {"add_labels": ["new"]}),
    "delete": action("delete", ALL),
    "rebalance": action("rebalance", {"board": "big", "routing": [{"label": "claimable", "agents": ["ann"]}]}),
    "import": lambda owner, progress: load(owner, "Edited", progress),
}


@pytest.fixture
def ann(owner, monkeypatch):
    monkeypatch.setattr(locking, "FEW", 1)
    load(owner, "First")
    return owner.agent("ann", ["main", "big"], max_concurrent=5)


@pytest.mark.parametrize("job", [*JOBS, "delete board"])
def test_other_boards_are_dispatched_and_the_job_s_own_is_neither_dispatched_nor_written(owner, ann, job):
    before = list(Card.objects.order_by("id").values())
    deleting = partial(paused, owner, action("delete_board", {"board": "big"}), "Deleting")
    with paused(owner, JOBS[job]) if job in JOBS else deleting():
        owner.card("Beside")
        assert ann.call("complete", ann.next(), next=True)["next"] is None
        assert owner.dispatch() == {}
        with pytest.raises(OwnerBusy):
            add(owner, "big")
        with pytest.raises(OwnerBusy), change(owner.id, "user:owner") as current:
            cards.edit_card(current, Card.objects.get(key="A"), priority=9)
        with pytest.raises(OwnerBusy):
            add(owner, "main", labels=["blocked-on:big#A"])
        assert list(Card.objects.filter(board__slug="big").order_by("id").values()) == before
    assert len(owner.dispatch()) == (0 if job in ("hold", "delete", "delete board") else 3)


def test_a_result_for_a_locked_board_waits_without_holding_up_its_batch(owner, ann, clock):
    locked = ann.next()
    beside = ann.claim(owner.card("Beside"))
    agent = identify(f"Bearer {ann.token}")
    calls = [batch.Call(agent, "", Completion(agent, one["card"]["id"], one["run"], "")) for one in (locked, beside)]
    with paused(owner, JOBS["edit"]):
        waiting, served = batch.serve(owner.id, calls)
        assert isinstance(waiting.refusal, BoardBusy) and served.card["status"] == "done"
        ann.call("heartbeat", locked)
        # Nor does its lease, when it runs out, hold up the sweep.
        clock.skip(100_000)
        owner.card("Later")
        assert owner.dispatch() == {"Later": "ann"}
    card = ann.call("complete", locked)["card"]
    assert (card["status"], card["labels"]) == ("done", ["claimable", "new"])


def test_a_hang_up_on_a_locked_board_waits_without_holding_up_its_batch(owner, ann):
    agent = identify(f"Bearer {ann.token}")
    calls = [batch.Call(agent, abandons=ann.next()["run"]), batch.Call(agent, "claim")]
    with paused(owner, JOBS["edit"]):
        owner.card("Beside")
        waiting, served = batch.serve(owner.id, calls)
        assert isinstance(waiting.refusal, BoardBusy) and served.claim["card"]["key"] == "Beside"
    batch.serve(owner.id, calls[:1])
    assert Card.objects.get(key="A").status == "todo"


def test_a_board_that_waits_for_the_job_s_board_is_locked_with_it(owner, ann):
    waiting = owner.card("Waiting", "blocked-on:big#A")
    with paused(owner, JOBS["delete"]), pytest.raises(OwnerBusy):
        add(owner, "main")
    assert owner.dispatch() == {waiting["title"]: "ann"}


def test_an_owner_s_jobs_run_in_the_order_asked(owner, ann, monkeypatch):
    monkeypatch.setattr(jobs, "_WORKER_SECONDS", 0)
    _, resume = (bulk.start_if_large(Caller(owner.id, "owner"), kind, ALL) for kind in ("hold", "resume"))
    assert not running.run(resume.pk)
    assert jobs.outcome(jobs.wait(resume)) == {"changed": 3}


def test_a_schedule_on_a_locked_board_holds_up_no_other(owner, ann, clock):
    for board in ("big", "main"):
        owner.post("schedules", board=board, cron="* * * * *", title="Chore")
    clock.skip(60)
    chores = Card.objects.filter(title="Chore").values_list("board__slug", flat=True)
    with paused(owner, JOBS["hold"]):
        schedules.make_due_cards(owner.id, clock.now())
        assert list(chores.all()) == ["main"]
    schedules.make_due_cards(owner.id, clock.now())
    assert sorted(chores.all()) == ["big", "main"]
