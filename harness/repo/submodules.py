"""Submodules in a card's worktree. They are cloned from the user's own copies, which needs no network."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from harness.repo import gitlinks
from harness.repo.git import NETWORK_SECONDS, Git
from harness.repo.leftovers import clear_unfinished
from harness.repo.repository import Repository

_UPDATE = ("--literal-pathspecs", "submodule", "update", "--checkout", "--force")


class Submodule(NamedTuple):
    name: str
    path: str
    commit: str  # in the index
    git: Git
    original: Path  # where the user has it, or would
    is_new: bool  # a card has added it

    @property
    def is_present(self) -> bool:
        return (self.git.folder / ".git").exists()

    @property
    def clone(self) -> Repository | None:
        return None if self.is_new else gitlinks.clone_at(self.original)


def listed(git: Git, original: Path) -> list[Submodule]:
    """Those of a checkout, whose counterpart among the user's files is `original`."""
    if not (paths := gitlinks.declared(git.folder)):
        return []
    # A card can write `.gitmodules`, so only the paths that git itself holds to be submodules count.
    commits, users = in_index(git, *paths.values()), gitlinks.declared(original)
    found = []
    for name, path in paths.items():
        if path in commits:
            inner = Git(git.folder / path, ("--git-dir=.git", "--work-tree=."), git.holds)
            found.append(
                Submodule(name, path, commits[path], inner, original / users.get(name, path), name not in users)
            )
    return found


def in_index(git: Git, *paths: str) -> dict[str, str]:
    rows = git.names("--literal-pathspecs", "ls-files", "-z", "--stage", "--", *paths)
    return {row.partition("\t")[2]: row.split()[1] for row in rows if row.startswith("160000")}


def checkouts(git: Git, original: Path) -> Iterator[Git]:
    """Those that are present, at any depth."""
    for one in listed(git, original):
        if one.is_present:
            yield from (one.git, *checkouts(one.git, one.original))


def check_out(git: Git, original: Path) -> None:
    """Puts each submodule at its recorded commit, clean. One that the user has left empty stays empty here too."""
    for one in listed(git, original):
        if one.is_present:
            mend(one)
        if clone := one.clone:
            _from_users_clone(git, one, clone)
        elif one.is_new or one.is_present:
            git.run(*_UPDATE, "--init", "--", one.path, timeout=NETWORK_SECONDS)
        if one.is_present:
            one.git("clean", "-ffdq")
            # A later card that switched to a branch here would get this one's commits with it.
            made = one.git("for-each-ref", "--format=delete %(refname)", "refs/heads", "refs/stash")
            if made:
                one.git("update-ref", "--stdin", input=f"{made}\n")
            check_out(one.git, one.original)


def mend(one: Submodule) -> None:
    clear_unfinished(Path(one.git("rev-parse", "--absolute-git-dir")))


def _from_users_clone(git: Git, one: Submodule, clone: Repository) -> None:
    gitlinks.Link(clone, one.commit).obtain()
    # Given here, these settings leave the config that all worktrees share as it is.
    section = f"submodule.{one.name}"
    settings = {f"{section}.url": str(clone.top), f"{section}.active": "true", "protocol.file.allow": "always"}
    # Large files are not in the commits, so they go straight to where the user's clone keeps its own.
    settings["lfs.storage"] = str(clone.common / (clone.git.ask("config", "lfs.storage") or "lfs"))
    env = {"GIT_CONFIG_COUNT": str(len(settings))}
    for number, (key, value) in enumerate(settings.items()):
        env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
    if git.run(*_UPDATE, "--no-fetch", "--", one.path, env=env, allow=None).returncode:
        if one.is_present:
            one.git("fetch", "-q", "--no-recurse-submodules", "--update-shallow", str(clone.top), one.commit, env=env)
        git(*_UPDATE, "--no-fetch", "--", one.path, env=env)
    one.git("config", "lfs.storage", settings["lfs.storage"])
    # A command that fetches in the submodule means its real origin.
    if origin := clone.git.ask("config", "remote.origin.url"):
        one.git("config", "--", "remote.origin.url", origin)
