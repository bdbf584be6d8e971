"""A project's token, and who is behind one."""

from dataclasses import dataclass, replace
from datetime import timedelta

from django.conf import settings
from django.utils import timezone
from django.utils.crypto import salted_hmac

from agents.tokens import digest
from boards.models import Run
from bus.models import Project
from core import rates, sql
from core.errors import NotFound

# Far finer than the 15 minutes that it is compared with, and spares most calls a write.
_SEEN_PRECISION = timedelta(seconds=20)

_IDENTIFY = """
SELECT b.id, b.owner_id, b.slug, p.last_seen FROM bus_project p
JOIN boards_board b ON b.id = p.board_id JOIN auth_user u ON u.id = b.owner_id
WHERE p.digest = %(digest)s AND u.is_active
"""
_HEARD_FROM = """
UPDATE bus_project SET last_seen = %(now)s
WHERE board_id = (SELECT board_id FROM bus_project WHERE digest = %(digest)s FOR NO KEY UPDATE SKIP LOCKED)
"""


@dataclass(frozen=True, slots=True)
class Speaker:
    """A project, as the caller of a tool."""

    board_id: int
    owner_id: int
    slug: str
    digest: str
    #: The run that makes the call, if one does, and its card.
    run: str = ""
    card: str = ""

    @property
    def actor(self) -> str:
        return f"project:{self.slug}"


def token_from(salt: str) -> str:
    """Derived, so that `link` can set up a second repo without locking out the first, yet no token is stored."""
    return "dsb_" + salted_hmac("bus.token", salt, algorithm="sha256").hexdigest()[:48]


def current_token(board_id: int) -> str | None:
    """None if there is none yet, or if it was made under another SECRET_KEY."""
    project = Project.objects.filter(board_id=board_id).first()
    if project and digest(token := token_from(project.salt)) == project.digest:
        return token
    return None


def url_of(token: str) -> str:
    return f"{settings.PUBLIC_URL}/bus/{token}"


def identify(token: str, run: str = "") -> Speaker:
    """The project behind a token, which thereby counts as heard from. `run` must be one on its board."""
    speaker = _identify(digest(token), heard=not run)
    rates.admit(("project", speaker.board_id))
    if not run:
        return speaker
    if card := Run.objects.filter(id=run, board=speaker.board_id).values_list("card", flat=True).first():
        return replace(speaker, run=run, card=card)
    raise NotFound("such run on this project's board. Dispatcher-Run names the run that makes the call")


def confirm(speaker: Speaker) -> None:
    """Refuses a call whose token has been rotated since the call began."""
    _identify(speaker.digest, heard=not speaker.run)


def _identify(hashed: str, heard: bool) -> Speaker:
    """A run works on its card and answers nobody, so only a session's call makes the project count as connected."""
    found = sql.row(_IDENTIFY, digest=hashed)
    if found is None:
        # Not 401, which MCP clients take as the start of an OAuth login.
        raise NotFound("project at this address. If its token was rotated, run `dispatcher link` and restart the agent")
    now = timezone.now()
    if heard and (found.last_seen is None or now - found.last_seen > _SEEN_PRECISION):
        sql.execute(_HEARD_FROM, digest=hashed, now=now)
    return Speaker(found.id, found.owner_id, found.slug, hashed)
