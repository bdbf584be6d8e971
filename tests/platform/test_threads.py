"""No owner takes up the threads that others need."""

import asyncio
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import psycopg
import pytest
from django.db import connection

from core import threads
from tests.support.waiting import wait_until


def test_a_backlog_of_one_owner_delays_no_other_and_a_cancelled_call_never_runs():
    pool, release, started = threads.Pool("test", 3, shared=2), threading.Event(), []

    def work(name):
        started.append(name)
        return name != "slow" or release.wait(30)

    async def call(owner, name):
        threads.serving.set(owner)
        return await pool.run(work, name)

    async def scene():
        slow = [asyncio.create_task(call(1, "slow")) for _ in range(10)]
        dropped = asyncio.create_task(call(1, "dropped"))
        await asyncio.wait_for(asyncio.gather(*(call(2, "quick") for _ in range(5))), 20)
        assert started.count("slow") == 2
        dropped.cancel()
        await asyncio.gather(dropped, return_exceptions=True)
        release.set()
        assert all(await asyncio.gather(*slow))

    asyncio.run(scene())
    assert "dropped" not in started


def test_a_thread_closes_its_connection_once_a_burst_is_over_and_connects_again_for_the_next(db, monkeypatch):
    monkeypatch.setattr(threads, "IDLE_SECONDS", 0.05)
    pool = threads.Pool("test", 1)

    def connect():
        connection.ensure_connection()
        return connection.connection

    first = asyncio.run(pool.run(connect))
    wait_until(lambda: first.closed)
    second = asyncio.run(pool.run(connect))
    assert second is not first
    wait_until(lambda: second.closed)


def signed_in(owner):
    browser = owner.instance.client()
    browser.get("/admin/login/")
    login = {"username": owner.username, "password": owner.password}
    browser.post("/admin/login/", data=login | {"csrfmiddlewaretoken": browser.cookies["csrftoken"]})
    return browser


@contextmanager
def stuck_on_scores(instance, callers, path):
    """Thirty calls that wait in PostgreSQL, as they would behind a long job's locks."""
    waiting = "SELECT count(*) FROM pg_locks WHERE relation = 'agents_score'::regclass AND NOT granted"
    with ThreadPoolExecutor(30) as background, psycopg.connect(instance.database_url) as database:
        database.execute("LOCK agents_score")
        calls = [background.submit(caller.get, path) for caller in callers for _ in range(30 // len(callers))]
        wait_until(lambda: database.execute(waiting).fetchone()[0] >= 4)
        yield
    assert {one.result().status_code for one in calls} == {200}


@pytest.mark.parametrize("interface", ["api", "pages"])
def test_two_owners_whose_calls_are_all_stuck_leave_a_neighbour_served(instance, interface):
    owners = [instance.new_owner() for _ in range(3)]
    *stuck, neighbour = (owner.api if interface == "api" else signed_in(owner) for owner in owners)
    slow, quick = (
        ("/api/scores", "/api/boards") if interface == "api" else ("/admin/agents/score/", "/admin/password_change/")
    )
    with stuck_on_scores(instance, stuck, slow):
        # New connections, so that both web processes are asked.
        assert {neighbour.get(quick, headers={"Connection": "close"}, timeout=20).status_code for _ in range(8)} == {
            200
        }
