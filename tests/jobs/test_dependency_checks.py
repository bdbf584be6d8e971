"""The triggers that stand in for foreign keys from dependencies to cards. No lock of the lifecycle helps them here."""

from concurrent.futures import ThreadPoolExecutor

import psycopg
import pytest
from django.db import IntegrityError, connection

from tests.support.waiting import wait_until

DELETE = "DELETE FROM boards_card WHERE key = 'X'"
WRITES = {
    "card": "INSERT INTO boards_dependency (card_id, board_id, ref) VALUES ('{x}', 1, 'a')",
    "blocker": "INSERT INTO boards_dependency (card_id, board_id, ref, blocker_id) VALUES ('{a}', 1, 'x', '{x}')",
    "new card": "UPDATE boards_dependency SET card_id = '{x}'",
    "new blocker": "UPDATE boards_dependency SET blocker_id = '{x}'",
}


@pytest.fixture(params=WRITES)
def write(request, owner):
    """A statement that makes a dependency name the card X."""
    a, _, x = owner.card("A"), owner.card("B", "blocked-on:A"), owner.card("X")
    return WRITES[request.param].format(a=a["id"], x=x["id"])


def connect():
    return psycopg.connect(**connection.get_connection_params())


def test_the_later_of_a_write_and_a_delete_is_refused(write):
    for first, second in ((write, DELETE), (DELETE, write)):
        with connect() as database:
            database.execute(first)
            with pytest.raises(psycopg.errors.ForeignKeyViolation):
                database.execute(second)


@pytest.mark.parametrize("write_first", [True, False])
@pytest.mark.parametrize("first_commits", [True, False])
def test_of_a_write_and_a_delete_that_race_only_one_commits(write, write_first, first_commits):
    first, second = (write, DELETE) if write_first else (DELETE, write)
    with ThreadPoolExecutor() as threads, connect() as late, connect() as early:
        early.execute(first)
        blockers, racing = f"SELECT pg_blocking_pids({late.info.backend_pid})", threads.submit(late.execute, second)
        wait_until(lambda: racing.done() or early.execute(blockers).fetchone()[0], every=0.005)
        early.commit() if first_commits else early.rollback()
        assert isinstance(racing.exception(30), psycopg.errors.ForeignKeyViolation) == first_commits


def test_a_card_with_a_run_or_a_comment_cannot_be_deleted_alone(owner):
    owner.agent("ann").claim(owner.card("Run"))
    owner.post(f"cards/{owner.card('Said')['id']}/comments", body="A comment")
    for key in ("Run", "Said"):
        with pytest.raises(IntegrityError):
            connection.cursor().execute("DELETE FROM boards_card WHERE key = %s", [key])
