"""How fast cards land in git."""

import itertools
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tests.commands.laptop import Laptop
from tests.harness.repos import Board, git
from tests.support.instance import Instance

COMMAND = ("--", sys.executable, "-c", "import os; open(os.environ['DISPATCHER_CARD_KEY'], 'w').write('done')")
_numbers = itertools.count()


@contextmanager
def staffed(instance: Instance, files: int, harnesses: int, check: str) -> Iterator[Board]:
    """A board whose harnesses are waiting, in a repository of that many files."""
    with tempfile.TemporaryDirectory() as folder, Board(instance.new_owner(), "app", Path(folder)) as board:
        for n in range(files):
            path = board.repo / f"src/{n // 50}/{n}.txt"
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"File {n}\n" * 20)
        git(board.repo, "add", "-A")
        git(board.repo, "-c", "gc.auto=0", "commit", "-qm", "Files", "--allow-empty")
        git(board.repo, "gc", "-q")
        for _ in range(harnesses):
            board.harness("--check", check, command=COMMAND)
        board.until(lambda: board.log.count("is waiting") == harnesses)
        yield board


def seconds_to_land(board: Board, count: int) -> float:
    board.patch("dispatcher/config", enabled=False)
    before = board.log.count("Landed")
    for _ in range(count):
        board.card(key=f"k{next(_numbers)}")
    started = time.perf_counter()
    board.patch("dispatcher/config", enabled=True)
    board.until(lambda: board.log.count("Landed") == before + count, 600, every=0.01)
    seconds = time.perf_counter() - started
    assert len(board.landed()) == before + count
    return seconds


def seconds_to_commit(repo: Path, times: int) -> float:
    """A person's `git status` and commit of one new file."""
    started = time.perf_counter()
    for n in range(times):
        (repo / f"by-hand-{n}").write_text("done")
        git(repo, "status")
        git(repo, "add", f"by-hand-{n}")
        git(repo, "-c", "gc.auto=0", "commit", "-qm", "By hand")
    return time.perf_counter() - started


def small_cards(instance: Instance) -> tuple[str, ...]:
    with staffed(instance, 2_000, 4, "true") as board:
        return "100 one-file cards, 4 harnesses, 2,000 files", f"{100 / seconds_to_land(board, 100):.1f} cards/s", ""


def slow_check(instance: Instance) -> tuple[str, ...]:
    with staffed(instance, 2_000, 8, "sleep 2") as board:
        seconds = seconds_to_land(board, 24)
    return "24 cards, 8 harnesses, a 2 s check", f"{seconds:.1f} s", f"{seconds / 48:.2f} of the checks in a row"


def large_repo(instance: Instance) -> tuple[str, ...]:
    with staffed(instance, 50_000, 1, "true") as board:
        seconds_to_land(board, 1)
        ours, by_hand = seconds_to_land(board, 10) / 10, seconds_to_commit(board.repo, 10) / 10
    return (
        "a later card in 50,000 files",
        f"{ours:.2f} s",
        f"{ours / by_hand:.1f} times a status and a commit",
    )


def whole_run(instance: Instance) -> tuple[str, ...]:
    """From the command's start to its report, for the same twenty tasks in a short plan and a long one."""
    seconds = []
    for finished in (0, 5_000):
        with tempfile.TemporaryDirectory() as folder:
            server = {"DISPATCHER_URL": instance.url, "DISPATCHER_OWNER_TOKEN": instance.new_owner().token}
            laptop = Laptop(Path(folder), **server)
            tasks = (f"- [{'x' if n < finished else ' '}] T{n:04} [P] Part {n}\n" for n in range(finished + 20))
            laptop.commit("tasks.md", "".join(tasks))
            started = time.perf_counter()
            laptop.run("run", "tasks.md", "--agents", "2", "--check", "true", *COMMAND)
            seconds.append(time.perf_counter() - started)
    short, long = seconds
    measure = "`dispatcher run` of 20 tasks, in a plan with none and 5,000 finished"
    return measure, f"{short:.1f} and {long:.1f} s", f"{long / short:.1f} times"


MEASURES = (small_cards, slow_check, large_repo, whole_run)
