"""Batching without a timer: items that arrive while a batch of their group is being served make up its next batch."""

import asyncio
import threading
from collections.abc import Awaitable, Callable, Coroutine, Iterable, Iterator, Sequence
from functools import partial
from typing import Any, Generic, TypeVar

from django.db import InterfaceError, OperationalError

Item = TypeVar("Item")
Answer = TypeVar("Answer")
_MOST_AT_ONCE = 200

# The event loop holds its tasks weakly.
_background: set[asyncio.Task[None]] = set()


def in_background(work: Coroutine[Any, Any, None]) -> None:
    task = asyncio.create_task(work)
    _background.add(task)
    task.add_done_callback(_background.discard)


class _Batch(Generic[Item, Answer]):
    """Takes its items only when they are first read, so that it includes those that came while it waited for a lock."""

    def __init__(self, take: Callable[[], dict[asyncio.Future[Answer], Item]]) -> None:
        self._take = take
        self._taken: dict[asyncio.Future[Answer], Item] | None = None

    def by_future(self) -> dict[asyncio.Future[Answer], Item]:
        if self._taken is None:
            self._taken = self._take()
        return self._taken

    def __iter__(self) -> Iterator[Item]:
        return iter(self.by_future().values())


class Batcher(Generic[Item, Answer]):
    """`serve(group, items)` gives one answer for each item, or raises and changes nothing. `urgent` items go first."""

    def __init__(
        self,
        serve: Callable[[int, Iterable[Item]], Awaitable[Sequence[Answer]]],
        urgent: Callable[[Item], object] = lambda item: False,
    ) -> None:
        self._serve, self._urgent = serve, urgent
        self._waiting: dict[int, dict[asyncio.Future[Answer], Item]] = {}
        # A batch takes its items on the thread that serves it.
        self._lock = threading.Lock()

    def join(self, item: Item, group: int = 0) -> asyncio.Future[Answer]:
        if group not in self._waiting:
            self._waiting[group] = {}
            in_background(self._drain(group))
        future: asyncio.Future[Answer] = asyncio.Future()
        with self._lock:
            self._waiting[group][future] = item
        return future

    def leave(self, future: asyncio.Future[Answer], group: int = 0) -> bool:
        """False if it is too late: the item is being served, or has been."""
        with self._lock:
            return self._waiting.get(group, {}).pop(future, None) is not None

    async def _drain(self, group: int) -> None:
        try:
            while self._waiting[group]:
                await self._answer(group, _Batch(partial(self._take, self._waiting[group])))
        finally:
            del self._waiting[group]

    def _take(self, waiting: dict[asyncio.Future[Answer], Item]) -> dict[asyncio.Future[Answer], Item]:
        with self._lock:
            futures = sorted(waiting, key=lambda future: not self._urgent(waiting[future]))[:_MOST_AT_ONCE]
            return {future: waiting.pop(future) for future in futures}

    async def _answer(self, group: int, batch: _Batch[Item, Answer]) -> None:
        try:
            answers = await self._serve(group, batch)
        except Exception as error:
            taken = list(batch.by_future().items())
            # Halving finds the item at fault. A lost connection is no item's fault, and may have followed a commit.
            if (half := len(taken) // 2) and not isinstance(error, OperationalError | InterfaceError):
                await self._answer(group, _Batch(dict(taken[:half]).copy))
                await self._answer(group, _Batch(dict(taken[half:]).copy))
            for future, _ in taken:
                if not future.done():
                    future.set_exception(error)
        else:
            for future, answer in zip(batch.by_future(), answers, strict=True):
                if not future.done():
                    future.set_result(answer)
