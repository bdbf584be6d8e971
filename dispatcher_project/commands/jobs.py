"""Waits for a long job on the server, and shows its progress on standard error."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from dispatcher_project.commands.client import Client, Json, Refused, route
from dispatcher_project.commands.output import say

#: Takes the step, how much of it is done, and its total if that is known.
Progress = Callable[[str, int, int | None], None]

AS_A_JOB = {"Prefer": "respond-async"}
_QUIET_SECONDS = 2


def call_and_wait(api: Client, method: str, path: str, fields: Json) -> Any:
    """The result of a change that the server may make a job of."""
    answer = api.write(method, path, fields, AS_A_JOB)
    with showing_progress() as progress:
        return answer and result_of(api, answer, progress, "Working")


def result_of(api: Client, answer: Json, progress: Progress, first_step: str) -> Any:
    """From the answer to a call with `AS_A_JOB`, which is the result itself if the work was short."""
    if "state" not in answer:
        return answer
    while answer["state"] not in ("done", "failed"):
        progress(answer["step"] or first_step, answer["done"], answer["total"])
        time.sleep(0.2)
        answer = api.get(route("jobs", answer["id"]))
    if answer["state"] == "failed":
        raise Refused(answer["error"])
    return answer["result"]


@contextmanager
def showing_progress(*, at_once: bool = False) -> Iterator[Progress]:
    """Unless `at_once`, work that ends soon shows nothing."""
    quiet_until = time.monotonic() + _QUIET_SECONDS * (not at_once)
    shown: Progress | None = None
    with ExitStack() as stack:

        def progress(step: str, done: int, total: int | None) -> None:
            nonlocal shown
            if time.monotonic() >= quiet_until:
                shown = shown or (stack.enter_context(_bars()) if sys.stderr.isatty() else _lines())
                shown(step, done, total)

        yield progress


@contextmanager
def _bars() -> Iterator[Progress]:
    from rich.console import Console
    from rich.progress import Progress as Bars

    with Bars(console=Console(stderr=True), transient=True) as bars:
        tasks: dict[str, Any] = {}

        def draw(step: str, done: int, total: int | None) -> None:
            if step not in tasks:
                for task in tasks.values():
                    bars.update(task, visible=False)
                tasks[step] = bars.add_task(step, total=total)
            bars.update(tasks[step], completed=done, total=total)

        yield draw


def _lines() -> Progress:
    last_step, shown_at = "", 0.0

    def write(step: str, done: int, total: int | None) -> None:
        nonlocal last_step, shown_at
        if step != last_step or time.monotonic() > shown_at + 1:
            last_step, shown_at = step, time.monotonic()
            say(f"{step} {done:,} of {total:,}" if total else step, err=True)

    return write
