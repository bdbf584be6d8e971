"""The waiting calls in this process, where a test decides what happens during a look."""

import asyncio

import pytest
from asgiref.sync import async_to_sync, sync_to_async
from django.db import connection

from boards.lifecycle.boards import delete_board
from bus import calls, keys, lifecycle, mailbox
from bus.models import Question
from core import batcher, limits, threads
from core.errors import Refusal
from dispatch_queue import tasks
from tests.bus.projects import by

pytestmark = pytest.mark.usefixtures("link")

ROWS_READ = "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'bus_question'"


@pytest.fixture
def during_look(monkeypatch):
    """Database work runs in the test's transaction. What is put in the list is called after the next piece of it."""
    steps = []

    async def run(work, *arguments):
        result = await sync_to_async(work)(*arguments)
        if steps:
            steps.pop()()
        return result

    monkeypatch.setattr(threads.api, "run", run)
    return steps


def test_an_outcome_taken_for_a_caller_who_has_just_hung_up_is_put_back(web, shop, during_look):
    shop.answer(asked := web.ask("shop"))
    speaker = web.speaker

    async def hang_up():
        call = asyncio.create_task(calls.check_messages(speaker, 0, False))
        during_look.append(call.cancel)
        with pytest.raises(asyncio.CancelledError):
            await call
        await asyncio.gather(*batcher._background)

    async_to_sync(hang_up)()
    assert web.outcomes() == [(asked, "answered")]


def test_waits_past_the_limit_are_refused_before_anything_is_asked(web, during_look, monkeypatch):
    monkeypatch.setattr(limits, "WAITS_PER_PROJECT", 1)
    speaker = web.speaker

    async def crowd():
        first = asyncio.create_task(calls.check_messages(speaker, 0.01, False))
        second = asyncio.create_task(calls.ask_agent(speaker, "shop", "Which port?", 1))
        _, refusal = await asyncio.gather(first, second, return_exceptions=True)
        return refusal, await calls.check_messages(speaker, 0.01, False)

    refusal, later = async_to_sync(crowd)()
    assert (refusal.code, later["answers"]) == ("too_many_waits", [])
    assert not Question.objects.exists()


def test_a_call_that_began_before_a_rotation_does_nothing_after_it(web, shop, person, during_look):
    asked, speaker = shop.ask("web"), web.speaker
    with by(person) as current:
        lifecycle.mint_token(current, web.board)
    for call, *arguments in (
        (calls.list_projects,),
        (calls.ask_agent, "shop", "Which port?", 0),
        (calls.answer_agent, asked, "8080"),
        (calls.check_messages, 0, False),
    ):
        with pytest.raises(Refusal, match="rotated"):
            async_to_sync(call)(speaker, *arguments)


ENDINGS = {
    "answer": lambda current, web, shop, link, asked: lifecycle.answer(current, asked, "8080"),
    "close": lambda current, web, shop, link, asked: lifecycle.close(current, asked),
    "unlink": lambda current, web, shop, link, asked: lifecycle.unlink(current, link),
    "rotate": lambda current, web, shop, link, asked: lifecycle.mint_token(current, web.board),
    "delete asker": lambda current, web, shop, link, asked: delete_board(current, web.board),
    "delete target": lambda current, web, shop, link, asked: delete_board(current, shop.board),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_the_askers_waits_are_woken_by(web, shop, link, person, ending):
    shop.check()
    asked = web.ask("shop", wait=50)
    waits = {keys.question(asked), keys.project(web.board.pk)}
    with by(person) as current:
        ENDINGS[ending](current, web, shop, link, asked)
    assert waits <= current.wake_keys


def test_a_question_wakes_its_target_and_the_last_one_allowed_queues_the_owners_notice(
    web, shop, link, person, monkeypatch, django_capture_on_commit_callbacks
):
    queued = []
    monkeypatch.setattr(tasks, "queue_once", lambda *arguments: queued.append(arguments))
    with django_capture_on_commit_callbacks(execute=True), by(person) as current:
        lifecycle.set_daily_limit(current, link, 1)
        lifecycle.ask(current, web.board, "shop", "Which port?")
    assert current.wake_keys == {keys.project(shop.board.pk)}
    assert queued == [(tasks.sweep, person.pk)]


def test_a_round_trip_reads_no_more_rows_as_questions_pile_up(web, shop):
    def rows_read_by_a_round_trip(text):
        def rows_read():
            with connection.cursor() as cursor:
                cursor.execute(ROWS_READ)
                return cursor.fetchone()[0]

        before = rows_read()
        asked = web.ask("shop", text)
        assert shop.open_ids() == [asked]
        shop.answer(asked)
        assert mailbox.take_outcome(web.speaker, asked).taken
        return rows_read() - before

    few = rows_read_by_a_round_trip("First")
    for n in range(100):
        shop.answer(web.ask("shop", str(n)))
        shop.ask("web", str(n))
    web.check()
    assert 0 < rows_read_by_a_round_trip("Last") <= 2 * few


def test_deleting_an_owner_takes_the_open_questions_along(web, person):
    web.ask("shop")
    person.delete()
    assert not Question.objects.exists()
