"""Small facts about operating-system processes."""

import ctypes
import signal
import sys
from pathlib import Path

import psutil

PR_SET_PDEATHSIG = 1
M_TRIM_THRESHOLD, M_MMAP_THRESHOLD, M_ARENA_MAX = -1, -3, -8
_libc = ctypes.CDLL(None) if sys.platform == "linux" else None


def end_with_parent(by: signal.Signals) -> None:
    """Have the kernel signal this process when its parent dies. Only Linux can; elsewhere the next `up` does it."""
    if _libc:
        _libc.prctl(PR_SET_PDEATHSIG, int(by))


def keep_memory_compact() -> None:
    """Glibc gives each thread a heap of its own, and keeps ever larger freed blocks. Neither speeds up Python."""
    if mallopt := getattr(_libc, "mallopt", None):
        mallopt(M_ARENA_MAX, 1)
        mallopt(M_MMAP_THRESHOLD, 512 * 1024)
        mallopt(M_TRIM_THRESHOLD, 2 * 1024 * 1024)


def return_free_memory() -> None:
    """By itself, glibc gives back only the end of its heap. One block in use there keeps all that a burst took."""
    if trim := getattr(_libc, "malloc_trim", None):
        trim(0)


def living(pid: int) -> psutil.Process | None:
    try:
        process = psutil.Process(pid)
        return None if process.status() == psutil.STATUS_ZOMBIE else process
    except psutil.NoSuchProcess:
        return None


def works_in(pid: int, folder: Path) -> bool:
    try:
        return folder.samefile(psutil.Process(pid).cwd())
    except (psutil.Error, OSError):
        return False


def identity(pid: int) -> tuple[int, float]:
    """Tells a process from a later one that is given the same id."""
    process = living(pid)
    return pid, process.create_time() if process else 0


def still_there(pid: int, born: float) -> psutil.Process | None:
    process = living(pid)
    return process if process and abs(process.create_time() - born) < 1 else None
