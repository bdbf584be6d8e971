"""The one rule for what a reader did not understand: the card is held, and both it and the summary say why."""

from collections import defaultdict
from typing import Any

from boards.eligibility import listed
from boards.importers.meanings import CHOICES
from boards.importers.records import Doubt, Plan, Record, quoted
from boards.models import HANDED_IN

_WHAT = {
    "status": "The status {} is not understood.",
    "priority": "The priority {} is not understood.",
    "scale": "The file does not say whether the smallest or the largest number of {} goes first.",
    "column": "The column {} seems to give a status or a dependency, and is not read.",
    "link": "The link {} may be a dependency, in either direction.",
    "dependency": "The dependency {} is not a task of this file.",
}
MOST_LISTED = 50


def hold_doubtful(plan: Plan) -> list[Record]:
    """Returns the records that it holds."""
    doubtful = [record for record in plan.records if record.doubts and record.status not in HANDED_IN]
    for record in doubtful:
        record.doubts = list(dict.fromkeys(record.doubts))
        record.hold, record.hold_reason = "manual", " ".join(map(_reason, record.doubts[:3]))
    return doubtful


def report_held(plan: Plan, records: list[Record]) -> list[dict[str, Any]]:
    """Warns of these held records. Returns what `--map` could explain, with how many cards each holds."""
    keys: defaultdict[Doubt, list[str]] = defaultdict(list)
    for record in records:
        for doubt in record.doubts:
            keys[doubt].append(record.key)
    for doubt, held in keys.items():
        plan.warnings.add("reasons to hold cards", f"Held: {listed(held)}. {_reason(doubt)}")
    return [
        {"kind": kind, "value": value, "cards": len(held), "choices": list(CHOICES[kind])}
        for (kind, value), held in keys.items()
        if kind
    ][:MOST_LISTED]


def _reason(doubt: Doubt) -> str:
    kind, value = doubt
    if not kind:
        return value
    choices = "|".join(CHOICES[kind][:6]) + ("|…" if len(CHOICES[kind]) > 6 else "")
    return f"{_WHAT[kind].format(quoted(value))} Import again with --map {f'{kind}:{value}={choices}'!r}."
