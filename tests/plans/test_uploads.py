"""Large imports: as jobs, and beside the owner's other work."""

import io
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import connection

from agents.tokens import Caller
from boards.importers.importing import Options, import_plan
from boards.importers.uploads import LARGE_BYTES, start_if_large
from boards.lifecycle.boards import create_board
from boards.lifecycle.cards import create_card
from boards.models import Board
from core.change import change, may_wait
from core.errors import Refusal
from core.jobs import jobs, running
from core.jobs.models import FilePart, Job
from tests.plans.conftest import Desk
from tests.support.waiting import wait_until

ROWS = "key,title,body,blocked_on\n" + "".join(f"T{n},Task,{'x' * (LARGE_BYTES // 10)},\n" for n in range(31))


def test_a_large_upload_is_imported_or_refused_like_a_small_one(instance):
    api = instance.new_owner().api

    def upload(text):
        return api.post("/api/boards/big/import", files={"file": text.encode()})

    broken = upload(ROWS + "A,One,,B\nB,Two,,A\n")
    assert broken.status_code == 400 and "cycle" in broken.json()["detail"]
    assert api.get("/api/boards/big").status_code == 404
    tried = api.post("/api/boards/big/import", files={"file": ROWS.encode()}, data={"dry_run": True})
    assert (tried.headers["content-type"], len(tried.json()["cards"])) == ("application/json", 31)
    assert upload(ROWS).json()["created"] == 31
    assert upload(ROWS.replace(",Task,", ",Other,")).json()["code"] == "different_plan"


def test_a_caller_that_does_not_wait_follows_the_job_which_a_worker_runs(instance):
    api = instance.new_owner().api
    started = api.post("/api/boards/big/import", files={"file": ROWS.encode()}, headers={"Prefer": "respond-async"})
    assert started.status_code == 202
    address = started.headers["Location"]
    wait_until(lambda: api.get(address).json()["state"] == "done")
    assert api.get(address).json()["result"]["created"] == 31
    assert instance.new_owner().api.get(address).status_code == 404


@pytest.fixture
def committing(transactional_db):
    return Desk()


def start(desk):
    return start_if_large(Caller(desk.owner.pk, "planner"), "plan", io.BytesIO(ROWS.encode()), Options())


def test_without_a_worker_the_caller_runs_the_job_and_a_late_message_does_nothing(committing, monkeypatch):
    monkeypatch.setattr(jobs, "_WORKER_SECONDS", 0)
    job = start(committing)
    assert jobs.outcome(jobs.wait(job))["created"] == 31
    running.run(job.pk)
    assert (len(committing.cards()), Job.objects.count(), FilePart.objects.count()) == (31, 0, 0)


def test_a_job_that_keeps_killing_its_process_stores_nothing_and_is_given_up(committing, monkeypatch):
    def die(*_, **__):
        raise SystemExit

    monkeypatch.setattr("boards.importers.summary.next_step", die)
    job = start(committing)
    for _ in range(running.MOST_STARTS):
        with pytest.raises(SystemExit):
            running.run(job.pk)
    running.run(job.pk)
    with pytest.raises(Refusal, match="cut off"):
        jobs.outcome(jobs.wait(job))
    assert not Board.objects.exists()


def import_beside(desk, meanwhile, **options):
    """Makes a short change, which may not wait, on another connection while the import writes."""
    seen = []

    def elsewhere():
        may_wait.set(False)
        try:
            with change(desk.owner.pk, "user:planner") as current:
                seen.append(Board.objects.filter(cards__key="T0").count())
                meanwhile(current)
        finally:
            connection.close()

    def progress(step, done, total):
        if step == "Writing" and done == total and not seen:
            with ThreadPoolExecutor() as threads:
                threads.submit(elsewhere).result(timeout=30)

    summary = import_plan(
        desk.owner.pk, "user:planner", "plan", io.BytesIO(ROWS.encode()), Options(**options), progress
    )
    assert seen == [0]
    return summary


@pytest.mark.parametrize("dry_run", [False, True])
def test_the_owner_works_on_while_new_cards_are_written_and_sees_none_of_them(committing, dry_run):
    assert import_beside(committing, lambda current: create_board(current, "other"), dry_run=dry_run)["created"] == 31
    assert set(Board.objects.values_list("slug", flat=True)) == ({"other"} if dry_run else {"other", "plan"})


def test_an_import_starts_again_if_its_board_was_made_meanwhile(committing):
    summary = import_beside(committing, lambda current: create_board(current, "plan", order="sequential"))
    assert (summary["new_board"], summary["order"], Board.objects.count()) == (False, "sequential", 1)


def test_a_card_added_meanwhile_on_another_board_waits_for_the_imported_card_that_it_names(committing):
    committing.load("key,title\nA,One\n", board="other")
    other = committing.board("other")
    import_beside(committing, lambda current: create_card(current, other, title="x", labels=["blocked-on:plan#T3"]))
    assert [card.open_blockers for card in committing.cards("other")] == [0, 1]


def test_a_file_may_name_a_card_on_another_board_whatever_its_prefix(desk):
    desk.load("key,title\nA,One\n", board="other")
    summary = desk.load("key,title,blocked_on\nB,Two,other#A\n", prefix="x-")
    assert (summary["warnings"], summary["dependencies"], desk["x-B"].open_blockers) == ([], 1, 1)
    assert b'"blocked_on":["other#A"]' in desk.export()


def test_a_card_added_meanwhile_waits_for_the_imported_card_that_it_names(committing):
    committing.load("key,title\nA,One\n")
    board = committing.board()
    import_beside(committing, lambda current: create_card(current, board, key="B", title="x", labels=["blocked-on:T3"]))
    assert (committing["B"].open_blockers, [card.position for card in committing.cards()]) == (1, list(range(1, 34)))
