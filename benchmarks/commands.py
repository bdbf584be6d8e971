"""How long the quick commands take, against loading Django."""

import statistics
import subprocess
import sys
import time

from benchmarks.stage import Stage

_LOAD_DJANGO = "import gc; gc.set_threshold(50_000); import django; django.setup()"
_ROUNDS = 9


def seconds_by_command(stage: Stage) -> dict[str, float]:
    """Medians, with the reference under `Django`. The commands take turns, so that a busy moment hits all alike."""
    stage.load("quick", ({"key": f"T{n}", "title": f"Card {n}"} for n in range(100)))
    program, owner = stage.instance.program, ("--owner", stage.owner.username)
    lines = {line[0]: [*program, *line, *owner] for line in (["status"], ["list"], ["why", "T50"])}
    lines["Django"] = [sys.executable, "-c", _LOAD_DJANGO]
    env = stage.instance.env | {"DJANGO_SETTINGS_MODULE": "dispatcher_project.settings"}
    times: dict[str, list[float]] = {name: [] for name in lines}
    for _ in range(_ROUNDS):
        for name, line in lines.items():
            began = time.perf_counter()
            subprocess.run(line, env=env, check=True, stdout=subprocess.DEVNULL)
            times[name].append(time.perf_counter() - began)
    return {name: statistics.median(seconds) for name, seconds in times.items()}
