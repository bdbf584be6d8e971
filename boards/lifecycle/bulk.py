"""Applies a verb to very many cards.

No rule is stated here. Cards that differ only in their names and places fare alike, so the verb runs on one of each
such group, and what it did to that card's row and to the audit log is copied to the rest in SQL.
"""

from collections.abc import Callable, Collection, Iterable, Iterator
from functools import partial
from itertools import chain
from typing import NamedTuple

import orjson
from django.core.exceptions import EmptyResultSet
from django.db import connection
from django.db.models import BooleanField, Func, Q, QuerySet, TextField, Value
from django.db.models.base import ModelState
from django.db.models.expressions import RawSQL

from boards.lifecycle import cards, idle_cards, rows
from boards.lifecycle.dependencies import IDS
from boards.models import Card
from core import sql
from core.batches import batched
from core.change import Change

Verb = Callable[[Change, Iterable[Card]], int]
Groups = list[list[str]]
#: Is told a step's name, and how many more cards it has done.
Advance = Callable[[str, int], None]

_BATCH = 10_000
# For fewer cards than this, copying saves nothing.
_SMALLEST_GROUP = 20
#: What cards of one group may differ in.
OWN_FIELDS = frozenset({"id", "key", "title", "body", "labels", "position", "created_at", "updated_at", "source"})
_NOT_COMPARED = OWN_FIELDS | {"folded_key", "folded_labels", "stage", "open_blockers"}
_STORED = tuple(field.attname for field in Card._meta.concrete_fields if not field.generated)
_COMPARED = tuple(name for name in _STORED if name not in _NOT_COMPARED)
_LIGHT = tuple(name for name in _STORED if name not in ("body", "source"))
# A change to these has no effect on any other row of a card that is not running.
_COPIED = frozenset(cards.FRESH_START).union(
    ("priority", "assignee_id", "pinned", "not_before", "failed_by", "last_run", "claimable", "role")
)

# What cards of one group share. A card that is tied to others, or to a review or a question, is a group of its own.
# Verbs only ever clear `last_run`, so it does not matter which run it names.
_STATE = f"""ROW(
    {sql.quoted(tuple(name for name in _COMPARED if name != "last_run"), "boards_card")}, last_run = '',
    CASE WHEN awaits_reviewer OR parent_id IS NOT NULL OR subtasks > 0 OR asked_of <> '' OR kind <> 'work'
         THEN boards_card.id END)::text
"""
# All labels but the `blocked-on:` ones.
_STATE_AND_LABELS = f"{_STATE} || ROW(indexed_labels, 'claimable' = ANY(folded_labels))::text"
_ALL_ALIKE = "true"
_GROUPS = "SELECT string_agg(id, ' ') FROM ({} {}) chosen GROUP BY state ORDER BY min(created_at)"
_ROW = f"SELECT labels, folded_labels, {sql.quoted(_COMPARED)} FROM boards_card WHERE id = %(id)s"
_COPY = f"""
{rows.UPDATE_MANY}, ({{columns}}) = (SELECT {{columns}} FROM boards_card WHERE id = %(first)s) {{labels}}
WHERE id = ANY({IDS})
"""
_RELABELLED = """(
    CASE WHEN %(lost)s::text[] = '{{}}' THEN {0} ELSE ARRAY(
        SELECT label FROM unnest({0}, folded_labels) had(label, folded) WHERE folded <> ALL(%(lost)s::text[])) END
    || %({0})s::text[])
"""
_SET_LABELS = "".join(f", {column} = {_RELABELLED.format(column)}" for column in ("labels", "folded_labels"))
_LABEL_CHANGES = f"""
SELECT json_object_agg(id, json_build_object('labels', json_build_array(labels, {_RELABELLED.format("labels")})))::text
    AS by_id
FROM boards_card WHERE id = ANY({IDS})
"""
_READ = f"SELECT {{}} FROM boards_card WHERE id = ANY({IDS}) ORDER BY created_at"


class LateLock(NamedTuple):
    """Lets a long change start on the idle cards of these boards, and call `take` only before the rest."""

    board_ids: Collection[int]
    take: Callable[[], None]


def apply(
    change: Change,
    chosen: QuerySet[Card],
    verb: Verb,
    lock: LateLock | None = None,
    *,
    in_groups: bool = True,
    relabels: bool = False,
) -> int:
    """Returns how many cards changed. A verb that reads or sets any of `OWN_FIELDS` cannot work `in_groups`.

    The exception is one that `relabels`: it may remove some labels and append others, if none is a `blocked-on:`.
    """
    state = _ALL_ALIKE if not in_groups else _STATE_AND_LABELS if relabels else _STATE
    parts = _idle_first(change, chosen, state, lock, "NO KEY UPDATE")
    return sum(_apply(change, groups, verb, in_groups, advance) for groups, advance in parts)


def _apply(change: Change, groups: Groups, verb: Verb, in_groups: bool, advance: Advance) -> int:
    running, singly = cards.running(change), list[str]()
    count = 0
    for group in groups:
        for ids in batched((one for one in group if one not in running), _BATCH):
            if in_groups and len(ids) >= _SMALLEST_GROUP:
                changed, left = _apply_alike(change, ids, verb)
                advance("Changing", len(ids) - len(left))
                count += changed
                singly += left
            else:
                singly += ids
    # These come last, since a heartbeat has to wait for the change that has ended its run.
    singly += [one for group in groups for one in group if one in running]
    for ids in batched(singly, cards.BATCH):
        count += verb(change, read(ids))
        advance("Changing", len(ids))
    return count


def delete(change: Change, chosen: QuerySet[Card], lock: LateLock | None = None, *, with_board: bool = False) -> int:
    count = 0
    for groups, advance in _idle_first(change, chosen, _ALL_ALIKE, lock, "UPDATE"):
        for ids in groups:
            cards.delete_by_id(change, ids, partial(advance, "Deleting"), with_board=with_board)
            count += len(ids)
    return count


def _idle_first(
    change: Change, chosen: QuerySet[Card], state: str, lock: LateLock | None, row_lock: str
) -> Iterator[tuple[Groups, Advance]]:
    """The cards that match now and still do at their turn, with a function that counts them as done."""
    done = 0

    def advance(step: str, count: int) -> None:
        nonlocal done
        done += count
        change.progress(step, done, total)

    if lock:
        rest = set(chain(*_groups(chosen, _ALL_ALIKE)))
        groups = _groups(chosen.filter(idle_cards.on(change, lock.board_ids)), state, f"FOR {row_lock} OF boards_card")
        rest.difference_update(*groups)
    else:
        rest, groups = set(), _groups(chosen, state)
    total = len(rest) + sum(map(len, groups))
    change.look_up_by_index()
    yield groups, advance
    if lock:
        lock.take()
        yield _groups(chosen.filter(among(rest)), state), advance


def among(card_ids: Iterable[str]) -> Q:
    """As `id__in`, for any number of cards. PostgreSQL hashes a constant array, where a join could pair every two."""
    ids = Func(Value(" ".join(card_ids)), Value(" "), function="string_to_array", output_field=TextField())
    return Q(Func("id", ids, template="%(expressions)s)", arg_joiner=" = ANY(", output_field=BooleanField()))


def _groups(chosen: QuerySet[Card], state: str, row_lock: str = "") -> Groups:
    """The group with the oldest card comes first. Sorted ids are written to one page of an index after another."""
    try:
        listing, params = chosen.order_by().values("id", "created_at", state=RawSQL(state, ())).query.sql_with_params()
    except EmptyResultSet:
        return []
    with connection.cursor() as cursor:
        cursor.execute(_GROUPS.format(listing, row_lock), params)
        return [sorted(ids.split()) for (ids,) in cursor.fetchall()]


def read(card_ids: Iterable[str], *, whole: bool = False) -> list[Card]:
    """The cards, oldest first, in a fraction of the ORM's time. Only `whole` ones have their long fields."""
    found = []
    for row in sql.dicts(_READ.format(sql.quoted(_STORED if whole else _LIGHT)), ids=" ".join(card_ids)):
        if row.get("source"):
            row["source"] = orjson.loads(row["source"])
        found.append(card := Card.__new__(Card))
        card.__dict__, card._state = row, ModelState()
        card._state.adding, card._state.db = False, "default"
    return found


def _apply_alike(change: Change, ids: list[str], verb: Verb) -> tuple[int, list[str]]:
    """Returns how many cards of the group changed, and those that the verb has still to be given."""
    first, *rest = ids
    [before] = sql.dicts(_ROW, id=first)
    if not verb(change, read([first])):
        return 0, []
    [after] = sql.dicts(_ROW, id=first)
    changed = {name for name in _COMPARED if before[name] != after[name]}
    if not changed <= _COPIED:
        return 1, rest
    lost = [label for label in before["folded_labels"] if label not in after["folded_labels"]]
    gained = {name: after[name][len(before[name]) - len(lost) :] for name in ("labels", "folded_labels")}
    params = {"first": first, "ids": " ".join(rest), "lost": lost, **gained}
    relabelled = before["labels"] != after["labels"]
    change.record_alike(rest, sql.row(_LABEL_CHANGES, **params).by_id if relabelled else "{}")
    columns = sql.quoted((*sorted(changed), "updated_at"))
    sql.execute(_COPY.format(columns=columns, labels=_SET_LABELS if relabelled else ""), **params)
    return len(ids), []
