"""Writes many cards' rows at once."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, islice
from operator import itemgetter
from typing import Any

from django.db import IntegrityError
from django.db.models.base import ModelState

from boards.lifecycle.dependencies import IDS
from boards.models import Card
from core import sql
from core.errors import Conflict

_ENCODED = ("labels", "folded_labels", "failed_by", "source")
# A column with a default in the database is one that no new card sets.
_PLAIN = tuple(
    field.attname
    for field in Card._meta.concrete_fields
    if not (field.generated or field.has_db_default() or field.attname in _ENCODED)
)
_plain_values = itemgetter(*_PLAIN)
_COLUMNS = (*_PLAIN, *_ENCODED)
# COPY cannot be prepared, and takes three round trips. That pays only for many cards.
_MANY = 50
_INSERT = f"""
INSERT INTO boards_card ({sql.quoted(_COLUMNS)})
SELECT {sql.quoted(_COLUMNS)} FROM json_populate_recordset(NULL::boards_card, %(cards)s::json)
"""
# Where an update names none of an index's columns, PostgreSQL searches each full page for versions that it can drop.
# A change's own cannot go yet, and the search takes a tenth of the time. So the owner and the board are named too.
UPDATE_MANY = "UPDATE boards_card SET owner_id = owner_id, board_id = board_id"
_MAY_MOVE = "(%(running_too)s OR NOT (offered OR status = 'in_progress'))"
_SET_ROUTE = f"{UPDATE_MANY}, route = %(route)s::int WHERE id = ANY({IDS}) AND {_MAY_MOVE}"
_SET_STAGES = f"""
{UPDATE_MANY}, stage = (%(by_id)s::jsonb -> id)::int
WHERE id = ANY(ARRAY(SELECT jsonb_object_keys(%(by_id)s::jsonb))) AND {_MAY_MOVE}
"""


def unsaved(values: Iterable[dict[str, Any]]) -> list[Card]:
    """As `Card(**fields)` for each, with which an import takes 24% more CPU time.

    Fields go by their column names, such as `assignee_id`.
    """
    defaults = vars(Card())
    cards = []
    for fields in values:
        card = Card.__new__(Card)
        card.__dict__ = {**defaults, "_state": ModelState(), "labels": [], "failed_by": [], **fields}
        cards.append(card)
    return cards


def insert(cards: Iterable[Card]) -> None:
    rest = iter(cards)
    first = list(islice(rest, _MANY))
    with _unique_keys():
        if len(first) == _MANY:
            sql.insert("boards_card", _COLUMNS, map(_row, chain(first, rest)))
        elif first:
            sql.execute(_INSERT, cards=sql.as_json([{name: vars(card)[name] for name in _COLUMNS} for card in first]))


def _row(card: Card) -> tuple[Any, ...]:
    source = None if card.source is None else sql.as_json(card.source)
    failed_by = card.failed_by or "{}"
    return *_plain_values(vars(card)), _text_array(card.labels), _text_array(card.folded_labels), failed_by, source


def _text_array(texts: list[str]) -> str:
    """With the driver's general encoder for lists, an import takes 11% more CPU time. No text here has a NUL."""
    escaped = "\0".join(texts).replace("\\", "\\\\").replace('"', '\\"').replace("\0", '","')
    return f'{{"{escaped}"}}' if texts else "{}"


def update(cards: Sequence[Card], columns: Collection[str]) -> None:
    names = tuple(sorted(columns))
    statement = f"""
        UPDATE boards_card c SET ({sql.quoted(names)}) = (
            SELECT {sql.quoted(names)} FROM jsonb_populate_record(NULL::boards_card, %(by_id)s::jsonb -> c.id))
        WHERE id = ANY(ARRAY(SELECT jsonb_object_keys(%(by_id)s::jsonb)))"""
    if cards:
        with _unique_keys():
            sql.execute(statement, by_id=sql.as_json({c.id: {name: getattr(c, name) for name in names} for c in cards}))


def set_route(card_ids: Iterable[str], route: int, *, running_too: bool) -> None:
    sql.execute(_SET_ROUTE, ids=" ".join(card_ids), route=route, running_too=running_too)


def set_stages(by_id: dict[str, int], *, running_too: bool) -> None:
    sql.execute(_SET_STAGES, by_id=sql.as_json(by_id), running_too=running_too)


@contextmanager
def _unique_keys() -> Iterator[None]:
    try:
        yield
    except IntegrityError as error:
        fault = getattr(error.__cause__, "diag", None)
        if fault is None or fault.constraint_name != "card_key":
            raise
        key = fault.message_detail.partition("=(")[2].rpartition(", ")[0]
        raise Conflict(
            "key_taken", f"Another card on this board has the key '{key}' (keys compare without case)."
        ) from None
