"""Ends a wait in whichever web process holds it. A wake says only "look again": PostgreSQL has the news."""

import asyncio
import logging
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

import redis.asyncio
from django.conf import settings
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from core import broker, limits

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


class LongPoll:
    """One caller's wait: it looks at the database, sleeps, and looks again. A wake before `sleep` is not lost."""

    def __init__(self, seconds: float) -> None:
        self.woken = asyncio.Event()
        self._deadline = time.monotonic() + min(seconds, limits.WAIT_SECONDS)

    @property
    def seconds_left(self) -> float:
        return 0 if listener.closing else max(0, self._deadline - time.monotonic())

    async def sleep(self, at_most: float = limits.WAIT_SECONDS) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(min(at_most, self.seconds_left)):
                await self.woken.wait()
        self.woken.clear()


class Listener:
    """A process's one subscription, shared by all of its waits."""

    def __init__(self) -> None:
        self.deaf = False
        #: Set once this process is stopping. A wait should then end as if its time were up.
        self.closing = False
        self._polls: defaultdict[str, set[LongPoll]] = defaultdict(set)

    @contextmanager
    def long_poll(self, key: str, seconds: float) -> Iterator[LongPoll]:
        """Enter it before the first look at the database, so that no wake falls between the two."""
        poll = LongPoll(seconds)
        self._polls[key].add(poll)
        try:
            yield poll
        finally:
            self._polls[key].discard(poll)
            if not self._polls[key]:
                del self._polls[key]

    def wake(self, keys: Iterable[str]) -> None:
        for key in keys:
            for poll in self._polls.get(key, ()):
                poll.woken.set()

    def close(self) -> None:
        self.closing = True
        self.wake(self._polls)

    async def run(self) -> None:
        while True:
            try:
                await self._listen()
            except (redis.RedisError, OSError) as error:
                if not self.deaf:
                    logger.warning("Waits fall back to polling, as Redis is away: %s", type(error).__name__)
                self.deaf = True
                self.wake(self._polls)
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
                    self.wake(self._polls)
                pinged = message is None


listener = Listener()
