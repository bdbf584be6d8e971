"""Batching without a timer: items that arrive while a batch of their group is being served make up its next batch."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Sequence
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


class Batcher(Generic[Item, Answer]):
    """`serve(group, items)` gives one answer for each item, or raises and changes nothing. `urgent` items go first."""

    def __init__(
        self,
        serve: Callable[[int, list[Item]], Awaitable[Sequence[Answer]]],
        urgent: Callable[[Item], object] = lambda item: False,
    ) -> None:
        self._serve, self._urgent = serve, urgent
        self._waiting: dict[int, dict[asyncio.Future[Answer], Item]] = {}

    def join(self, item: Item, group: int = 0) -> asyncio.Future[Answer]:
        if group not in self._waiting:
            self._waiting[group] = {}
            in_background(self._drain(group))
        future: asyncio.Future[Answer] = asyncio.Future()
        self._waiting[group][future] = item
        return future

    def leave(self, future: asyncio.Future[Answer], group: int = 0) -> bool:
        """False if it is too late: the item is being served, or has been."""
        return self._waiting.get(group, {}).pop(future, None) is not None

    async def _drain(self, group: int) -> None:
        waiting = self._waiting[group]
        try:
            while waiting:
                futures = sorted(waiting, key=lambda future: not self._urgent(waiting[future]))[:_MOST_AT_ONCE]
                await self._answer(group, [(future, waiting.pop(future)) for future in futures])
        finally:
            del self._waiting[group]

    async def _answer(self, group: int, batch: list[tuple[asyncio.Future[Answer], Item]]) -> None:
        try:
            answers = await self._serve(group, [item for _, item in batch])
        except Exception as error:
            # Halving finds the item at fault. A lost connection is no item's fault, and may have followed a commit.
            if (half := len(batch) // 2) and not isinstance(error, OperationalError | InterfaceError):
                await self._answer(group, batch[:half])
                await self._answer(group, batch[half:])
            for future, _ in batch:
                if not future.done():
                    future.set_exception(error)
        else:
            for (future, _), answer in zip(batch, answers, strict=True):
                if not future.done():
                    future.set_result(answer)
