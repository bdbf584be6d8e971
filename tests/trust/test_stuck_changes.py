"""A process that freezes, or whose machine vanishes, in the middle of a change must not lock its owner for good."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from django.db import Error, connections

from api import problems
from core import change as changes
from core.change import change


@pytest.mark.parametrize("long", [False, True])
def test_postgresql_undoes_a_change_whose_process_has_gone_quiet(django_db_blocker, monkeypatch, long):
    def take_the_lock():
        try:
            with change(1, "user:other"):
                pass
        finally:
            connections.close_all()

    monkeypatch.setattr(changes, "_LONG_SILENCE" if long else "_SHORT_SILENCE", "1s")
    with (
        django_db_blocker.unblock(),
        ThreadPoolExecutor(1) as pool,
        pytest.raises(Error) as ended,
        change(1, "user:stuck", long=long) as stuck,
    ):
        stuck.lock()
        monkeypatch.undo()
        pool.submit(take_the_lock).result(30)
    assert problems.response(ended.value).status_code == 503
    connections.close_all()
