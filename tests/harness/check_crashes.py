"""A harness is killed at every step from worktree to report, and each card still lands exactly once."""

import random
import shutil
import signal
from collections import Counter

import pytest

from tests.harness.repos import Board, commit

KILLS = 50
# Stands in for git, and is called by the command and the check too. At the chosen step it kills the harness: before
# the step, after it, or as if git had died with it and left its locks.
STEP = """#!/bin/sh
case "$*" in *for-each-ref*) echo > "$OUT/begun";; esac
[ -e "$OUT/begun" ] && echo "$*" >> "$OUT/steps"
real() { [ "$1" = step ] || exec %(git)s "$@"; }
[ "$(cat "$OUT/steps" 2> /dev/null | grep -c -e "$KILL_AT")" = "$KILL_COUNT" ] || { real "$@"; exit; }
echo "$KILL_HOW $*" >> "$OUT/kills"
case $KILL_HOW in
  after) (real "$@");;
  locks) for folder in "$OUT/my repo/.git/worktrees"/*/; do touch "$folder/index.lock" "$folder/HEAD.lock"; done
         touch -t 200001010000 "$OUT/my repo/.git/refs/heads/$BRANCH.lock";;
esac
kill -9 "$(cat "$OUT/pid")"
"""
WORK = "echo $K >> $K.txt; git step command 2> /dev/null; echo did $K"
# Steps that the random ones might miss, as a pattern and which match of it.
SURE = [
    ("worktree add", 1),
    ("step command", 1),
    ("step check", 1),
    ("update-ref.*refs/heads", 1),
    ("diff-tree.*\\^", 1),
]


@pytest.mark.timeout(600)
def test_fifty_kills_lose_nothing_double_nothing_and_leave_nothing_in_the_way(instance, tmp_path):
    owner, chance = instance.new_owner(), random.Random(12)
    config = {"enabled": True, "retry_seconds": 1, "max_attempts": 100, "breaker_failures": 100}
    owner.api.patch("/api/dispatcher/config", json=config).raise_for_status()
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/git").write_text(STEP % {"git": shutil.which("git")})
    (tmp_path / "bin/git").chmod(0o755)
    path = f"{tmp_path / 'bin'}:/usr/bin:/bin"
    sure = [(*step, how) for step in SURE for how in ("before", "after")]
    plan = sure + [(".", 1 + n % 22, chance.choice(["before", "after", "locks"])) for n in range(KILLS - len(sure))]
    plan[2:] = chance.sample(plan[2:], KILLS - 2)

    with Board(owner, "app", tmp_path) as board:
        commit(board.repo, {"tasks.md": "".join(f"- [ ] k{n} Do it\n" for n in range(4 * KILLS))})
        board.git("branch", board.branch)
        before, agent, cards = board.checkout_state(), board.agent(max_concurrent=64), []
        options = ("--lease", 1, "--plan", "tasks.md", "--check", "git step check 2> /dev/null; true")
        for pattern, count, how in plan:
            for name in ("begun", "steps"):
                (tmp_path / name).unlink(missing_ok=True)
            env = {"PATH": path, "BRANCH": board.branch, "KILL_AT": pattern, "KILL_COUNT": str(count), "KILL_HOW": how}
            harness = board.harness(*options, agent=agent, env=env)
            (tmp_path / "pid").write_text(str(harness.pid))
            done = board.log.count("completed.")
            # It is given cards until it comes to its step.
            while harness.poll() is None:
                cards.append(board.task(f"k{len(cards)}", WORK))
                done += 1
                board.until(
                    lambda it=harness, done=done: it.poll() or board.log.count("completed.") >= done, every=0.02
                )
            assert harness.wait() == -signal.SIGKILL, board.log
        board.harness(*options, "--concurrency", 2, agent=agent)
        board.until_done(*cards)

        keys = [board.get(f"cards/{card}")["key"] for card in cards]
        assert len((tmp_path / "kills").read_text().splitlines()) >= KILLS
        assert Counter(board.landed()) == Counter(keys) and board.show("tasks.md").count("[x]") == len(keys)
        for card, key in zip(cards, keys, strict=True):
            [run] = [run for run in board.runs(card) if run["state"] == "completed"]
            assert board.show(f"{key}.txt") == key and run["result"] == f"did {key}" and not run["review"]
            assert board.git("log", "-1", "--format=%s", run["evidence"]["commit"]).startswith(f"{key}:")
        # Some were reported by a run that did not land them, and what killed commands had written was kept.
        assert any(board.runs(card)[-1]["id"] not in board.git("log", board.branch) for card in cards)
        assert board.git("for-each-ref", "refs/dispatcher/runs")
        assert board.checkout_state() == before
        assert len(board.git("worktree", "list").splitlines()) <= 5 and "prunable" not in board.git("worktree", "list")
        board.git("fsck")
