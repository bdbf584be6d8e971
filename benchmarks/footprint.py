"""What the instance holds and spends while nothing happens."""

import time
from contextlib import suppress

import psutil
import psycopg

from tests.support.instance import Instance


def _processes(instance: Instance) -> list[psutil.Process]:
    up = psutil.Process(instance.process.pid)
    return [up, *up.children(recursive=True)]


def _cpu_seconds(instance: Instance) -> float:
    total = 0.0
    for process in _processes(instance):
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


def idle(instance: Instance, seconds: float) -> tuple[float, float]:
    """Summed PSS in megabytes, and the percentage of one core."""
    before = _cpu_seconds(instance)
    time.sleep(seconds)
    share = (_cpu_seconds(instance) - before) / seconds
    return sum(process.memory_full_info().pss for process in _processes(instance)) / 2**20, 100 * share


def threads_and_connections(instance: Instance) -> tuple[int, int]:
    threads = sum(psutil.Process(pid).num_threads() for name, pid in instance.pids.items() if name.startswith("web"))
    with psycopg.connect(instance.database_url) as database:
        [(others,)] = database.execute(
            "SELECT count(*) - 1 FROM pg_stat_activity WHERE backend_type = 'client backend'"
        )
    return threads, others


def seconds_to_start(instance: Instance) -> float:
    instance.stop()
    began = time.perf_counter()
    instance.start()
    return time.perf_counter() - began
