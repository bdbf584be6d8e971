"""Applies a verb to very many cards.

No rule is stated here. Cards that differ only in their names and places fare alike, so the verb runs on one of each
such group, and what it did to that card's row and to the audit log is copied to the rest in SQL.
"""

from collections.abc import Callable, Iterable

import orjson
from django.contrib.postgres.aggregates import StringAgg
from django.db.models import Min, QuerySet
from django.db.models.base import ModelState
from django.db.models.expressions import RawSQL

from boards.lifecycle import cards
from boards.lifecycle.dependencies import IDS
from boards.models import Card
from core import sql
from core.batches import batched
from core.change import Change

Verb = Callable[[Change, Iterable[Card]], int]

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
_ROW = f"SELECT labels, folded_labels, {sql.quoted(_COMPARED)} FROM boards_card WHERE id = %(id)s"
# Where an update names none of an index's columns, PostgreSQL searches each full page for versions that it can drop.
# This change's own cannot go yet, and the search takes a tenth of the time. So the owner and the board are named too.
_COPY = f"""
UPDATE boards_card SET owner_id = owner_id, board_id = board_id,
    ({{columns}}) = (SELECT {{columns}} FROM boards_card WHERE id = %(first)s) {{labels}}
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
# Shown a batch's ids, PostgreSQL would read the whole table for each batch.
_BY_INDEX = """
SELECT set_config('plan_cache_mode', 'force_generic_plan', true) AS a, set_config('enable_seqscan', 'off', true) AS b
"""


def apply(change: Change, chosen: QuerySet[Card], verb: Verb, *, in_groups: bool = True, relabels: bool = False) -> int:
    """Returns how many cards changed. A verb that reads or sets any of `OWN_FIELDS` cannot work `in_groups`.

    The exception is one that `relabels`: it may remove some labels and append others, if none is a `blocked-on:`.
    """
    if in_groups:
        groups = _groups(chosen, _STATE_AND_LABELS if relabels else _STATE)
    else:
        groups = [list(chosen.order_by("created_at").values_list("id", flat=True))]
    running, singly = cards.running(change), list[str]()
    count, done, total = 0, 0, sum(map(len, groups))
    sql.execute(_BY_INDEX)
    for group in groups:
        for ids in batched((one for one in group if one not in running), _BATCH):
            if in_groups and len(ids) >= _SMALLEST_GROUP:
                change.progress("Changing", done, total)
                changed, left = _apply_alike(change, ids, verb)
                count, done = count + changed, done + len(ids) - len(left)
                singly += left
            else:
                singly += ids
    # These come last, since a heartbeat has to wait for the change that has ended its run.
    singly += [one for group in groups for one in group if one in running]
    for ids in batched(singly, cards.BATCH):
        change.progress("Changing", done, total)
        count, done = count + verb(change, read(ids)), done + len(ids)
    return count


def delete(change: Change, chosen: QuerySet[Card], *, with_board: bool = False) -> int:
    card_ids = sorted(chosen.values_list("id", flat=True))
    sql.execute(_BY_INDEX)
    cards.delete_by_id(change, card_ids, with_board=with_board)
    return len(card_ids)


def _groups(chosen: QuerySet[Card], state: str) -> list[list[str]]:
    """The group with the oldest card comes first. Sorted ids are written to one page of an index after another."""
    groups = chosen.values(state=RawSQL(state, ())).annotate(ids=StringAgg("id", " "), age=Min("created_at"))
    return [sorted(ids.split()) for ids in groups.order_by("age").values_list("ids", flat=True)]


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
