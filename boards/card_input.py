"""Turns the fields that a caller gives for a card into those that are stored, and refuses what it may not set."""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from django.db.models.functions import Lower

from agents.tokens import Caller
from boards import access, terms
from boards.models import Board, Card
from core.errors import Forbidden, Invalid

Fields = dict[str, Any]


def as_stored(caller: Caller, board: Board, given: Sequence[Fields], card: Card | None = None) -> list[Fields]:
    """For each of several new cards, or for an edit of `card`."""
    agent_ids = access.assignee_ids(caller.owner_id, [one.get("assignee") for one in given])
    permitted = [access.permitted_fields(caller, board, _by_column(one, agent_ids), card) for one in given]
    if caller.agent_id:
        labels = [label for wanted in permitted for label in wanted.get("labels", ())]
        _refuse_waits_beyond_grants(caller, labels, card.folded_labels if card else ())
    return permitted


def _by_column(given: Fields, agent_ids: Mapping[str | None, int | None]) -> Fields:
    wanted = {field: value for field, value in given.items() if field not in ("board", "assignee")}
    if "assignee" in given:
        wanted["assignee_id"] = agent_ids[given["assignee"]]
        if given.get("pinned") not in (None, wanted["assignee_id"] is not None):
            raise Invalid("An assignee pins the card, and none pools it. Leave out 'pinned', or 'assignee'.")
    if "key" in given:
        wanted["key"] = given["key"] or ""
    return wanted


def _refuse_waits_beyond_grants(agent: Caller, labels: Collection[str], present: Collection[str]) -> None:
    """Through `why`, such a label would tell an agent how a card stands that it may not see."""
    added = {label.strip().lower() for label in labels}.difference(present)
    slugs = {ref.partition("#")[0] for ref in map(terms.ref_of, added) if ref and "#" in ref}
    boards = Board.objects.filter(owner_id=agent.owner_id).alias(folded=Lower("slug"))
    if boards.filter(folded__in=slugs).exclude(grants__agent=agent.agent_id).exists():
        raise Forbidden("To make a card wait for one on another board, an agent needs a grant there.")
