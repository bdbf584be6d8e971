"""Finds the cards that a plan's keys already name, and refuses a different plan that merely reuses the keys."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

import orjson

from boards.importers.merging.snapshot import Snapshot, digest
from boards.importers.reading.words import plain
from boards.importers.records import Plan, Record, quoted
from boards.lifecycle.dependencies import NAMED_BY_REF
from boards.models import Board
from core import sql
from core.batches import batched
from core.errors import Conflict

_MATCH = """
c.id, c.key, c.title, c.status, c.position, c.wave, (c.source -> %(kind)s::text)::text AS snapshot, c.depth
"""
# An export names a card that has no key by its id.
_NAMED = f"SELECT ref, {_MATCH} FROM json_array_elements_text(%(refs)s::json) ref, LATERAL ({NAMED_BY_REF}) c"
_FROM_PLAN = """
SELECT id FROM boards_card WHERE board_id = %(board)s::bigint AND source -> %(kind)s::text ->> 'plan' = %(plan)s::text
ORDER BY position
"""
_STATED_ORDER = re.compile(r"\((?:depends on|after|blocked by|requires)[^()]*\)|\bT\d{2,}[a-z]?\b", re.I)
# These are told apart only by their columns, which a later export may add or lack.
PLAIN_ROWS = ("csv", "jsonl", "asana", "azure", "gitlab", "plane")


@dataclass(slots=True)
class Match:
    id: str  # empty for a card that was deleted
    key: str
    title: str
    status: str
    position: int
    wave: int | None
    snapshot: Snapshot | None
    is_subtask: bool = False

    @property
    def title_in_file(self) -> str:
        return self.snapshot.title if self.snapshot else self.title


def kind_of(plan: Plan) -> str:
    """Exports are remembered apart, or importing one would make edits made here look like the plan's own."""
    return "export" if plan.laid_out else "plan"


def name_of(plan: Plan, prefix: str) -> str:
    family = "markdown" if plan.order == "plan" else "csv" if plan.format in PLAIN_ROWS else plan.format
    return digest(f"{family} {prefix.lower()} {plain(plan.name)}")


def find(board: Board, keys: Sequence[str], kind: str = "plan") -> list[Match | None]:
    """The card that each key or id names, if any."""
    found = {}
    for batch in batched((key.lower() for key in keys), 10_000):
        for ref, *card, stored, depth in sql.rows(_NAMED, board=board.pk, kind=kind, refs=sql.as_json(batch)):
            snapshot = Snapshot(**orjson.loads(stored)) if stored else None
            found[ref] = Match(*card, snapshot, depth > 0)  # type: ignore[call-arg]
    return [found.get(key.lower()) for key in keys]


def only_shares_key(plan: Plan, record: Record, match: Match) -> bool:
    """An agent's first subtask of card 1 is 1.1, and the plan may later give that number to another task."""
    return match.is_subtask and not (plan.laid_out or match.snapshot or is_same_task(record, match))


def others_of_plan(board: Board, plan: Plan, name: str, matches: list[Match | None]) -> list[Match]:
    """The cards that came from the plan of that name, and that no key of the file names."""
    named = {match.id for match in matches if match}
    ids = [row.id for row in sql.rows(_FROM_PLAN, board=board.pk, kind=kind_of(plan), plan=name) if row.id not in named]
    return [match for match in find(board, ids, kind_of(plan)) if match]


def check_same_plan(board: Board, plan: Plan, name: str, matches: list[Match | None], dropped: int) -> None:
    """An edited plan leaves most titles as they were."""
    pairs = [(record, match) for record, match in zip(plan.records, matches, strict=True) if match]
    differing = [(record, match) for record, match in pairs if not is_same_task(record, match)]
    strangers = [pair for pair in differing if _is_stranger(plan, name, *pair)]
    # Two checklists may well share a line or two, such as "Write tests".
    barely_overlaps = plan.order == "plan" and 0 < len(pairs) < min(dropped, len(matches) - len(pairs))
    if strangers or barely_overlaps or len(differing) * 2 > len(pairs):
        record, match = (strangers or differing or pairs)[0]
        raise Conflict(
            "different_plan",
            f"This looks like a different plan that reuses keys of the board '{board.slug}'. {record.key} is "
            f"{quoted(match.title)} there, and {quoted(record.title)} at {record.where}. Import it beside the "
            "other with --prefix (such as --prefix auth-), or pass --same-plan if it is that plan, rewritten.",
        )


def is_same_task(record: Record, match: Match) -> bool:
    snapshot = match.snapshot or Snapshot()
    if record.title in (snapshot.title, match.title) or (
        snapshot.identity and snapshot.identity == digest(record.identity)
    ):
        return True
    return are_alike(record.title, match.title_in_file)


def are_alike(one: str, other: str) -> bool:
    """Whether one title only adds words to the other, or corrects its spelling."""
    shorter, longer = sorted((gist(one).split(), gist(other).split()), key=len)
    if shorter and (
        longer[: len(shorter)] == shorter or (set(shorter) <= set(longer) and len(shorter) * 2 > len(longer))
    ):
        return True
    changed = [(a, b) for a, b in zip(shorter, longer, strict=False) if a != b]
    if len(shorter) != len(longer) or len(changed) != 1:
        return False
    return all(word.isalpha() for word in changed[0]) and SequenceMatcher(None, *changed[0]).ratio() > 0.85


def gist(title: str) -> str:
    """A title without the ids of other tasks, since those change when a plan is numbered afresh."""
    return plain(_STATED_ORDER.sub(" ", title), len(title))


def _is_stranger(plan: Plan, name: str, record: Record, match: Match) -> bool:
    """Whether a card with another title is known to have come from somewhere else."""
    if match.snapshot is None:
        return not plan.laid_out
    return match.snapshot.plan != name or bool(match.snapshot.identity and record.identity)
