"""Clearing away what commands, and gits that were killed, leave behind."""

import os
import shutil
from pathlib import Path

_UNFINISHED = ("MERGE_*", "CHERRY_PICK_HEAD", "REVERT_HEAD", "SQUASH_MSG", "BISECT_*", "rebase-*", "sequencer")


def clear_unfinished(git_dir: Path) -> None:
    """Only the holder of a worktree's lock runs git in it, so any lock file of git's is stale."""
    for pattern in ("*.lock", *_UNFINISHED):
        for leftover in git_dir.glob(pattern):
            remove(leftover)


def remove(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        # Go, for one, makes the folders of its module cache read-only.
        path.chmod(0o700)
        for parent, names, _ in os.walk(path):
            for folder in (Path(parent, name) for name in names):
                if not folder.is_symlink():
                    folder.chmod(0o700)
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
