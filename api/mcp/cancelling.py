"""A handshake-era client gives up on a call by sending a notification, and may leave the call's connection open.

The notification can reach any web process, so it travels through Redis. Without this, a wait that a person had
interrupted would go on, and claim a card for nobody.
"""

import asyncio
import hashlib
import json
from typing import Any

from core import broker, wakes

# Long enough to reach the waiting process, and short because the client's next session uses the same ids again.
_KEEP_SECONDS = 2


def key_of(credentials: str, request_id: Any) -> str:
    return "mcp-cancelled:" + hashlib.sha256(f"{credentials} {request_id!r}".encode(errors="replace")).hexdigest()


async def pass_on(credentials: str, body: bytes) -> None:
    """Does nothing unless the body is a cancellation."""
    if b"cancelled" not in body:
        return
    try:
        message = json.loads(body)
    except (ValueError, RecursionError):
        return
    match message:
        case {"method": "notifications/cancelled", "params": {"requestId": str() | int() as request_id}}:
            await asyncio.to_thread(_announce, key_of(credentials, request_id))


async def cancelled(key: str) -> None:
    """Returns once the call has been cancelled."""
    with wakes.listener.waiter(key) as waiter:
        while True:
            await waiter.wait(3600)
            if await asyncio.to_thread(broker.attempt, lambda: broker.client().exists(key)):
                return


def _announce(key: str) -> None:
    broker.attempt(lambda: broker.client().set(key, 1, ex=_KEEP_SECONDS))
    wakes.publish([key])
