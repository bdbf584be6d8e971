import argparse
import json
import random
import shutil
import sys
import tempfile
import time
from collections import Counter
from contextlib import nullcontext
from pathlib import Path

from tests.support.instance import Instance
from tests.trust.faults import checker, strikes
from tests.trust.faults.trial import Trial, commits_not_durable


def main():
    parser = argparse.ArgumentParser(
        prog="python -m tests.trust.faults", description="Break a throwaway instance while agents work, then check it."
    )
    parser.add_argument("--cards", type=int, default=2000)
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--seed", type=int, default=1, help="decides the cards and the faults, but not the timing")
    parser.add_argument("--plant", action="store_true", help="make commits not durable, which the checker must catch")
    chosen = parser.parse_args()
    folder, started = Path(tempfile.mkdtemp(prefix="dispatcher-faults-")), time.monotonic()

    def say(news):
        print(f"{time.monotonic() - started:4.0f} s  {news}", flush=True)

    with Instance(folder, web_processes=2) as instance:
        trial = Trial(instance.admin, chosen.cards, chosen.seed, say=say)
        with commits_not_durable(instance) if chosen.plant else nullcontext():
            evidence = trial.run(strikes.schedule(chosen.faults, random.Random(chosen.seed)))
    found = checker.breaches(evidence)
    for title, counted in (
        ("Clients", Counter(note["what"] for note in evidence["journal"])),
        ("Audit log", Counter(entry["action"] for entry in evidence["audit"])),
    ):
        print(f"{title}:", ", ".join(f"{name} {times}" for name, times in sorted(counted.items())))
    for rule, detail in found[:50]:
        print(f"BROKEN ({rule}): {detail}")
    say(f"{len(found)} broken promises.")
    if found:
        (folder / "evidence.json").write_text(json.dumps(evidence))
        print(f"The evidence and the instance's log are in {folder}.")
    else:
        shutil.rmtree(folder)
    return bool(found)


sys.exit(main())
