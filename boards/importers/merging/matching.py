"""Finds the cards that a plan's keys already name, and refuses a different plan that merely reuses the keys."""

from collections.abc import Sequence
from dataclasses import dataclass

import orjson

from boards.importers.merging.snapshot import Snapshot, digest
from boards.importers.reading.words import plain
from boards.importers.records import Plan, Record, quoted
from boards.lifecycle.dependencies import NAMED_BY_REF
from boards.models import CLOSED, Board
from core import sql
from core.batches import batched
from core.errors import Conflict

# An export names a card that has no key by its id.
_NAMED = f"""
SELECT ref, c.id, c.title, c.position, c.wave, (c.source -> %(kind)s::text)::text AS snapshot
FROM json_array_elements_text(%(refs)s::json) ref, LATERAL ({NAMED_BY_REF}) c
"""
_FROM_PLAN = """
SELECT id, key, status FROM boards_card
WHERE board_id = %(board)s::bigint AND source -> %(kind)s::text ->> 'plan' = %(plan)s::text ORDER BY position
"""


@dataclass(slots=True)
class Match:
    id: str
    title: str
    position: int
    wave: int | None
    snapshot: Snapshot | None


def kind_of(plan: Plan) -> str:
    """Exports are remembered apart, or importing one would make edits made here look like the plan's own."""
    return "export" if plan.laid_out else "plan"


def name_of(plan: Plan, prefix: str) -> str:
    family = "markdown" if plan.order == "plan" else plan.format.replace("jsonl", "csv")
    return digest(f"{family} {prefix.lower()} {plain(plan.name)}")


def find(board: Board, keys: Sequence[str], kind: str = "plan") -> list[Match | None]:
    """The card that each key names, if any."""
    found = {}
    for batch in batched((key.lower() for key in keys), 10_000):
        for ref, *card, snapshot in sql.rows(_NAMED, board=board.pk, kind=kind, refs=sql.as_json(batch)):
            found[ref] = Match(*card, Snapshot(**orjson.loads(snapshot)) if snapshot else None)  # type: ignore[call-arg]
    return [found.get(key.lower()) for key in keys]


def check_same_plan(board: Board, plan: Plan, name: str, matches: list[Match | None], *, trusted: bool) -> None:
    """An edited plan leaves most titles as they were. Also warns of cards that the file has dropped."""
    pairs = [(record, match) for record, match in zip(plan.records, matches, strict=True) if match]
    if not pairs:
        return
    ids = {match.id for _, match in pairs}
    earlier = next((match.snapshot.plan for _, match in pairs if match.snapshot), name)
    dropped = [
        row for row in sql.rows(_FROM_PLAN, board=board.pk, kind=kind_of(plan), plan=earlier) if row.id not in ids
    ]

    if not trusted:
        differing = [(record, match) for record, match in pairs if not _is_same_task(record, match)]
        strangers = [pair for pair in differing if _is_stranger(plan, name, *pair)]
        # Two checklists may well share a line or two, such as "Write tests".
        barely_overlaps = plan.order == "plan" and len(pairs) < min(len(dropped), len(matches) - len(pairs))
        if strangers or barely_overlaps or len(differing) * 2 > len(pairs):
            record, match = (strangers or differing or pairs)[0]
            raise Conflict(
                "different_plan",
                f"This looks like a different plan that reuses keys of the board '{board.slug}'. {record.key} is "
                f"{quoted(match.title)} there, and {quoted(record.title)} at {record.where}. Import it beside the "
                "other with --prefix (such as --prefix auth-), or pass --same-plan if it is that plan, rewritten.",
            )
    if left := [row.key for row in dropped if row.status not in CLOSED]:
        names = ", ".join(left[:10]) + (f" and {len(left) - 10:,} more" if len(left) > 10 else "")
        plan.warnings.add("cards not in the file", f"No longer in the file, and left on the board: {names}.")


def _is_same_task(record: Record, match: Match) -> bool:
    snapshot = match.snapshot or Snapshot()
    if record.title in (snapshot.title, match.title) or (
        snapshot.identity and snapshot.identity == digest(record.identity)
    ):
        return True
    shorter, longer = sorted((_words(record.title), _words(snapshot.title or match.title)), key=len)
    return bool(shorter) and longer[: len(shorter)] == shorter


def _words(title: str) -> list[str]:
    return plain(title, len(title)).split()


def _is_stranger(plan: Plan, name: str, record: Record, match: Match) -> bool:
    """Whether a card with another title is known to have come from somewhere else."""
    if match.snapshot is None:
        return not plan.laid_out
    return match.snapshot.plan != name or bool(match.snapshot.identity and record.identity)
