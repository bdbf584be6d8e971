"""Applies a verb to very many cards.

No rule is stated here. Cards that differ only in their names and places fare alike, so the verb runs on one of each
such group, and what it did to that card's row and to the audit log is copied to the rest in two statements.
"""

from collections.abc import Callable, Collection, Iterable, Iterator

from boards import derived
from boards.lifecycle import cards, dependencies
from boards.models import Card, Run
from core import sql
from core.batches import batched
from core.change import Change

Verb = Callable[[Change, Iterable[Card]], int]

_BATCH = 10_000
# For fewer cards than this, copying saves nothing.
_SMALLEST_GROUP = 20
#: What cards of one group may differ in.
OWN_FIELDS = frozenset({"id", "key", "title", "body", "labels", "position", "created_at", "updated_at", "source"})
_NOT_COMPARED = OWN_FIELDS | {*derived.COLUMNS, "open_blockers"}
_COMPARED = tuple(f.attname for f in Card._meta.concrete_fields if not (f.generated or f.attname in _NOT_COMPARED))
_LIGHT = tuple(f.attname for f in Card._meta.concrete_fields if f.attname not in ("body", "source"))
# A change to these has no effect on any other row of a card that is not running.
_COPIED = frozenset({*cards.FRESH_START, "priority", "assignee_id", "pinned", "not_before", "failed_by", "last_run"})

# Ids come as one text. The driver is slow to send a long list, and PostgreSQL to plan for one.
# They are looked up one by one, since the statistics may be from before the cards came.
_CARDS = "string_to_table(%(ids)s, ' ') wanted, LATERAL (SELECT * FROM boards_card WHERE id = wanted LIMIT 1) card"
# A card that is tied to others, or to a review or a question, is a group of its own.
_GROUPS = f"""
SELECT string_agg(id, ' ') AS ids FROM {_CARDS}
GROUP BY {sql.quoted(_COMPARED)},
         CASE WHEN awaits_reviewer OR parent_id IS NOT NULL OR subtasks > 0 OR asked_of <> '' OR kind <> 'work'
              THEN id END
"""
_ROW = f"SELECT {sql.quoted(_COMPARED)} FROM boards_card WHERE id = %(id)s"
_COPY = """
UPDATE boards_card SET ({columns}) = (SELECT {columns} FROM boards_card WHERE id = %(first)s)
WHERE id = ANY(ARRAY(SELECT string_to_table(%(ids)s, ' ')))
"""
_READ = f"SELECT {sql.quoted(_LIGHT)} FROM {_CARDS} ORDER BY created_at"
# Shown a batch's ids, PostgreSQL would read the whole table for each batch.
_BY_INDEX = """
SELECT set_config('plan_cache_mode', 'force_generic_plan', true) AS a, set_config('enable_seqscan', 'off', true) AS b
"""
_NAMES = f"SELECT id, key, title, board_id FROM {_CARDS}"


def lock(change: Change, board_ids: Collection[int]) -> None:
    """Takes these boards, and those linked to them, out of dispatch until the change ends."""
    # Cards on one board may wait for those on another. A link may also be made just before the lock is taken.
    locked: set[int] = set()
    while more := dependencies.linked_boards(board_ids) - locked:
        change.lock_boards(locked := locked | more)


def apply(change: Change, card_ids: list[str], verb: Verb, *, in_groups: bool = True) -> int:
    """Returns how many cards changed. A verb that reads or sets any of `OWN_FIELDS` cannot work `in_groups`."""
    count = 0
    for batch, are_idle in _batches(change, card_ids, "Changing"):
        singly = [] if in_groups and are_idle else batch
        for group in () if singly else sql.rows(_GROUPS, ids=" ".join(batch)):
            ids = group.ids.split()
            changed, left = _apply_alike(change, ids, verb) if len(ids) >= _SMALLEST_GROUP else (0, ids)
            count += changed
            singly += left
        count += verb(change, _read(singly))
    return count


def delete(change: Change, card_ids: list[str], *, with_board: bool = False) -> int:
    sql.execute(_BY_INDEX)
    # Otherwise each batch would unblock the cards of later ones, only for them to be deleted too.
    for ids in batched(card_ids, _BATCH):
        dependencies.forget(ids)
    for batch, _ in _batches(change, card_ids, "Deleting"):
        cards.delete_cards(change, sql.rows(_NAMES, ids=" ".join(batch)), with_board=with_board)
    return len(card_ids)


def _read(card_ids: list[str]) -> Iterator[Card]:
    for ids in batched(card_ids, cards.BATCH):
        yield from (Card.from_db("default", _LIGHT, row) for row in sql.rows(_READ, ids=" ".join(ids)))


def _batches(change: Change, card_ids: list[str], step: str) -> Iterator[tuple[list[str], bool]]:
    """Running cards come last: ending a run writes its agent's row, which dispatch on other boards needs."""
    live = set(Run.objects.filter(owner_id=change.owner_id, ended_at=None).values_list("card", flat=True))
    done = 0
    for are_idle in (True, False):
        for batch in batched((one for one in card_ids if (one not in live) == are_idle), _BATCH):
            change.progress(step, done, len(card_ids))
            yield batch, are_idle
            done += len(batch)


def _apply_alike(change: Change, ids: list[str], verb: Verb) -> tuple[int, list[str]]:
    """Returns how many cards of the group changed, and those that the verb has still to be given."""
    first, *rest = ids
    [before] = sql.dicts(_ROW, id=first)
    if not verb(change, _read([first])):
        return 0, []
    [after] = sql.dicts(_ROW, id=first)
    changed = {name for name in before if before[name] != after[name]}
    if not changed <= _COPIED:
        return 1, rest
    sql.execute(_COPY.format(columns=sql.quoted((*sorted(changed), "updated_at"))), first=first, ids=" ".join(rest))
    change.record_alike(rest)
    return len(ids), []
