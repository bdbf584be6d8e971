"""Ways to break a test's own instance. `up` restarts whatever is killed."""

from contextlib import contextmanager, suppress

import psutil
import redis

from tests.support.waiting import wait_until


def part(instance, name):
    """The live child of this instance's `up` that has that name."""

    def find():
        with suppress(psutil.NoSuchProcess, KeyError):
            process = psutil.Process(instance.pids[name])
            if process.ppid() == instance.process.pid and process.status() != psutil.STATUS_ZOMBIE:
                return process
        return None

    return wait_until(find, explain=lambda: f"{name} is not running.\n{instance.log}")


def kill(instance, name):
    """SIGKILL, for its children too: each of PostgreSQL's connections is a process."""
    process = part(instance, name)
    for one in [process, *process.children()]:
        with suppress(psutil.NoSuchProcess):
            one.kill()


@contextmanager
def _stopped(processes):
    try:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.suspend()
        yield
    finally:
        for process in processes:
            with suppress(psutil.NoSuchProcess):
                process.resume()


def frozen(instance, name):
    process = part(instance, name)
    return _stopped([process, *process.children()])


@contextmanager
def down(instance, name):
    """Killed, and kept so by freezing the `up` that would restart it."""
    part(instance, name)
    with _stopped([psutil.Process(instance.process.pid)]):
        kill(instance, name)
        yield


def flush_redis(instance):
    def flushed():
        with suppress(redis.ConnectionError), redis.from_url(instance.redis_url) as client:
            return client.flushall()
        return False

    wait_until(flushed)
