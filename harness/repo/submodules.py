"""Submodules in a card's worktree. They are cloned from the user's own copies, which needs no network."""

from collections.abc import Iterator
from pathlib import Path

from harness.repo.git import Git


def check_out(git: Git, original: Path) -> None:
    """Puts each submodule at its recorded commit, clean. One that the user has not checked out stays empty too."""
    for name, path in _listed(git):
        if not (original / path / ".git").exists():
            continue
        # Given here, these settings leave the config that all worktrees share as it is.
        settings = {f"submodule.{name}.url": str(original / path), f"submodule.{name}.active": "true"}
        settings["protocol.file.allow"] = "always"
        env = {"GIT_CONFIG_COUNT": str(len(settings))}
        for number, (key, value) in enumerate(settings.items()):
            env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        if inner := _inside(git, path):
            _clear_lock(inner)
        git("--literal-pathspecs", "submodule", "update", "--checkout", "--force", "--", path, env=env)
        if inner := _inside(git, path):
            inner("clean", "-ffdq")
            check_out(inner, original / path)


def changed(git: Git, base: str) -> Iterator[tuple[str, Git]]:
    """Submodules with edits, or at a new commit that no other clone could fetch."""
    for _, path in _listed(git):
        if inner := _inside(git, path):
            recorded = git.ask("rev-parse", "-q", "--verify", f"{base}:{path}")
            known = ["--remotes", *([recorded] if recorded else [])]
            if inner("status", "--porcelain") or inner("rev-list", "-1", "--ignore-missing", "HEAD", "--not", *known):
                yield path, inner


def paths(git: Git) -> list[str]:
    return [path for _, path in _listed(git)]


def _listed(git: Git) -> list[tuple[str, str]]:
    if not (git.folder / ".gitmodules").is_file():
        return []
    found = git.run("config", "-z", "-f", ".gitmodules", "--get-regexp", r"^submodule\..*\.path$", allow=None).stdout
    pairs = [entry.partition("\n")[::2] for entry in found.split("\0")[:-1]]
    # A card can write this file, so only the paths that git itself holds to be submodules count.
    links = {row.partition("\t")[2] for row in git.names("ls-files", "-z", "--stage") if row.startswith("160000")}
    return [(key.removeprefix("submodule.").removesuffix(".path"), path) for key, path in pairs if path in links]


def _inside(git: Git, path: str) -> Git | None:
    folder = git.folder / path
    return Git(folder, ("--git-dir=.git", "--work-tree=."), git.holds) if (folder / ".git").exists() else None


def _clear_lock(inner: Git) -> None:
    Path(inner("rev-parse", "--absolute-git-dir"), "index.lock").unlink(missing_ok=True)
