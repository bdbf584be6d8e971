import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

from core.errors import Refusal

T = TypeVar("T")


class HungUp(Refusal):
    status = 499

    def __init__(self) -> None:
        super().__init__("hung_up", "The client closed the connection.")


async def unless_hung_up(work: Awaitable[T], receive: Callable[[], Awaitable[Any]]) -> T:
    """Cancels the work if the client leaves first. The request's body must have been read."""
    working, hang_up = asyncio.ensure_future(work), asyncio.ensure_future(receive())
    hang_up.add_done_callback(lambda _: working.cancel())
    try:
        return await working
    except asyncio.CancelledError:
        if hang_up.done():
            raise HungUp from None
        raise
    finally:
        hang_up.cancel()
