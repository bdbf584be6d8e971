"""What `link` and `unlink` do to a repo. No route of the server leads here, so only a local user sets a path."""

from dataclasses import dataclass
from pathlib import Path

from agents.owners import actor_of
from boards.models import Board
from bus import identity, lifecycle
from bus.models import Project, Repo
from bus.repos import entries, hooks
from core.change import change
from harness.config_files import read_json


@dataclass(frozen=True)
class Installed:
    #: The variable that the entry takes its token from, with that token. Empty if the file holds it.
    export: dict[str, str]
    #: Whether an earlier token has stopped working.
    rotated: bool


def install(folder: Path, board: Board, actor: str, *, rotate: bool = False, with_hooks: bool = False) -> Installed:
    # Files that would be refused are refused before a token is rotated for their sake.
    entries.entry_in(read_json(folder / entries.FILE))
    if with_hooks:
        read_json(folder / hooks.FILE)
    with change(board.owner_id, actor) as current:
        token, rotated = None if rotate else identity.current_token(board.pk), False
        if token is None:
            rotated = Project.objects.filter(board=board).exists()
            token = lifecycle.mint_token(current, board)
    # Under the owner's lock, so that no rotation comes between writing the entry and knowing the repo.
    with change(board.owner_id, actor) as current:
        lifecycle.add_repo(current, board, str(folder))
        from_environment = entries.write(folder, board)
    if with_hooks:
        hooks.install(folder)
    return Installed({entries.variable_of(board): token} if from_environment else {}, rotated)


def uninstall(folder: Path) -> None:
    """Works on a folder that is gone, too. The token stays valid, as other repos may use it."""
    if (folder / entries.FILE).exists():
        entries.remove(folder)
    hooks.remove(folder)
    if repo := Repo.objects.filter(path=str(folder)).select_related("board__owner").first():
        with change(repo.board.owner_id, actor_of(repo.board.owner)) as current:
            lifecycle.remove_repo(current, repo)
