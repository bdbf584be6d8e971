"""A run's board: its name, and switching dispatch on for it."""

import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from hashlib import sha256
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout

from dispatcher_project.commands.client import Client, Json, route
from dispatcher_project.commands.dispatching import CONFIG
from dispatcher_project.commands.output import say, some
from dispatcher_project.errors import OperatorError
from dispatcher_project.home import Home
from harness.repo.repository import Repository

# These say nothing about a plan, so its folder's name stands in.
_USUAL_NAMES = ("tasks", "plan", "todo")
# Leaves room for an agent's suffix.
_SLUG_CHARACTERS = 48
_NAME_CHARACTERS = 100


def choose_board(api: Client, plan: Path, repo: Repository | None, named: str | None, *, shared: bool) -> str:
    """Never one whose done cards landed elsewhere, as their work would be missing here. Unnamed, never another's.

    With `shared`, the branch has a remote, from which that work is fetched.
    """
    if named:
        if not shared and _landed_elsewhere(api, named, repo):
            raise OperatorError(
                f"The cards of '{named}' landed on a branch that this repo lacks. Use another --board, or --remote."
            )
        return named
    stem = _name_for(plan, repo.top if repo else Path.cwd())
    slugs = (stem if number == 1 else f"{stem}-{number}" for number in count(1))
    slug = next(slug for slug in slugs if _is_free_or_ours(api, slug, repo, shared))
    if slug != stem:
        say(f"The board '{stem}' is not this folder's, so this plan goes on '{slug}'. --board names another.", err=True)
    return slug


def _is_free_or_ours(api: Client, board: str, repo: Repository | None, shared: bool) -> bool:
    found = api.find(route("boards", board))
    if not found or not api.get("cards", board=board, limit=1)["results"]:
        return True
    if not repo:
        return found["name"] == _folder_label()
    return bool(api.get(route("boards", board, "branch"))["commit"]) and (
        shared or not _landed_elsewhere(api, board, repo)
    )


def mark_as_ours(api: Client, board: str, repo: Repository | None) -> None:
    """A repo's board is known again by its branch's commit. Outside git, the board's name has to tell."""
    if not repo and api.get(route("boards", board))["name"] in ("", board):
        api.patch(route("boards", board), name=_folder_label())


def _folder_label() -> str:
    return str(Path.cwd())[-_NAME_CHARACTERS:]


def _name_for(plan: Path, top: Path) -> str:
    own = plan.stem if plan.stem.lower() not in _USUAL_NAMES else plan.parent.name if top in plan.parents[1:] else ""
    return "-".join(re.findall(r"[a-z0-9]+", f"{top.name} {own}".lower()))[-_SLUG_CHARACTERS:].strip("-") or "plan"


def _landed_elsewhere(api: Client, board: str, repo: Repository | None) -> bool:
    tip = api.find(route("boards", board, "branch"))
    if not (tip and tip["commit"]):
        return False
    # The branch may have been merged, and then deleted.
    ours = [commit for name in (tip["branch"], "HEAD") if repo and (commit := repo.resolve(name))]
    return not any(repo and repo.contains(commit, tip["commit"]) for commit in ours)


@contextmanager
def only_run_of(api: Client, board: str, owner: str) -> Iterator[None]:
    """A second run would take over the first one's agents."""
    home = Home.chosen()
    home.make()
    lock = FileLock(home.path / "runs" / f"{sha256(f'{api.url} {owner} {board}'.encode()).hexdigest()[:16]}.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        raise OperatorError(f"Another `dispatcher run` is working on '{board}'.") from None
    try:
        yield
    finally:
        lock.release()


def switch_on(api: Client, board: str, agents: Collection[str]) -> None:
    """Adds the board to dispatch. If dispatch was off, no other board comes on with it."""
    # Runs on this machine take turns, so that neither undoes the other's edit.
    with FileLock(Home.chosen().path / "runs" / "config.lock"):
        config = api.get(CONFIG)
        wanted: Json = {"enabled": True}
        if not config["enabled"]:
            wanted["boards"] = [board]
            if others := [one["slug"] for one in api.each("boards") if one["slug"] != board]:
                say(f"Dispatch stays off for {some(others)}.", err=True)
        elif config["boards"] is not None:
            wanted["boards"] = sorted({*config["boards"], board})
        if config["agents"] is not None:
            wanted["agents"] = sorted({*config["agents"], *agents})
        api.patch(CONFIG, **wanted)
