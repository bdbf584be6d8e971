"""Stops a job halfway, on a connection of its own."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from unittest.mock import patch

from django.db import connection

from boards.lifecycle import cards, locking
from boards.models import Board
from core.change import change


@contextmanager
def paused(owner, job, at="Checking"):
    reached, go_on = threading.Event(), threading.Event()

    def progress(step, *_):
        if step == at:
            reached.set()
            assert go_on.wait(30)

    def run():
        try:
            job(owner, progress)
        finally:
            reached.set()
            connection.close()

    with ThreadPoolExecutor() as threads:
        ended = threads.submit(run)
        try:
            assert reached.wait(30) and not ended.done(), ended.result()
            yield
        finally:
            go_on.set()
        ended.result()


def before_lock(owner, job):
    """Stops it when it has stored its new cards and done its idle ones, and is about to lock the board."""

    def run(owner, progress):
        def lock_boards(*arguments, real=locking.lock_boards):
            progress("Locking")
            real(*arguments)

        with patch.object(locking, "lock_boards", lock_boards):
            job(owner, progress)

    return paused(owner, run, "Locking")


def add(owner, slug, **fields):
    with change(owner.id, "user:owner") as current:
        cards.create_card(current, Board.objects.get(slug=slug), title="New", **fields)
