"""Ends a wait in whichever web process holds it. A wake says only "look again": PostgreSQL has the news."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from math import inf
from typing import TypeVar

import redis.asyncio
from django.conf import settings
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from core import broker, limits

T = TypeVar("T")
CHANNEL = "dispatcher.wakes"
_PING_SECONDS = 2.0
#: How often waits look for themselves while Redis is away.
_LOOK_SECONDS = 2.0

logger = logging.getLogger(__name__)


def agent_key(agent_id: int) -> str:
    return f"agent:{agent_id}"


def publish(keys: Iterable[str]) -> None:
    message = " ".join(keys)
    broker.attempt(lambda: broker.client().publish(CHANNEL, message))


class Waiter:
    """One long poll's clock and wake-up. A wake that comes before `wait` is not lost."""

    def __init__(self, seconds: float) -> None:
        self.woken = asyncio.Event()
        self._deadline = time.monotonic() + seconds

    @property
    def seconds_left(self) -> float:
        return 0 if listener.closing else max(0, self._deadline - time.monotonic())

    async def wait(self, at_most: float = inf) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(min(at_most, self._deadline - time.monotonic())):
                await self.woken.wait()
        self.woken.clear()


async def long_poll(
    key: str, seconds: float, look: Callable[[float], Awaitable[T]], final: Callable[[T], object], every: float = inf
) -> T:
    """Looks at once, at each wake of `key`, and at least `every` so many seconds, until a look is final or time is up.

    `look` is given the seconds that are left, and its last answer is returned.
    """
    with listener.waiter(key, min(seconds, limits.WAIT_SECONDS)) as waiter:
        while True:
            left = waiter.seconds_left
            if final(found := await look(left)) or not left:
                return found
            await waiter.wait(every)


class Listener:
    """A process's one subscription, shared by all of its waits."""

    def __init__(self) -> None:
        self.deaf = False
        #: Set once this process is stopping. A wait should then end as if its time were up.
        self.closing = False
        self._waiters: defaultdict[str, set[Waiter]] = defaultdict(set)

    @contextmanager
    def waiter(self, key: str, seconds: float = inf) -> Iterator[Waiter]:
        """Enter it before the first look at the database, so that no wake falls between the two."""
        waiter = Waiter(seconds)
        self._waiters[key].add(waiter)
        try:
            yield waiter
        finally:
            self._waiters[key].discard(waiter)
            if not self._waiters[key]:
                del self._waiters[key]

    def wake(self, keys: Iterable[str]) -> None:
        for key in keys:
            for waiter in self._waiters.get(key, ()):
                waiter.woken.set()

    def close(self) -> None:
        self.closing = True
        self.wake(self._waiters)

    async def run(self) -> None:
        while True:
            try:
                await self._listen()
            except (redis.RedisError, OSError) as error:
                if not self.deaf:
                    logger.warning("Waits fall back to polling, as Redis is away: %s", type(error).__name__)
                self.deaf = True
                self.wake(self._waiters)
                await asyncio.sleep(_LOOK_SECONDS)

    async def _listen(self) -> None:
        client = redis.asyncio.from_url(
            settings.REDIS_URL, socket_timeout=1, socket_connect_timeout=1, retry=Retry(NoBackoff(), 0)
        )
        async with client, client.pubsub() as subscription:
            await subscription.subscribe(CHANNEL)
            pinged = False
            while True:
                message = await subscription.get_message(timeout=_PING_SECONDS)
                if message is None:
                    if pinged:
                        raise redis.TimeoutError
                    await subscription.ping()
                elif message["type"] == "message":
                    self.wake(message["data"].decode().split())
                elif message["type"] == "subscribe":
                    self.deaf = False
                    self.wake(self._waiters)
                pinged = message is None


listener = Listener()
