"""Agents go on with a board's first cards while a job rewrites the rest, and the outcome is as if it had come last."""

import io
import random
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from django.db import connection, transaction

from agents.tokens import identify
from audit.models import Entry
from boards import derived
from boards.importers.importing import Options, import_plan
from boards.lifecycle import cards, idle_cards, locking
from boards.lifecycle.completions import BoardBusy, Completion
from boards.lifecycle.dependencies import NAMED_BY_REF
from boards.models import CLOSED, Card, Run
from core.change import OwnerBusy, change
from core.errors import Conflict
from dispatch_queue.agent_calls import batch
from tests.jobs.pausing import add, before_lock, paused
from tests.jobs.test_locked_boards import ALL, action

COUNT = 40


def importing(body="First", status="todo", blocker=lambda n: f"T{n - 1}" * (n % 4 > 0), count=COUNT):
    """By default, chains of four cards."""

    def job(owner, progress=lambda *_: None):
        rows = (f"T{n},Part {n},{body},{status if n > 29 else 'todo'},{blocker(n)}\n" for n in range(count))
        file = io.BytesIO(f"key,title,body,status,blocked_on\n{''.join(rows)}".encode())
        import_plan(owner.id, "user:owner", "big", file, Options(claimable=True, same_plan=True), progress)

    return job


ROUTING = [{"title": "1", "agents": ["ann"]}, {"label": "mine", "agents": ["ann"]}]
#: Each job, and what holds for a card once it is over.
JOBS = {
    "hold": (action("hold", ALL), lambda card: card.hold or card.status == "done"),
    "label": (action("edit", ALL | {"add_labels": ["new"]}), lambda card: card.labels.count("new") == 1),
    "priority": (action("edit", ALL | {"set": {"priority": 7}}), lambda card: card.priority == 7),
    "cancel": (action("edit", ALL | {"set": {"status": "cancelled"}}), lambda card: card.status == "cancelled"),
    "blocker": (action("edit", ALL | {"add_labels": ["blocked-on:X"]}), lambda card: "blocked-on:X" in card.labels),
    "delete": (action("delete", ALL), lambda card: False),
    "rebalance": (action("rebalance", {"board": "big", "routing": ROUTING}), lambda card: card.board.routing),
    "import of new bodies": (importing("Edited"), lambda card: card.body == "Edited"),
    "import of new links": (
        importing(blocker=lambda n: f"T{n - 2}" * (n > 1)),
        lambda card: card.position < 3 or f"blocked-on:T{card.position - 3}" in card.labels,
    ),
    "import of finished tasks": (importing(status="done"), lambda card: card.position < 31 or card.status == "done"),
    "import of fewer tasks": (importing(count=25), lambda card: card.position < 26 or card.hold),
}


@pytest.fixture
def ann(owner, monkeypatch):
    importing()(owner)
    monkeypatch.setattr(locking, "FEW", 5)
    return owner.agent("ann", ["main", "big"], max_concurrent=2)


def card(key):
    return Card.objects.get(key=key)


def edit(owner, key, /, **wanted):
    with change(owner.id, "user:owner") as current:
        cards.edit_card(current, card(key), **wanted)


def finishing(agent, claim):
    completion = Completion(identify(f"Bearer {agent.token}"), claim["card"]["id"], claim["run"], "")
    return batch.Call(completion.agent, "", completion)


def assert_consistent():
    """What is stored about each card is what its own fields and its blockers imply."""
    every = list(Card.objects.select_related("board"))
    by_key = {(one.board_id, one.folded_key): one for one in every}
    for one in every:
        refs = [label.partition(":")[2] for label in one.folded_labels if label.startswith("blocked-on:")]
        blockers = {ref: by_key.get((one.board_id, ref)) for ref in refs}
        assert {row.ref: row.blocker for row in one.dependencies.all()} == blockers, one
        assert one.open_blockers == sum(bool(b and b.status not in CLOSED) for b in blockers.values()), one
        stored = one.route, one.stage
        derived.derive(one, one.board)
        assert (one.route, one.stage) == stored, one
        assert Run.objects.filter(card=one, ended_at=None).count() == one.offered + (one.status == "in_progress"), one


@pytest.mark.parametrize("name", JOBS)
def test_the_board_is_dispatched_in_order_until_the_job_s_last_moment(owner, ann, name):
    job, holds = JOBS[name]
    owner.patch("agents/ann", max_concurrent=1)
    running = ann.next()
    with before_lock(owner, job):
        with pytest.raises(OwnerBusy):
            edit(owner, "T31", title="The job has this one")
        urgent = owner.card("Urgent 1", "mine", board="big", priority=1)
        for key in ("Urgent 1", "T1", "T2", "T3"):
            running = ann.call("complete", running, next=True)["next"]
            assert running["card"]["key"] == key
        assert not Entry.objects.filter(card=card("T31").id).exclude(action="card.created").exists()
    assert all(map(holds, Card.objects.exclude(id=urgent["id"])))
    assert owner.fresh(urgent)["status"] == "done"
    assert_consistent()


def test_cards_that_wait_for_good_do_not_take_the_place_of_those_that_are_next(owner, ann):
    owner.patch("agents/ann", max_concurrent=1)
    for key in ("T0", "T4"):
        edit(owner, key, hold="manual")
    with before_lock(owner, JOBS["label"][0]):
        assert [ann.call("complete", ann.next())["card"]["key"] for _ in range(4)] == ["T8", "T9", "T10", "T11"]


def test_a_key_that_names_nothing_is_not_sought_among_deleted_ones(owner):
    importing(count=3000)(owner)
    with transaction.atomic(), connection.cursor() as cursor:
        cursor.execute("DELETE FROM boards_dependency; DELETE FROM boards_card")
        look_up = (
            f"EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) SELECT FROM unnest(ARRAY['a']) ref, LATERAL ({NAMED_BY_REF}) c"
        )
        cursor.execute(look_up, {"board": 0})
        [[explained]] = cursor.fetchone()
    assert explained["Plan"]["Shared Hit Blocks"] + explained["Plan"]["Shared Read Blocks"] < 10


def test_the_cards_that_come_last_are_looked_up_by_index_too(owner, ann):
    scans = []

    def progress(step, *_):
        with connection.cursor() as cursor:
            cursor.execute("SHOW enable_seqscan")
            scans.extend(cursor.fetchone() if step == "Changing" else ())

    JOBS["label"][0](owner, progress)
    assert len(scans) > 1 and set(scans) == {"off"}


def test_a_card_that_is_made_while_the_job_looks_for_idle_ones_is_not_taken_for_one(owner, ann, monkeypatch):
    def making(boards, real=idle_cards._needed_soon):
        needed = real(boards)
        with ThreadPoolExecutor() as thread:
            thread.submit(lambda: (add(owner, "big", labels=["claimable"], priority=1), connection.close())).result()
        return needed

    monkeypatch.setattr(idle_cards, "_needed_soon", making)
    with before_lock(owner, JOBS["label"][0]):
        assert ann.next()["card"]["title"] == "New"


def test_a_running_card_that_a_job_has_locked_holds_up_no_other(owner, ann):
    def locking_rows(owner, progress):
        with change(owner.id, "user:owner", long=True):
            assert len(Card.objects.filter(key__in=["T0", "T4"]).select_for_update()) == 2
            progress("Checking")

    owner.patch("agents/ann", max_concurrent=2)
    running = ann.next()
    owner.patch("agents/ann", max_concurrent=3)
    with paused(owner, locking_rows):
        owner.card("Beside", priority=1)
        calls = [finishing(ann, running), *(batch.Call(identify(f"Bearer {ann.token}"), "claim") for _ in range(2))]
        waiting, *served = batch.serve(owner.id, calls)
        assert isinstance(waiting.refusal, BoardBusy)
        assert [one.claim and one.claim["card"]["key"] for one in served] == ["Beside", None]


def test_a_board_whose_next_card_is_locked_waits_and_holds_up_no_other(owner, ann):
    owner.patch("agents/ann", max_concurrent=20)
    with before_lock(owner, JOBS["label"][0]):
        owner.card("Beside")
        assert owner.dispatch() == {"Beside": "ann"}
    assert len(owner.dispatch()) == COUNT // 4


def test_a_result_whose_dependent_is_locked_waits_alone_and_keeps_its_lease(owner, ann, clock):
    other = ann.claim(owner.card("Beside"))
    with before_lock(owner, action("edit", {"cards": [f"T{n}" for n in range(21, COUNT)], "add_labels": ["new"]})):
        late = ann.claim({"id": card("T20").id}, lease_seconds=10)
        clock.skip(8)
        waiting, served = batch.serve(owner.id, [finishing(ann, late), finishing(ann, other)])
        assert isinstance(waiting.refusal, BoardBusy) and served.card["status"] == "done"
        assert (Run.objects.get(id=late["run"]).expires_at - clock.now()).total_seconds() > 8
    ann.call("complete", late)
    assert_consistent()


def test_a_blocker_that_gets_another_key_meanwhile_starts_the_job_again(owner, ann):
    owner.card("X", board="big", priority=1)
    with before_lock(owner, action("edit", {"cards": [f"T{n}" for n in range(COUNT)], "add_labels": ["blocked-on:X"]})):
        edit(owner, "X", key="Y")
    assert card("T36").open_blockers == 0
    assert_consistent()


def test_a_new_blocker_that_is_finished_meanwhile_holds_nothing_back(owner, ann):
    blocker = owner.card("X", board="big", priority=1)
    with before_lock(owner, action("edit", {"cards": [f"T{n}" for n in range(COUNT)], "add_labels": ["blocked-on:X"]})):
        ann.call("complete", ann.claim(blocker))
    assert card("T36").open_blockers == 0
    assert_consistent()


def test_an_import_starts_again_if_a_card_was_moved_before_or_after_it_locked_the_idle_ones(owner, ann):
    steps = []

    def job(body):
        return lambda owner, progress: importing(body)(owner, lambda step, *_: (steps.append(step), progress(step)))

    with paused(owner, job("Second"), "Writing"):
        edit(owner, "T31", position=99)
    with before_lock(owner, job("Third")):
        edit(owner, "T0", position=98)
    assert steps.count("Reading") == 4 and set(Card.objects.values_list("body", flat=True)) == {"Third"}
    assert (card("T31").position, card("T0").position) == (99, 98)


def test_a_cycle_that_is_closed_meanwhile_undoes_the_whole_job(owner, ann):
    with pytest.raises(Conflict, match="cycle"), before_lock(owner, JOBS["blocker"][0]):
        owner.card("X", "blocked-on:T36", board="big")
    assert not Card.objects.filter(labels__contains=["blocked-on:X"]).exists()
    assert_consistent()


@pytest.mark.parametrize("name", JOBS)
@pytest.mark.parametrize("order", ["priority", "sequential"])
def test_whatever_gets_through_beside_a_job_leaves_the_board_consistent(owner, ann, name, order):
    chance, claims = random.Random(name + order), []
    owner.patch("boards/big", order=order)

    def key():
        return f"T{chance.choice([chance.randrange(8), chance.randrange(COUNT)])}"

    def delete():
        with change(owner.id, "user:owner") as current:
            cards.delete_cards(current, [card(key())])

    steps = [
        lambda: claims.extend(filter(None, [ann.next()])),
        lambda: claims and batch.serve(owner.id, [finishing(ann, claims.pop())]),
        lambda: add(owner, "big", labels=["claimable", "mine", f"blocked-on:{key()}"]),
        lambda: add(owner, "big", key="X"),
        lambda: edit(owner, key(), status=chance.choice(["done", "todo"])),
        lambda: edit(owner, key(), labels=["claimable", "mine", f"blocked-on:{key()}"]),
        lambda: edit(owner, key(), title="Part 1"),
        delete,
    ]
    with suppress(Conflict), before_lock(owner, JOBS[name][0]):
        for step in chance.choices(steps, [4, 4, 2, 1, 3, 2, 1, 0.3], k=25):
            with suppress(OwnerBusy, Conflict, Card.DoesNotExist):
                step()
    assert_consistent()
