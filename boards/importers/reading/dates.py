"""Dates as people type them."""

import re
from datetime import UTC, datetime
from functools import lru_cache
from typing import Any

from boards.importers.records import BadPlan, quoted

_LANGUAGES = ["en", "es", "pt", "fr", "de"]


def moment(text: str, where: str) -> datetime | None:
    """In UTC unless the text has an offset."""
    if not text:
        return None
    try:
        readings = sorted(_readings(text))
    except (ValueError, OverflowError):
        readings = []
    if len(readings) == 1:
        return readings[0]
    days = " or ".join(f"{one.day} {one:%B %Y}" for one in readings)
    raise BadPlan(
        f"{where}: {quoted(text)} is not a time like 2030-01-31T09:00:00Z or 31 Jan 2030"
        + (f": it could mean {days}." if days else ".")
    )


@lru_cache(maxsize=4096)
def _readings(text: str) -> frozenset[datetime]:
    try:
        found = [datetime.fromisoformat(text)]
    except ValueError:
        found = _typed(text) if len(text) < 80 else []
    return frozenset(one.astimezone(UTC) if one.tzinfo else one.replace(tzinfo=UTC) for one in found)


def _typed(text: str) -> list[datetime]:
    import dateparser  # It takes a third of a second to load, and most files have no such date.

    if re.match(r"\d{4}\D", text):
        orders = ["YMD"]
    elif re.search(r"\d{4}|[^\W\d]{3}", text):
        orders = ["DMY", "MDY"]
    else:
        orders = ["DMY", "MDY", "YMD"]
    settings: Any = {"STRICT_PARSING": True, "PARSERS": ["absolute-time"]}
    parsed = (dateparser.parse(text, languages=_LANGUAGES, settings=settings | {"DATE_ORDER": one}) for one in orders)
    return [one for one in parsed if one]
