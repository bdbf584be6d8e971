"""The calls on cards that REST and MCP share, with what they take and give."""

from collections.abc import Callable, Collection
from typing import Any

from django.db.models import Case, When
from django.db.models.functions import Lower
from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from agents.tokens import Caller
from api import paging
from api.serializers import Fields, Strict, StrictModel, name, show, text
from boards import access, fields, models, representations
from boards.lifecycle import cards
from boards.models import Hold, Status
from core import limits
from core.change import Change
from core.errors import Forbidden, Invalid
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
    """Oldest first; ready cards in the order in which they are dispatched. A search's exact key leads."""
    cursor, limit = query.pop("cursor", ""), query.pop("limit", paging.DEFAULT_LIMIT)
    order: tuple[str, ...] = ("-rank", "created_at", "id") if query.get("ready") else ("created_at", "id")
    family = {"parent": query.pop("parent"), "kind": models.Kind.WORK} if "parent" in query else {}
    rows: Any = filters.matching(caller, **query).filter(**family)
    if search := query.get("search"):
        rows = rows.annotate(inexact=Case(When(folded_key=search.lower(), then=0), default=1))
        order = ("inexact", *order)
    rows = rows.values_list(*(column.lstrip("-") for column in order), named=True)
    found = paging.page(rows, order, cursor, limit)
    return found.as_list(representations.cards([row.id for row in found.rows]), link)


def get(caller: Caller, card_id: str) -> Fields:
    return representations.card(access.find_card(caller, card_id).id)


def create(change: Change, caller: Caller, given: Fields) -> Fields:
    board = access.find_board(caller, given["board"])
    wanted = access.permitted_fields(caller, board, as_stored(caller, given))
    _refuse_waits_beyond_grants(caller, wanted)
    return representations.card(cards.create_card(change, board, **wanted).id)


def edit(change: Change, caller: Caller, card_id: str, given: Fields) -> Fields:
    card = access.find_card(caller, card_id)
    if given.get("board", card.board.slug) != card.board.slug:
        raise Invalid("A card cannot move to another board.")
    wanted = access.permitted_fields(caller, card.board, as_stored(caller, given), card)
    _refuse_waits_beyond_grants(caller, wanted, card.folded_labels)
    cards.edit_card(change, card, **wanted)
    return representations.card(card_id)


def _refuse_waits_beyond_grants(caller: Caller, wanted: Fields, present: Collection[str] = ()) -> None:
    """Through `why`, such a label would tell an agent how a card stands that it may not see."""
    if caller.agent_id:
        added = {label.strip().lower() for label in wanted.get("labels", ())}.difference(present)
        slugs = {ref.partition("#")[0] for ref in map(fields.ref_of, added) if ref and "#" in ref}
        boards = models.Board.objects.filter(owner_id=caller.owner_id).alias(folded=Lower("slug"))
        if boards.filter(folded__in=slugs).exclude(grants__agent=caller.agent_id).exists():
            raise Forbidden("To make a card wait for one on another board, an agent needs a grant there.")


def comment(change: Change, caller: Caller, card_id: str, body: str) -> Fields:
    return show(Comment, cards.comment(change, access.find_card(caller, card_id), body))


def as_stored(caller: Caller, given: Fields) -> Fields:
    wanted = {field: value for field, value in given.items() if field not in ("board", "assignee")}
    if "assignee" in given:
        wanted["assignee_id"] = access.assignee_id(caller.owner_id, given["assignee"])
        if given.get("pinned") not in (None, wanted["assignee_id"] is not None):
            raise Invalid("An assignee pins the card, and none pools it. Leave out 'pinned', or 'assignee'.")
    if "key" in given:
        wanted["key"] = given["key"] or ""
    return wanted
