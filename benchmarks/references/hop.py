"""The hop: two chained Celery tasks, from the send to a Redis subscriber."""

import os
import statistics
import subprocess
import sys
import time
from functools import cache

import redis
from celery import Celery

from tests.support.instance import ROOT, Instance

app = Celery("hop", set_as_current=False)
app.conf.update(task_default_queue="hop", task_ignore_result=True, worker_enable_remote_control=False)


@cache
def _redis() -> redis.Redis:
    return redis.from_url(os.environ["REDIS_URL"])


@app.task(name="first", shared=False)
def first() -> None:
    second.delay()


@app.task(name="second", shared=False)
def second() -> None:
    _redis().publish("hop", "")


def seconds(instance: Instance, samples: int, pause: float) -> float:
    """The median, with Celery's default pool, on the instance's own Redis."""
    app.conf.broker_url = instance.redis_url.replace("unix://", "redis+socket://")
    env = instance.env | {"REDIS_URL": instance.redis_url, "CELERY_BROKER_URL": app.conf.broker_url}
    command = [sys.executable, "-m", "celery", "-A", __name__, "-q", "worker", "--without-mingle", "--without-gossip"]
    times = []
    with (
        subprocess.Popen(command, env=env, cwd=ROOT, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as worker,
        redis.from_url(instance.redis_url).pubsub() as subscription,
    ):
        try:
            subscription.subscribe("hop")
            subscription.get_message(timeout=5)
            for _ in range(samples + 20):
                began = time.perf_counter()
                first.delay()
                if not subscription.get_message(timeout=60):
                    raise RuntimeError("The reference worker did not answer.")
                times.append(time.perf_counter() - began)
                time.sleep(pause)
        finally:
            worker.terminate()
    return statistics.median(times[20:])
