"""Lists, a page at a time. A cursor holds the sort values of a row, so a page costs the same wherever it lies."""

from base64 import urlsafe_b64decode, urlsafe_b64encode
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

import orjson
from django.core.exceptions import ValidationError
from django.db.models import Q, QuerySet
from rest_framework import serializers

from api.codec import encode
from api.serializers import Strict
from core import limits
from core.errors import Invalid

DEFAULT_LIMIT = 100


class PageQuery(Strict):
    cursor = serializers.CharField(required=False, max_length=1000, help_text="From `next` or `previous`.")
    limit = serializers.IntegerField(required=False, min_value=1, help_text=f"At most {limits.PAGE} are given.")


@cache
def page_of(kind: type[Strict]) -> type[Strict]:
    links = {name: serializers.CharField(allow_null=True) for name in ("next", "previous")}
    return type(f"{kind.__name__}Page", (Strict,), {**links, "results": kind(many=True)})


@dataclass
class Page:
    rows: list[Any]
    next: str | None
    previous: str | None

    def as_list(self, results: list[Any], link: Callable[[str], str] = str) -> dict[str, Any]:
        return {
            "next": self.next and link(self.next),
            "previous": self.previous and link(self.previous),
            "results": results,
        }


def page(rows: QuerySet[Any], order: Sequence[str], cursor: str = "", limit: int = DEFAULT_LIMIT) -> Page:
    """`order` must tell any two rows apart."""
    limit, backwards = min(limit, limits.PAGE), False
    columns = [name.lstrip("-") for name in order]
    if cursor:
        try:
            backwards, *values = orjson.loads(urlsafe_b64decode(cursor + "=="))
            order = [name[1:] if name[0] == "-" else f"-{name}" for name in order] if backwards else order
            rows = rows.filter(_after(order, values))
        except (ValueError, TypeError, OverflowError, ValidationError):
            raise Invalid("This cursor is not from this list.", "bad_cursor") from None
    found = list(rows.order_by(*order)[: limit + 1])
    more, found = len(found) > limit, found[:limit][:: -1 if backwards else 1]

    def beyond(row: Any, back: bool) -> str:
        return urlsafe_b64encode(encode([back, *(getattr(row, name) for name in columns)])).decode().rstrip("=")

    has_next, has_previous = (True, more) if backwards else (more, bool(cursor))
    return Page(
        found,
        beyond(found[-1], False) if found and has_next else None,
        beyond(found[0], True) if found and has_previous else None,
    )


def _after(order: Sequence[str], values: list[Any]) -> Q:
    after = Q(pk__in=[])
    for name, value in reversed(list(zip(order, values, strict=True))):
        if not isinstance(value, str | int) or "\0" in str(value):
            raise ValueError
        # Ours are in UTC, and Python reads offsets that PostgreSQL refuses.
        if name.endswith("_at") and not str(value).endswith("Z"):
            raise ValueError
        column, past = name.lstrip("-"), "lt" if name[0] == "-" else "gt"
        # The first term is the one that an index can start from.
        after = Q(**{f"{column}__{past}e": value}) & (Q(**{f"{column}__{past}": value}) | after)
    return after
