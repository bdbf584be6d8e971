"""The files of a worktree that are in no commit: copies from the user's folder, and what setup and builds have made."""

import glob
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from harness.repo import submodules
from harness.repo.leftovers import remove
from harness.repo.worktree import Worktree

# Up to this many are named one by one, since a card may want to put its own files beside them.
_MOST_NAMED = 200
_UNTRACKED = ("ls-files", "-z", "--others", "--exclude-standard")
# Installed packages and tools' caches, which a fresh clone would get by installing and building.
_INSTALLED = re.compile(r"(^|/)(node_modules|venv|vendor|target|deps|_build|Pods|__pycache__|\.[^/]+|[^/]+\.egg-info)/")


def copy_in(worktree: Worktree, patterns: list[str]) -> None:
    """Brings untracked files from the user's folder. It is done for each card, so no card's edit to one lasts."""
    repo = worktree.repo
    found = (glob.glob(pattern, root_dir=repo.top / repo.prefix, recursive=True) for pattern in patterns)
    if not (names := [repo.prefix + name for some in found for name in some]):
        return
    tracked = set(worktree.git.names("--literal-pathspecs", "ls-files", "-z", "--", *names))
    for source in (path for name in names for path in _walk(repo.top / name)):
        name = source.relative_to(repo.top).as_posix()
        copy = worktree.top / name
        if name in tracked or not (source.is_symlink() or source.is_file()) or _stamp(source) == _stamp(copy):
            continue
        # A link that a card has committed must not lead the copy out of the worktree.
        if copy.parent.resolve().is_relative_to(worktree.top):
            copy.parent.mkdir(parents=True, exist_ok=True)
            remove(copy)
            shutil.copy2(source, copy, follow_symlinks=False)
    ignore_untracked(worktree)


def seed_packages(worktree: Worktree) -> None:
    """Without its installed packages a Node project cannot run its tests, so they start as a copy of the user's."""
    source, copy = worktree.repo.top / worktree.repo.prefix / "node_modules", worktree.folder / "node_modules"
    if source.is_dir() and not os.path.lexists(copy):
        remove(partial := worktree.slot / "node_modules.partial")
        shutil.copytree(source, partial, symlinks=True).rename(copy)
        ignore_untracked(worktree)


def ignore_untracked(worktree: Worktree) -> None:
    """What `copy` and `setup` made is no card's work, so this worktree ignores it even if the project does not."""
    worktree.untracked = ["."]
    made = worktree.git.names(*_UNTRACKED)
    if len(made) > _MOST_NAMED:
        made = worktree.git.names(*_UNTRACKED, "--directory", "--no-empty-directory")
    if not made:
        return
    ignores = [*worktree.notes.get("ignores", []), *("/" + re.sub(r"([\\*?\[ ])", r"\\\1", name) for name in made)]
    default = Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config", "git/ignore")
    own = Path(worktree.repo.git.ask("config", "--type=path", "core.excludesFile") or default)
    lines = [own.read_bytes() if own.is_file() else b"", *map(os.fsencode, ignores)]
    (worktree.slot / "ignore").write_bytes(b"\n".join(lines) + b"\n")
    worktree.note(ignores=ignores)


def listed(worktree: Worktree, at_rest: bool = False) -> list[str]:
    """A folder that is ignored as a whole is one name, which ends in a slash.

    `at_rest` says that nothing has run since the worktree was placed or its snapshot taken, which spares a search.
    """
    ignored = ("--literal-pathspecs", *_UNTRACKED, "--ignored", "--directory", "--")
    within = worktree.untracked if at_rest else ["."]
    names = worktree.git.names(*ignored, *within) if within else []
    for git in submodules.checkouts(worktree.git, worktree.repo.top):
        names += [f"{git.folder.relative_to(worktree.top)}/{name}" for name in git.names(*ignored)]
    return names


def note_made(worktree: Worktree, before: list[str]) -> None:
    """Notes the ignored files that a command has added. No commit will hold them, so no check may rely on them."""
    old = set(map(PurePosixPath, before))
    above = {folder for path in old for folder in path.parents}
    made = [
        name
        for name in listed(worktree, at_rest=True)
        if not (_INSTALLED.search(name) or (path := PurePosixPath(name)) in above or old & {path, *path.parents})
    ]
    if made:
        worktree.note(made=sorted({*worktree.notes.get("made", []), *made}))


def set_aside(worktree: Worktree) -> list[str]:
    """Moves the files of `note_made` out of the worktree, and gives their names for `bring_back`."""
    if not (made := set(map(PurePosixPath, worktree.notes.get("made", [])))):
        return []
    remove(aside := worktree.slot / "aside")
    aside.mkdir()
    moved: list[str] = []
    # Some may be in the commit by now, so git is asked again.
    for name in listed(worktree, at_rest=True):
        path = PurePosixPath(name)
        if made & {path, *path.parents} and os.path.lexists(worktree.top / name):
            (worktree.top / name).rename(aside / str(len(moved)))
            moved.append(name)
    return moved


def bring_back(worktree: Worktree, moved: list[str]) -> None:
    """What the check or setup has made in a file's place stays, since a fresh clone would have it too."""
    back = []
    for number, name in enumerate(moved):
        path = worktree.top / name
        if path.parent.is_dir() and not os.path.lexists(path):
            (worktree.slot / "aside" / str(number)).rename(path)
            back.append(name)
    if moved:
        worktree.note(made=back)


def drop_changed(worktree: Worktree) -> bool:
    """Removes the ignored files and folders that the run has touched, if any. Setup then runs again."""
    dropped = False
    for name in listed(worktree):
        path = worktree.top / name
        if os.path.lexists(path) and any(one.lstat().st_ctime >= worktree.notes["since"] for one in _walk(path)):
            worktree.note(prepared=None)
            remove(path)
            dropped = True
    return dropped


def _walk(path: Path) -> Iterator[Path]:
    yield path
    if path.is_dir() and not path.is_symlink():
        yield from path.rglob("*")


def _stamp(path: Path) -> tuple[int, int] | None:
    return (path.lstat().st_size, path.lstat().st_mtime_ns) if os.path.lexists(path) else None
