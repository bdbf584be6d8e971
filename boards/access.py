"""What a caller may see and change, in the API and the console alike.

`visible` says which rows exist for a caller, and `may` what it can do with them.
"""

from collections.abc import Iterable
from enum import IntEnum
from typing import Any

from django.contrib.auth.models import User
from django.db.models import QuerySet

from agents.members.models import Role
from agents.models import Agent
from agents.tokens import Caller
from boards import fields
from boards.models import CLOSED, HANDED_IN, Board, Card, Grant, Scope, Update
from core import sql
from core.errors import Forbidden, Invalid, NotFound, Row, first

_BOARD_COLUMNS = tuple(field.attname for field in Board._meta.concrete_fields)
# Django switches off the driver's reading of jsonb, but not of json.
_BOARD = f"""
SELECT {sql.quoted(_BOARD_COLUMNS).replace('"routing"', "routing::json")} FROM boards_board b
WHERE owner_id = %(owner)s::int AND slug = %(slug)s
AND (%(agent)s::bigint = 0 OR EXISTS (SELECT FROM boards_grant WHERE agent_id = %(agent)s::bigint AND board_id = b.id))
"""
_AGENT_IDS = """
SELECT wanted, (SELECT id FROM agents_agent WHERE owner_id = %(owner)s::int AND name = wanted)
FROM json_array_elements_text(%(names)s::json) wanted
"""


# For a model with no owner of its own, the way to it.
_WAYS_TO_OWNER = {
    "owner": "owner_id",
    "owner_id": "owner_id",
    "board": "board__owner_id",
    "card": "card__owner_id",
    "agent": "agent__owner_id",
    "run": "run__owner_id",
}


class Right(IntEnum):
    """What a person may do with an owner's data. Each includes those before it."""

    VIEW = 1
    #: Comment, answer, approve and reject.
    REVIEW = 2
    #: Change boards, cards, agents and settings.
    MANAGE = 3
    #: Tokens, webhooks and who else has access.
    OWN = 4


_RIGHTS = {"": Right.OWN, Role.MANAGER: Right.MANAGE, Role.REVIEWER: Right.REVIEW, Role.VIEWER: Right.VIEW}
#: Fields of an agent and of the settings that hold a credential, or may.
_OWNERS_FIELDS = frozenset({"token", "webhook_url", "webhook_secret", "notify_url", "notify_secret"})


def may(caller: Caller, right: Right) -> bool:
    """An owner has every right, a member those of the role, and an agent none: its grants say what it can do."""
    return not caller.agent_id and _RIGHTS[caller.role] >= right


def require(caller: Caller, right: Right) -> None:
    if not may(caller, right):
        needs = {Right.REVIEW: "a reviewer or a manager", Right.MANAGE: "a manager"}.get(right, "the owner")
        raise Forbidden(f"Your role does not allow this. It needs {needs}, and you are a {caller.role}.")


def without_secrets(caller: Caller, values: dict[str, Any]) -> dict[str, Any]:
    """An agent or the settings, less the fields that are the owner's alone unless the caller is the owner."""
    if may(caller, Right.OWN):
        return values
    return {name: value for name, value in values.items() if name not in _OWNERS_FIELDS}


def require_for_secrets(caller: Caller, wanted: dict[str, Any]) -> None:
    if refused := wanted.keys() - without_secrets(caller, wanted).keys():
        raise Forbidden(f"Only the owner can set '{min(refused)}'.")


def visible(caller: Caller, model: type[Row]) -> QuerySet[Row]:
    """The rows that exist for this caller. For an agent, those are what belongs to the boards it has a grant on."""
    names = {field.name for field in model._meta.concrete_fields}
    way = next(way for name, way in _WAYS_TO_OWNER.items() if name in names)
    rows = model._default_manager.filter(**{way: caller.owner_id})
    if not caller.agent_id:
        return rows
    granted = Grant.objects.filter(agent_id=caller.agent_id).values("board")
    return rows.filter(**{"id__in" if model is Board else "board__in": granted})


def configurable_owners(caller: Caller) -> QuerySet[User]:
    return User.objects.all() if caller.is_admin else User.objects.filter(pk=caller.owner_id)


def find(caller: Caller, model: type[Row], pk: int | str) -> Row:
    return first(visible(caller, model).filter(pk=pk), f"{model._meta.verbose_name} {pk!r}")


def find_board(caller: Caller, slug: str) -> Board:
    if found := sql.row(_BOARD, owner=caller.owner_id, slug=slug, agent=caller.agent_id):
        return Board.from_db("default", _BOARD_COLUMNS, found)
    raise NotFound(f"board '{slug}'")


def find_card(caller: Caller, card_id: str) -> Card:
    return first(visible(caller, Card).select_related("board").filter(id=card_id), f"card '{card_id}'")


def find_agent(owner_id: int, name: str) -> Agent:
    return first(Agent.objects.filter(owner_id=owner_id, name=name), f"agent '{name}'")


def assignee_id(owner_id: int, assignee: str | None) -> int | None:
    return assignee_ids(owner_id, [assignee])[assignee]


def assignee_ids(owner_id: int, assignees: Iterable[str | None]) -> dict[str | None, int | None]:
    """The id that each one names. None stands for any agent."""
    names = {assignee: (assignee or "").removeprefix("@") for assignee in assignees}
    wanted = [name for name in names.values() if name.lower() not in ("", "any")]
    ids = dict(sql.rows(_AGENT_IDS, owner=owner_id, names=sql.as_json(wanted)) if wanted else ())
    for name in wanted:
        if ids[name] is None:
            raise Invalid("assignee: " + NotFound(f"agent '{name}'").detail)
    return {assignee: ids.get(name) for assignee, name in names.items()}


def permitted_fields(caller: Caller, board: Board, wanted: dict[str, Any], card: Card | None = None) -> dict[str, Any]:
    """The fields that a caller gets to set on a new or existing card. An agent cannot start or revive work unasked."""
    if not caller.agent_id:
        return wanted
    if not Grant.objects.filter(agent_id=caller.agent_id, board=board, scope=Scope.MANAGE).exists():
        raise Forbidden(f"Creating and editing cards needs the grant '{Scope.MANAGE}' on '{board.slug}'.")
    if card and wanted.keys() & {"status", "assignee_id", "pinned"}:
        if card.hold:
            raise Forbidden("This card is held, so only a person can move or assign it.")
        if card.status in HANDED_IN:
            raise Forbidden(f"This card is {card.status}, so only a person can move or assign it.")
    if card and wanted.get("status") in CLOSED and (board.review or Update.objects.filter(run=card.last_run).exists()):
        raise Forbidden("Closing this card would skip a person's review. Hand it in with 'complete'.")
    if "labels" in wanted and not board.agent_cards_claimable and not (card and card.claimable):
        return wanted | {"labels": [x for x in wanted["labels"] if x.strip().lower() not in fields.CLAIMABLE]}
    return wanted
