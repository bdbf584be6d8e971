"""Redis, for hints only: a caller never fails, and hardly waits, because Redis is down."""

import logging
import time
from collections.abc import Callable
from functools import cache
from typing import Any, TypeVar

import redis
from celery import current_app
from django.conf import settings
from kombu.exceptions import OperationalError
from redis.backoff import NoBackoff
from redis.retry import Retry

T = TypeVar("T")
TIMEOUT = 0.3
_REST_AFTER_FAILURE = 1.0
_resting_until = 0.0

logger = logging.getLogger(__name__)


@cache
def client() -> redis.Redis:
    return redis.from_url(
        settings.REDIS_URL, socket_timeout=TIMEOUT, socket_connect_timeout=TIMEOUT, retry=Retry(NoBackoff(), 0)
    )


def attempt(call: Callable[[], T]) -> T | None:
    """The call's result, or None if Redis does not answer or has just failed to."""
    global _resting_until
    if time.monotonic() < _resting_until:
        return None
    try:
        return call()
    except (redis.RedisError, OperationalError, OSError) as error:
        _resting_until = time.monotonic() + _REST_AFTER_FAILURE
        logger.warning("Redis did not answer: %s", type(error).__name__)
        return None


@cache
def _producers() -> Any:
    # Not the app's own pool: its connections wait and retry, as a worker's should.
    options = {"socket_timeout": TIMEOUT, "socket_connect_timeout": TIMEOUT, "max_retries": 0}
    # A pool with no limit keeps no connection. This one is more than a process has threads.
    return current_app.connection_for_write(transport_options=options).Pool(limit=200)


def send(task: Any, *args: Any, **options: Any) -> None:
    """Queues a Celery task, if Redis is there to take it."""

    def publish() -> None:
        with _producers().acquire() as connection:
            try:
                task.apply_async(args, connection=connection, retry=False, **options)
            except Exception:
                connection.collect()
                raise

    attempt(publish)
