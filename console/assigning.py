"""Choosing a card's agent, without a surprise: no run ends unannounced, and a missing grant is named."""

from collections.abc import Iterable
from typing import Any

from django.contrib import messages
from django.http import HttpRequest

from agents.models import Agent
from boards.eligibility import listed
from boards.models import Board, Card


def is_taken(card: Card) -> bool:
    is_offered_as_work = card.offered and card.status != "in_review"
    return is_offered_as_work or (card.status == "in_progress" and card.claimed_by_id is not None)


def without_stopping(card: Card, wanted: dict[str, Any]) -> dict[str, Any]:
    """Choosing "any agent" only lifts the pin of a card that an agent has. Clearing its assignee would end the run."""
    if is_taken(card) and wanted.get("assignee_id", 0) is None:
        return {name: value for name, value in wanted.items() if name != "assignee_id"} | {"pinned": False}
    return wanted


def warn_of_missing_grants(request: HttpRequest, agent: Agent, board_ids: Iterable[int]) -> None:
    closed = Board.objects.filter(id__in=board_ids).exclude(grants__agent=agent)
    if slugs := list(closed.values_list("slug", flat=True)):
        messages.warning(request, f"{agent} has no grant on {listed(slugs)}, so it cannot take cards there yet.")
