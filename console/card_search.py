"""Finding cards by typed text, alike in the palette and the list."""

from django.db.models import Case, Q, When
from django.db.models.functions import Length

from boards.searching import containing

NEWEST_FIRST = ("-created_at", "-id")


def matching(text: str) -> Q:
    """Cards with this id or label, or with all these words in their key and title."""
    words = Q()
    for word in text.split()[:10]:
        words &= containing(word, "title") | Q(folded_key__contains=word.lower())
    return words | Q(id=text) | Q(folded_labels__contains=[text.lower()])


def best_first(text: str) -> tuple[Case, str, str]:
    """The exact id or key, then keys that start with the text, the shortest first, then the newest cards."""
    rank = Case(
        When(Q(id=text) | Q(folded_key=text.lower()), then=0),
        When(folded_key__startswith=text.lower(), then=Length("folded_key")),
        default=None,
    )
    return rank, *NEWEST_FIRST
