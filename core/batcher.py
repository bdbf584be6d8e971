"""Batching without a timer: calls that arrive while their line is being served are served together next."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine, Sequence
from typing import Any, Generic, TypeVar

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
    """`serve(line, items)` gives one answer for each item. Those that are `urgent` go first."""

    def __init__(
        self,
        serve: Callable[[int, list[Item]], Awaitable[Sequence[Answer]]],
        urgent: Callable[[Item], object] = lambda item: False,
    ) -> None:
        self._serve, self._urgent = serve, urgent
        self._waiting: dict[int, dict[asyncio.Future[Answer], Item]] = {}

    def join(self, item: Item, line: int = 0) -> asyncio.Future[Answer]:
        if line not in self._waiting:
            self._waiting[line] = {}
            in_background(self._empty(line))
        place: asyncio.Future[Answer] = asyncio.Future()
        self._waiting[line][place] = item
        return place

    def leave(self, place: asyncio.Future[Answer], line: int = 0) -> bool:
        """False if it is too late: the item is being served, or has been."""
        return self._waiting.get(line, {}).pop(place, None) is not None

    async def _empty(self, line: int) -> None:
        waiting = self._waiting[line]
        try:
            while waiting:
                places = sorted(waiting, key=lambda place: not self._urgent(waiting[place]))[:_MOST_AT_ONCE]
                try:
                    answers = await self._serve(line, [waiting.pop(place) for place in places])
                    for place, answer in zip(places, answers, strict=True):
                        if not place.done():
                            place.set_result(answer)
                except Exception as error:
                    for place in places:
                        if not place.done():
                            place.set_exception(error)
        finally:
            del self._waiting[line]
