"""Reads the subtasks of a split from Markdown, with the reader that plans go through."""

import io

from boards.importers.reading.formats import read_plan
from boards.importers.reading.links import link
from boards.importers.records import BadPlan
from boards.lifecycle.subtasks import Subtask
from boards.models import CLOSED


def read(markdown: str) -> list[Subtask]:
    """The open tasks, in the listed order. Each waits for those that it names, and for the items nested in it.

    They come without keys, since ids such as T001 would clash with the plan's own.
    """
    # The first line keeps an answer that opens with a code fence from being taken for a fenced file.
    plan = read_plan(io.BytesIO(f"Subtasks\n\n{markdown}".encode()), "markdown")
    links = link(plan)
    open_places = [place for place, record in enumerate(plan.records) if record.status not in CLOSED]
    numbers = {place: str(number) for number, place in enumerate(open_places, 1)}
    if not numbers:
        raise BadPlan("Every task in the checklist is ticked, so there is nothing to split off.")
    return [
        Subtask(
            plan.records[place].title,
            body=plan.records[place].body,
            blocked_on=[numbers[other] for other in links.waits[place] if other in numbers],
        )
        for place in open_places
    ]
