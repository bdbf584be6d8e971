"""What agents and people can do on a job's own board while it runs, each on a connection of their own."""

import io

import pytest
from django.db import transaction

from agents.models import Agent
from boards.importers.importing import Options, import_plan
from boards.lifecycle import agents, boards, operator_actions, uptime
from boards.models import Board, Card, Run
from core.change import OwnerBusy, change
from core.errors import Conflict
from core.jobs import jobs, running
from dispatch_queue import deadlines
from tests.jobs.pausing import add, before_lock, paused
from tests.jobs.test_locked_boards import ALL, JOBS, action, ann

__all__ = ["ann"]
HEAD = "key,title,body,blocked_on\nA,A,First,\nB,B,First,\nC,C,First,\n"


class Importing:
    """A job for `paused` that keeps its summary, and counts how often it started."""

    def __init__(self, rows, head=HEAD, board="big", **options):
        self.text, self.board, self.options, self.starts = head + rows, board, options, 0

    def __call__(self, owner, progress=lambda *_: None):
        def counting(step, done, total):
            self.starts += step == "Reading"
            progress("Written" if step == "Writing" and done == total else step)

        file, options = io.BytesIO(self.text.encode()), Options(claimable=True, **self.options)
        self.summary = import_plan(owner.id, "user:owner", self.board, file, options, counting)


def card(key):
    return Card.objects.get(key=key)


@pytest.mark.parametrize("order", ["priority", "sequential"])
def test_agents_work_on_a_board_while_cards_are_added_to_it(owner, ann, order):
    owner.patch("boards/big", order=order)
    job = Importing("D,D,,A\nE,E,,B\n")
    with before_lock(owner, job):
        ann.call("complete", ann.next())
        owner.card("Late", "blocked-on:E", board="big")
    assert (job.starts, job.summary["created"]) == (1, 2)
    waiting = Card.objects.order_by("position").values_list("key", "position", "open_blockers")
    assert list(waiting)[3:] == [("D", 4, 0), ("E", 5, 1), ("Late", 6, 1)]


@pytest.mark.parametrize(("meanwhile", "at"), [("delete", "Written"), ("rekey", "Locking")])
def test_an_import_starts_again_if_a_card_that_it_relied_on_is_gone(owner, ann, meanwhile, at):
    job, gone = Importing("D,D,,A\n", same_plan=True), {"id": card("A").id}
    with before_lock(owner, job) if at == "Locking" else paused(owner, job, at):
        owner.delete(f"cards/{gone['id']}") if meanwhile == "delete" else owner.edit(gone, key="Z")
    assert job.starts == 2
    assert card("D").open_blockers == card("D").dependencies.exclude(blocker=None).count()


def test_a_key_goes_to_whoever_writes_it_first_and_nothing_else_waits(owner, ann):
    with before_lock(owner, Importing("D,D,,\n")):
        with pytest.raises(OwnerBusy):
            add(owner, "big", key="d")
        assert ann.next()["card"]["key"] == "A"
    with pytest.raises(Conflict, match="has the key"):
        add(owner, "big", key="d")

    job = Importing("D,D,,\nE,E,,\n")
    with paused(owner, job, "Written"):
        owner.card("E", board="big")
    assert (job.starts, job.summary["created"]) == (2, 0)


def test_a_cycle_that_is_closed_meanwhile_refuses_the_import(owner, ann):
    with pytest.raises(Conflict, match="cycle"), before_lock(owner, Importing("D,D,,A\n")):
        owner.edit({"id": card("A").id}, labels=["blocked-on:D"])
    assert Card.objects.count() == 3


def test_a_task_is_not_merged_into_a_card_that_was_finished_meanwhile(owner, ann):
    plan = "- [ ] T001 {}\n- [ ] T002 Write the parser\n- [ ] T003 Write the docs\n"
    Importing("", plan.format("Make the logo"), "main")(owner)
    job = Importing("", plan.format("Order a cake"), "main")
    with before_lock(owner, job):
        ann.call("complete", ann.claim({"id": card("T001").id}))
    assert (card("T001").title, card("T001").status, card("T001~old").status) == ("Order a cake", "todo", "done")


@pytest.mark.parametrize(
    "job",
    [
        Importing(""),
        Importing("D,D,,\n", dry_run=True),
        Importing("D,D,,A\n", HEAD.replace("First", "Edited"), dry_run=True, order="sequential"),
    ],
)
def test_a_dry_run_or_an_unchanged_import_holds_nothing_up(owner, ann, job):
    owner.dispatch()
    with paused(owner, job):
        for key in "ABC":
            assert ann.call("complete", ann.next())["card"]["key"] == key
        owner.card("D", board="big")
        owner.patch("boards/big", name="Big")
    assert (job.starts, Board.objects.get(slug="big").order, card("A").body) == (1, "priority", "First")
    assert not Run.objects.exclude(outcome="completed").exists()


def test_an_offer_on_a_locked_board_does_not_keep_its_agent_from_other_boards(owner, ann):
    owner.patch("agents/ann", max_concurrent=1)
    assert owner.dispatch() == {"A": "ann"}
    with paused(owner, JOBS["edit"]):
        owner.card("Beside")
        assert ann.next()["card"]["key"] == "Beside"


@pytest.mark.parametrize("fails", [False, True])
def test_a_lease_on_a_locked_board_outlasts_the_job(owner, ann, clock, fails):
    def job(owner, progress):
        with transaction.atomic():
            JOBS["edit"](owner, progress)
            transaction.set_rollback(fails)

    claim = ann.next(lease_seconds=5)
    with paused(owner, job):
        for _ in range(60):
            clock.skip(1)
            uptime.note()
    clock.skip(1)
    uptime.note()
    owner.dispatch()
    assert (Run.objects.get(id=claim["run"]).state, card("A").attempts) == ("claimed", 0)


def test_a_pass_is_due_after_a_job_that_fails(owner, ann, clock):
    owner.dispatch()
    assert deadlines.owners_due(clock.now()) == []
    with pytest.raises(Conflict, match="cycle"), paused(owner, action("edit", ALL | {"add_labels": ["blocked-on:A"]})):
        assert owner.dispatch() == {}
    assert deadlines.owners_due(clock.now()) == [owner.id]


def test_a_job_that_ends_a_claim_leaves_its_agent_free(owner, ann):
    ann.next()
    before = Agent.objects.get().idle_since
    with paused(owner, JOBS["hold"]):
        owner.card("Beside")
        assert ann.next()["card"]["key"] == "Beside"
    assert Agent.objects.get().idle_since > before


def verb(work):
    """A job that pauses just before the verb, or the end of its change, locks the owner."""

    def job(owner, progress):
        with change(owner.id, "user:owner", long=True) as current:
            lock = current.lock
            current.lock = lambda: (progress("Checking"), lock())
            work(current)

    return job


def bob():
    return Agent.objects.get(name="bob")


@pytest.mark.parametrize(
    "job",
    [
        action("edit", ALL | {"add_labels": ["blocked-on:third#X"]}),
        Importing("D,D,,third#X\n"),
        Importing("", board="awaited"),
        verb(lambda current: operator_actions.cancel_tasks(current, bob())),
        verb(lambda current: agents.delete_agent(current, bob())),
        verb(lambda current: boards.edit_board(current, Board.objects.get(slug="big"), order="sequential")),
    ],
)
def test_long_changes_lock_only_the_boards_that_they_concern(owner, ann, job):
    owner.agent("bob", [])
    action("edit", ALL | {"set": {"assignee": "bob"}})(owner, lambda *_: None)
    owner.board("third")
    owner.card("X", "blocked-on:awaited#A", board="third")
    with paused(owner, job):
        owner.card("Beside")
        assert ann.call("complete", ann.next())["card"]["key"] == "Beside"
        with pytest.raises(OwnerBusy):
            add(owner, "third" if getattr(job, "board", "") == "awaited" else "big")
    assert card("X").open_blockers == (getattr(job, "board", "") == "awaited")


@pytest.mark.parametrize("kind", ["import", "hold"])
def test_a_job_stores_nothing_if_its_member_is_removed_while_it_runs(owner, outsider, ann, monkeypatch, kind):
    owner.post("members", username="outsider", role="manager")
    arguments = ALL if kind == "hold" else {"board": "big", "options": {}}
    job = jobs.start(kind, owner.id, "user:outsider", arguments, io.BytesIO((HEAD + "D,D,,\n").encode()))
    before = list(Card.objects.order_by("id").values())

    def run(owner, progress):
        work = running.import_string(running.KINDS[kind])
        monkeypatch.setattr(running, "import_string", lambda _: lambda job, file, _: work(job, file, progress))
        running.run(job.pk)

    with paused(owner, run):
        owner.delete("members/outsider")
    assert owner.get(f"jobs/{job.pk}")["error"]["status"] == 403
    assert list(Card.objects.order_by("id").values()) == before
