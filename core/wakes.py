"""Ends a wait in whichever web process holds it. A wake says only "look again": PostgreSQL has the news."""

import asyncio
import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

import redis.asyncio
from django.conf import settings
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from core import broker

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
    """One wait's wake-up. A ring that comes before `wait` is not lost."""

    def __init__(self) -> None:
        self.rung = asyncio.Event()

    async def wait(self, seconds: float) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(seconds):
                await self.rung.wait()
        self.rung.clear()


class Listener:
    """A process's one subscription, shared by all of its waits."""

    def __init__(self) -> None:
        self.deaf = False
        #: Set once this process is stopping. A wait should then end as if its time were up.
        self.closing = False
        self._waiters: defaultdict[str, set[Waiter]] = defaultdict(set)

    @contextmanager
    def waiter(self, key: str) -> Iterator[Waiter]:
        """Take the waiter before the first look at the database, so that no wake falls between the two."""
        waiter = Waiter()
        self._waiters[key].add(waiter)
        try:
            yield waiter
        finally:
            self._waiters[key].discard(waiter)
            if not self._waiters[key]:
                del self._waiters[key]

    def ring(self, keys: Iterable[str]) -> None:
        for key in keys:
            for waiter in self._waiters.get(key, ()):
                waiter.rung.set()

    def close(self) -> None:
        self.closing = True
        self.ring(self._waiters)

    async def run(self) -> None:
        while True:
            try:
                await self._listen()
            except (redis.RedisError, OSError) as error:
                if not self.deaf:
                    logger.warning("Waits fall back to polling, as Redis is away: %s", type(error).__name__)
                self.deaf = True
                self.ring(self._waiters)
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
                    self.ring(message["data"].decode().split())
                elif message["type"] == "subscribe":
                    self.deaf = False
                    self.ring(self._waiters)
                pinged = message is None


listener = Listener()
