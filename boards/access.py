"""What a caller may see and change. For an agent, only the boards that it holds a grant on exist."""

from typing import Any

from django.db.models import QuerySet

from agents.models import Agent
from agents.tokens import Caller
from boards import fields
from boards.models import Board, Card, Grant, Scope
from core import sql
from core.errors import Forbidden, Invalid, NotFound

_BOARD_COLUMNS = tuple(field.attname for field in Board._meta.concrete_fields)
# Django switches off the driver's reading of jsonb, but not of json.
_BOARD = f"""
SELECT {sql.quoted(_BOARD_COLUMNS).replace('"routing"', "routing::json")} FROM boards_board b
WHERE owner_id = %(owner)s::int AND slug = %(slug)s
AND (%(agent)s::bigint = 0 OR EXISTS (SELECT FROM boards_grant WHERE agent_id = %(agent)s::bigint AND board_id = b.id))
"""


def boards_of(caller: Caller) -> QuerySet[Board]:
    boards = Board.objects.filter(owner_id=caller.owner_id)
    return boards.filter(grants__agent_id=caller.agent_id) if caller.agent_id else boards


def cards_of(caller: Caller) -> QuerySet[Card]:
    cards = Card.objects.filter(owner_id=caller.owner_id)
    return cards.filter(board__in=boards_of(caller)) if caller.agent_id else cards


def find_board(caller: Caller, slug: str) -> Board:
    if found := sql.row(_BOARD, owner=caller.owner_id, slug=slug, agent=caller.agent_id):
        return Board.from_db("default", _BOARD_COLUMNS, found)
    raise NotFound(f"board '{slug}'")


def find_card(caller: Caller, card_id: str) -> Card:
    if card := cards_of(caller).select_related("board").filter(id=card_id).first():
        return card
    raise NotFound(f"card '{card_id}'")


def find_agent(owner_id: int, name: str) -> Agent:
    if agent := Agent.objects.filter(owner_id=owner_id, name=name).first():
        return agent
    raise NotFound(f"agent '{name}'")


def assignee_id(owner_id: int, assignee: str | None) -> int | None:
    """None stands for any agent."""
    name = (assignee or "").removeprefix("@")
    try:
        return None if name.lower() in ("", "any") else find_agent(owner_id, name).pk
    except NotFound as missing:
        raise Invalid(f"assignee: {missing.detail}") from None


def permitted_fields(caller: Caller, board: Board, wanted: dict[str, Any], card: Card | None = None) -> dict[str, Any]:
    """The fields that a caller gets to set on a new or existing card. An agent cannot start or revive work unasked."""
    if not caller.agent_id:
        return wanted
    if not Grant.objects.filter(agent_id=caller.agent_id, board=board, scope=Scope.MANAGE).exists():
        raise Forbidden(f"Creating and editing cards needs the grant '{Scope.MANAGE}' on '{board.slug}'.")
    if card and wanted.keys() & {"status", "assignee_id", "pinned"}:
        if card.hold:
            raise Forbidden("This card is held, so only a person can move or assign it.")
        if card.status in ("in_review", "done", "cancelled"):
            raise Forbidden(f"This card is {card.status}, so only a person can move or assign it.")
    if "labels" in wanted and not board.agent_cards_claimable and not (card and card.claimable):
        return wanted | {"labels": [x for x in wanted["labels"] if x.strip().lower() not in fields.CLAIMABLE]}
    return wanted
