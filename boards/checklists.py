"""Reads the subtasks of a split from Markdown, with the reader that plans go through."""

import io
from collections import defaultdict
from itertools import pairwise

from boards.importers.reading.formats import read_plan
from boards.importers.reading.links import link
from boards.importers.reading.ordering import lay_out
from boards.importers.records import BadPlan
from boards.lifecycle.subtasks import Subtask
from boards.models import CLOSED


def read(markdown: str) -> list[Subtask]:
    """The open tasks. Each waits for those that it names and those before it, though `[P]` neighbours run together.

    They come without keys, since ids such as T001 would clash with the plan's own.
    """
    # The first line keeps an answer that opens with a code fence from being taken for a fenced file.
    plan = read_plan(io.BytesIO(f"Subtasks\n\n{markdown}".encode()), "markdown")
    waits = link(plan).waits
    lay_out(plan, waits, "plan")
    tasks = {place: record for place, record in enumerate(plan.records) if record.status not in CLOSED}
    if not tasks:
        raise BadPlan("Every task in the checklist is ticked, so there is nothing to split off.")
    numbers = {place: str(number) for number, place in enumerate(tasks, 1)}
    waves = defaultdict[int, list[int]](list)
    for place, task in tasks.items():
        waves[task.wave or 0].append(place)
    before = {place: waves[earlier] for earlier, later in pairwise(sorted(waves)) for place in waves[later]}
    return [
        Subtask(
            task.title,
            body=task.body,
            blocked_on=[numbers[other] for other in sorted({*waits[place], *before.get(place, ())} & numbers.keys())],
        )
        for place, task in tasks.items()
    ]
