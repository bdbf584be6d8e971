"""What the user says that a file's own words mean: the option `--map`."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from functools import lru_cache

from core.errors import Invalid

#: For each kind of thing in a file, what it can be said to mean.
CHOICES = {
    "status": (
        *("todo", "in_progress", "in_review", "blocked", "done", "cancelled", "deferred", "backlog", "open", "ready"),
    ),
    "priority": ("urgent", "high", "medium", "low", "none"),
    "scale": ("smallest_first", "largest_first"),
    "column": (
        *("key", "title", "body", "status", "completed", "priority", "labels", "blocked_on", "blocks", "parent"),
        *("assignee", "not_before", "phase", "ignore"),
    ),
    "link": ("blocked_on", "blocks", "ignore"),
    "dependency": ("ignore",),
}
MOST = 1000


@lru_cache(maxsize=2048)
def fold(text: str) -> str:
    """Lower-case words without accents or punctuation. Text with no word, such as the mark "[?]", stays as it is."""
    letters = "".join(c for c in unicodedata.normalize("NFKD", text[:200]).lower() if not unicodedata.combining(c))
    return " ".join(re.findall(r"[^\W_]+", letters)) or letters.replace("\ufe0f", "").strip()


class Meanings:
    def __init__(self, remembered: Mapping[str, str] | None = None, given: Iterable[str] = ()) -> None:
        """Each of `given` is VALUE=MEANING or KIND:VALUE=MEANING. An empty meaning forgets the value."""
        self.known = dict(remembered or {})
        for entry in given:
            kind, value, meaning = _parse(entry)
            if meaning:
                self.known[f"{kind}:{fold(value)}"] = meaning
            else:
                for forgotten in [kind] if kind else CHOICES:
                    self.known.pop(f"{forgotten}:{fold(value)}", None)
        if len(self.known) > MOST:
            raise Invalid(f"A board remembers at most {MOST:,} meanings.")

    def get(self, kind: str, value: str) -> str | None:
        return self.known.get(f"{kind}:{fold(value)}") if self.known else None


def _parse(entry: str) -> tuple[str, str, str]:
    value, sign, meaning = entry.rpartition("=")
    kind, colon, rest = value.partition(":")
    kind, value = (kind.strip().lower(), rest) if colon and kind.strip().lower() in CHOICES else ("", value)
    if not sign or not value.strip() or "\0" in value:
        raise Invalid(f"The map {entry[:80]!r} is not of the form VALUE=MEANING, such as 'Icebox=deferred'.")
    meaning = fold(meaning).replace(" ", "_")
    kinds = [kind] if kind else list(CHOICES)
    if meaning and not (kind := next((one for one in kinds if meaning in CHOICES[one]), "")):
        choices = ", ".join(dict.fromkeys(choice for one in kinds for choice in CHOICES[one]))
        raise Invalid(f"The map {entry[:80]!r} gives an unknown meaning. Use one of {choices}.")
    return kind, value, meaning
