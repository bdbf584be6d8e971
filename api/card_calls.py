"""The calls on cards that REST and MCP share, with what they take and give."""

from collections.abc import Callable
from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from agents.tokens import Caller
from api import paging
from api.serializers import Fields, Strict, StrictModel, name, show, text
from boards import access, card_input, fields, models, representations
from boards.lifecycle import cards
from boards.models import Hold, Status
from core import limits
from core.change import Change
from core.errors import Invalid
from dispatch_queue import filters


@extend_schema_field({"oneOf": [{"type": "integer"}, {"type": "string", "enum": list(fields.PRIORITY_WORDS)}]})
class Priority(serializers.Field[int, Any, int, Any]):
    def to_internal_value(self, data: Any) -> int:
        return fields.read_priority(data)


class Several(serializers.ListField):
    """One value or a list. In a query, repeat the parameter; choices may also be separated by commas."""

    def to_internal_value(self, data: Any) -> list[Any]:
        values = data if isinstance(data, list) else [data]
        if isinstance(self.child, serializers.ChoiceField):
            values = [part for value in values for part in str(value).split(",")]
        return super().to_internal_value(values)


def labels() -> serializers.ListField:
    label = serializers.CharField(max_length=limits.LABEL, allow_blank=True)
    return serializers.ListField(child=label, max_length=limits.LABELS + limits.DEPENDENCIES, required=False)


class Card(Strict):
    id = serializers.CharField()
    board = serializers.CharField()
    key = serializers.CharField(allow_null=True)
    title = serializers.CharField()
    body = serializers.CharField()
    status = serializers.ChoiceField(Status.values)
    priority = serializers.IntegerField()
    labels = serializers.ListField(child=serializers.CharField())
    assignee = serializers.CharField(allow_null=True)
    pinned = serializers.BooleanField()
    claimed_by = serializers.CharField(allow_null=True)
    hold = serializers.ChoiceField(Hold.values, allow_null=True)
    hold_reason = serializers.CharField(allow_null=True)
    position = serializers.IntegerField()
    wave = serializers.IntegerField(allow_null=True)
    not_before = serializers.DateTimeField(allow_null=True)
    attempts = serializers.IntegerField()
    created_at = serializers.DateTimeField()
    updated_at = serializers.DateTimeField()
    kind = serializers.CharField(help_text="`work`, or `answer` for a card that was made of a question.")
    parent: Any = serializers.CharField(allow_null=True, help_text="The card that it was split from, or that asked.")
    asked_of = serializers.CharField(allow_null=True, help_text="The agent or project that has its open question.")
    awaits_reviewer = serializers.BooleanField(help_text="It is in review, and an agent is to give the verdict.")


class CardSettings(Strict):
    status = serializers.ChoiceField(Status.values, required=False)
    priority = Priority(required=False, help_text="Larger goes first.")
    labels = labels()
    assignee = serializers.CharField(
        max_length=limits.NAME + 1,
        required=False,
        allow_blank=True,
        allow_null=True,
        help_text="An agent's name pins the card. Null or `@any` pools it.",
    )
    wave = serializers.IntegerField(required=False, allow_null=True, min_value=0, max_value=limits.NUMBER)
    not_before = serializers.DateTimeField(required=False, allow_null=True)


class CardInput(CardSettings):
    board = name()
    key = serializers.CharField(max_length=limits.KEY, required=False, allow_blank=True, allow_null=True)
    title = serializers.CharField(max_length=limits.TITLE)
    body = text(limits.BODY)
    pinned = serializers.BooleanField(required=False)
    position = serializers.IntegerField(required=False, min_value=0, max_value=limits.NUMBER)


class CardFilter(Strict):
    board = name(required=False)
    status = Several(child=serializers.ChoiceField(Status.values), required=False)
    label: Any = Several(child=serializers.CharField(max_length=limits.LABEL), required=False, max_length=limits.LABELS)
    assignee = name(required=False, help_text="An agent's name, or `@any` for unassigned cards.")
    hold = Several(child=serializers.ChoiceField(Hold.values), required=False)
    key = serializers.CharField(max_length=limits.KEY, required=False)
    ready = serializers.BooleanField(required=False, allow_null=True, help_text="A free agent would be offered it.")
    search = serializers.CharField(max_length=limits.TITLE, required=False, help_text="In the key, title or body.")


class CardQuery(CardFilter, paging.PageQuery):
    parent: Any = name(required=False, help_text="A card's id, for its subtasks.")


class Comment(StrictModel):
    body = text(limits.COMMENT, required=True, allow_blank=False)

    class Meta:
        model = models.Comment
        fields = ("id", "author", "body", "created_at")
        read_only_fields = ("author",)


def listing(caller: Caller, query: Fields, link: Callable[[str], str] = str) -> Fields:
    cursor, limit = query.pop("cursor", ""), query.pop("limit", paging.DEFAULT_LIMIT)
    family = {"parent": query.pop("parent"), "kind": models.Kind.WORK} if "parent" in query else {}
    matching, order = filters.in_order(caller, **query)
    rows = matching.filter(**family).values_list(*(column.lstrip("-") for column in order), named=True)
    found = paging.page(rows, order, cursor, limit)
    return found.as_list(representations.cards([row.id for row in found.rows]), link)


def get(caller: Caller, card_id: str) -> Fields:
    return representations.card(access.find_card(caller, card_id).id)


def edit(change: Change, caller: Caller, card_id: str, given: Fields) -> Fields:
    card = access.find_card(caller, card_id)
    if given.get("board", card.board.slug) != card.board.slug:
        raise Invalid("A card cannot move to another board.")
    [wanted] = card_input.as_stored(caller, card.board, [given], card)
    cards.edit_card(change, card, **wanted)
    return representations.card(card_id)


def comment(change: Change, caller: Caller, card_id: str, body: str) -> Fields:
    return show(Comment, cards.comment(change, access.find_card(caller, card_id), body))
