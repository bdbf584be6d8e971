"""Writes many cards' rows at once."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from operator import attrgetter

from django.db import IntegrityError

from boards.models import Card
from core import sql
from core.errors import Conflict

_STORED = tuple(f.attname for f in Card._meta.concrete_fields if not f.generated and f.attname != "source")
_values = attrgetter(*_STORED)


def insert(cards: Sequence[Card]) -> None:
    with _unique_keys():
        values = ((*_values(card), None if card.source is None else sql.as_json(card.source)) for card in cards)
        sql.copy("boards_card", (*_STORED, "source"), values)


def update(cards: Sequence[Card], columns: Collection[str]) -> None:
    names = tuple(sorted(columns))
    statement = f"""
        UPDATE boards_card c SET ({sql.quoted(names)}) = (
            SELECT {sql.quoted(names)} FROM jsonb_populate_record(NULL::boards_card, %(by_id)s::jsonb -> c.id))
        WHERE id = ANY(ARRAY(SELECT jsonb_object_keys(%(by_id)s::jsonb)))"""
    if cards:
        with _unique_keys():
            sql.execute(statement, by_id=sql.as_json({c.id: {name: getattr(c, name) for name in names} for c in cards}))


@contextmanager
def _unique_keys() -> Iterator[None]:
    try:
        yield
    except IntegrityError as error:
        fault = getattr(error.__cause__, "diag", None)
        if fault is None or fault.constraint_name != "card_key":
            raise
        key = fault.message_detail.partition("=(")[2].rpartition(", ")[0]
        raise Conflict("key_taken", f"Another card on this board has the key '{key}' (keys compare without case).") from None
