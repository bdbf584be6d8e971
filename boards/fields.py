"""What a card's fields may hold, whichever interface they come through."""

from collections.abc import Iterable, Mapping

from boards.models import Card, Hold, Status
from boards.terms import BLOCKED_ON, ref_of
from core import limits
from core.errors import Invalid

CLAIMABLE = frozenset({"claimable", "fleet:claimable"})
PRIORITY_WORDS = {"urgent": 4, "high": 3, "medium": 2, "low": 1, "none": 0}

_STATUSES = frozenset(Status.values)
_HOLDS = frozenset(["", *Hold.values])


def read_priority(value: object) -> int:
    text = str(value).strip().lower()
    try:
        return PRIORITY_WORDS[text] if text in PRIORITY_WORDS else int(text)
    except ValueError:
        raise Invalid(
            f"A priority is a whole number or one of {', '.join(PRIORITY_WORDS)}, not '{text[:50]}'."
        ) from None


def clean_labels(labels: Iterable[str]) -> list[str]:
    """Trimmed, without blanks, and each only in its first spelling."""
    first: dict[str, str] = {}
    for label in labels:
        if label := label.strip():
            first.setdefault(label.lower(), label)
    return list(first.values())


def refs_of(card: Card) -> list[str]:
    """The ids and keys, in lower case, that the card's labels say it waits for."""
    return list(dict.fromkeys(filter(None, map(ref_of, card.folded_labels))))


def follow_keys(labels: Iterable[str], new_keys: Mapping[str, str], slug: str, *, same_board: bool) -> list[str]:
    """The labels once cards of the board `slug` have new keys, which are given by their old ones in lower case."""

    def follow(label: str) -> str:
        ref = (ref_of(label) or "").lower()
        board, _, key = ref.partition("#")
        if same_board and ref in new_keys:
            return BLOCKED_ON + new_keys[ref]
        return f"{BLOCKED_ON}{slug}#{new_keys[key]}" if board == slug.lower() and key in new_keys else label

    return [follow(label) for label in labels]


def check(card: Card) -> None:
    if fault := _fault(card):
        raise Invalid(f"Card '{(card.key or card.title)[:50]}': {fault}." if card.key else f"This card's {fault}.")


def _fault(card: Card) -> str:
    # Bulk edits leave the body unread.
    body = card.__dict__.get("body", "")
    for name, text, most in (
        ("key", card.key, limits.KEY),
        ("title", card.title, limits.TITLE),
        ("body", body, limits.BODY),
    ):
        if len(text) > most:
            return f"{name} is over the limit of {most:,} characters"
        if "\0" in text:
            return f"{name} has a NUL character"
    if not card.title.strip():
        return "title is empty"
    if card.status not in _STATUSES:
        return f"status is none of {', '.join(Status.values)}"
    if card.hold not in _HOLDS:
        return f"hold is none of {', '.join(Hold.values)}"
    if abs(card.priority) > limits.NUMBER:
        return f"priority is beyond ±{limits.NUMBER:,}"
    if not (0 <= card.position <= 2 * limits.NUMBER and 0 <= (card.wave or 0) <= limits.NUMBER):
        return f"position and wave must be from 0 to {limits.NUMBER:,}"
    for label in card.labels:
        if len(label) > limits.LABEL or "\0" in label:
            return f"label '{label[:30]}' is over the limit of {limits.LABEL} characters, or has a NUL character"
    if len(card.labels) > limits.LABELS:
        waits = sum(ref_of(label) is not None for label in card.labels)
        if waits > limits.DEPENDENCIES or len(card.labels) - waits > limits.LABELS:
            return f"labels are over the limit of {limits.LABELS}, plus {limits.DEPENDENCIES:,} '{BLOCKED_ON}' ones"
    return ""
