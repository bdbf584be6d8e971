"""Submodules in a card's worktree. They are cloned from the user's own copies, which needs no network."""

from collections.abc import Iterator
from pathlib import Path

from harness.repo.git import NETWORK_SECONDS, Git

_UPDATE = ("--literal-pathspecs", "submodule", "update", "--checkout", "--force")


def check_out(git: Git, original: Path) -> None:
    """Puts each submodule at its recorded commit, clean. One that the user has left empty stays empty here too."""
    for name, path in _listed(git):
        if (original / path / ".git").exists():
            _from_users_copy(git, name, path, original / path)
        elif not (original / path).exists():
            # A card has added it.
            git.run(*_UPDATE, "--init", "--", path, timeout=NETWORK_SECONDS)
        if inner := _inside(git, path):
            inner("clean", "-ffdq")
            check_out(inner, original / path)


def _from_users_copy(git: Git, name: str, path: str, copy: Path) -> None:
    # Given here, these settings leave the config that all worktrees share as it is.
    settings = {f"submodule.{name}.url": str(copy), f"submodule.{name}.active": "true", "protocol.file.allow": "always"}
    env = {"GIT_CONFIG_COUNT": str(len(settings))}
    for number, (key, value) in enumerate(settings.items()):
        env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    if inner := _inside(git, path):
        Path(inner("rev-parse", "--absolute-git-dir"), "index.lock").unlink(missing_ok=True)
    failed = git.run(*_UPDATE, "--no-fetch", "--", path, env=env, allow=None).returncode
    # A command that fetches in the submodule means its real origin.
    if (inner := _inside(git, path)) and (origin := Git(copy).ask("config", "remote.origin.url")):
        inner("remote", "set-url", "origin", "--", origin)
    if failed:
        # The commit is new: the user's own, or else one that git will fetch from the origin.
        if inner:
            inner.run("fetch", "-q", str(copy), git("rev-parse", f":{path}"), env=env, allow=None)
        git.run(*_UPDATE, "--", path, env=env, timeout=NETWORK_SECONDS)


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
