"""Waiting for something that may have to be given up."""

import asyncio
from collections.abc import Awaitable
from typing import TypeVar

T = TypeVar("T")


async def unless(work: Awaitable[T], *events: asyncio.Event, patience: float = 0) -> T | None:
    """The outcome of `work`, or None if it is still unfinished `patience` seconds after one of the events."""
    task = asyncio.ensure_future(work)
    watchers = [asyncio.ensure_future(event.wait()) for event in events]
    try:
        await asyncio.wait([task, *watchers], return_when=asyncio.FIRST_COMPLETED)
        if not task.done():
            await asyncio.wait([task], timeout=patience)
        return task.result() if task.done() else None
    finally:
        for future in (task, *watchers):
            future.cancel()
        # A cancelled `gather` ends with an exception, which asyncio prints unless somebody has looked at it.
        task.add_done_callback(lambda ended: ended.cancelled() or ended.exception())
