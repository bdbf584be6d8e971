"""Turns a plan's order into positions and waves, such that no card waits for a later one."""

import heapq
from collections.abc import Iterator, Sequence
from itertools import accumulate, pairwise

from boards.importers.reading.graphs import Graph, reverse
from boards.importers.records import Plan, Record

# What each way of importing makes of the board.
BOARD_ORDERS = {"priority": "priority", "sequential": "sequential", "phases": "waves", "plan": "waves"}


def topological(waits: Graph, steps: Sequence[int]) -> list[int]:
    return [at for at, _ in _schedule(waits, steps)]


def _schedule(waits: Graph, steps: Sequence[int]) -> Iterator[tuple[int, int]]:
    """Each record with the step it runs in: its own, or the step of the last thing it waits for.

    Putting the waiting record off, rather than pulling its dependency forward, means that nothing starts early.
    """
    unmet = [len(targets) for targets in waits]
    waiters = reverse(waits)
    ready = [(steps[at], False, at) for at, count in enumerate(unmet) if not count]
    heapq.heapify(ready)
    while ready:
        step, _, at = heapq.heappop(ready)
        yield at, step
        for waiter in waiters[at]:
            unmet[waiter] -= 1
            if not unmet[waiter]:
                heapq.heappush(ready, (max(step, steps[waiter]), steps[waiter] < step, waiter))


def lay_out(plan: Plan, waits: Graph, order: str) -> None:
    """Set each record's position and wave, both counted from 1."""
    records = plan.records
    if plan.laid_out and BOARD_ORDERS[order] == BOARD_ORDERS[plan.order]:
        last = max(record.position or 0 for record in records)
        for offset, record in enumerate((record for record in records if record.position is None), 1):
            record.position = last + offset
        return
    if order == "priority":
        for position, record in enumerate(records, 1):
            record.position, record.wave = position, None
        return

    own_waves = order != "sequential" and any(record.wave is not None for record in records)
    steps = [record.wave or 0 for record in records] if own_waves else _steps(records, order)
    wave, previous = 0, None
    for position, (at, step) in enumerate(_schedule(waits, steps), 1):
        record = records[at]
        # Under `plan`, a record that was put off still runs apart from the ones it now follows.
        group = steps[at] if order == "plan" and not own_waves else step
        wave, previous = wave + (group != previous), group
        record.position = position
        if own_waves:
            record.wave = None if record.wave is None else step
        else:
            record.wave = None if order == "sequential" else wave


def _steps(records: list[Record], order: str) -> Sequence[int]:
    if order == "sequential":
        return range(len(records))
    if order == "phases":
        return [record.phase for record in records]
    together = (a.parallel and b.parallel and a.section == b.section for a, b in pairwise(records))
    return list(accumulate((not joined for joined in together), initial=0))
