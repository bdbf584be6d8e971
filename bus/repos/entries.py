"""The entries of the repos that the server knows of, which are those on its own machine."""

import logging
from functools import partial
from pathlib import Path

from boards.models import Board
from bus import identity, installing
from bus.installing import Address, State
from bus.models import Project, Repo
from harness.errors import HarnessError

logger = logging.getLogger(__name__)


def address_of(board: Board) -> Address:
    digest = Project.objects.filter(board=board).values_list("digest", flat=True).first()
    return Address(identity.url_of(""), identity.current_token(board.pk), digest)


def state_of(repo: Repo) -> State:
    return installing.state_in(Path(repo.path), repo.board.slug, address_of(repo.board))


def refresh(board: Board) -> None:
    """Mends the stale entries of a board's repos. One that cannot be mended stays stale, and the others go on."""
    for repo in Repo.objects.filter(board=board).select_related("board"):
        try:
            if state_of(repo) == State.STALE:
                installing.write(Path(repo.path), board.slug, partial(address_of, board))
        except HarnessError as error:
            logger.warning("The bus entry in %s is stale: %s", repo.path, error)
