"""Gives every record a key of its own, and works out which records each one waits for."""

import re
from bisect import bisect_right
from dataclasses import dataclass
from functools import cached_property

from boards.importers.meanings import fold
from boards.importers.reading.graphs import cycle_in, knots, reverse
from boards.importers.reading.ordering import topological
from boards.importers.records import BadPlan, Plan, Record, slug
from boards.models import CLOSED
from boards.terms import ref_of
from core import limits


@dataclass
class Links:
    """Records are named by their index in the plan."""

    waits: list[list[int]]  # never has a cycle
    outside: dict[int, list[str]]  # what a record waits for that is not in the file
    stated: int  # how many of the links the file gave as dependencies, rather than as parent and child


class _Index:
    def __init__(self, plan: Plan) -> None:
        """A record without an id is named after its title, which stays true when lines are inserted above it."""
        self._first: dict[str, int] = {}
        self._repeats: dict[str, list[int]] = {}
        self._unpadded: dict[str, int] | None = None
        self._records = plan.records
        unnamed = {at for at, record in enumerate(plan.records) if not record.key}
        for at, record in enumerate(plan.records):
            record.key = record.key or slug(record.title) or "task"
            key = record.key.lower()
            if (first := self._first.setdefault(key, at)) != at:
                self._repeats.setdefault(key, [first]).append(at)
        for places in self._repeats.values():
            copy = 1
            for at in places[1:]:
                record, copy = plan.records[at], copy + 1
                while f"{record.key}~{copy}".lower() in self._first:
                    copy += 1
                if at not in unnamed:
                    plan.warnings.add(
                        "repeated ids",
                        f"{record.where}: {record.key} is also the id at {plan.records[places[0]].where}, "
                        f"so this task is imported as {record.key}~{copy}.",
                    )
                record.key += f"~{copy}"

    def find(self, ref: str, near: int) -> int | None:
        """A repeated id means its latest use above the record that names it."""
        key = ref.lower()
        if places := self._repeats.get(key):
            return places[max(bisect_right(places, near - 1) - 1, 0)]
        if key in self._first:
            return self._first[key]
        if self._unpadded is None:
            self._unpadded = {_unpad(known): at for known, at in self._first.items()}
        found = self._unpadded.get(_unpad(key))
        return self.titled(ref, near) if found is None else found

    def titled(self, title: str, near: int) -> int | None:
        """Asana and people name a task by its title. Of several, the nearest above is meant."""
        places = self._titles.get(fold(title), [])
        found = places[max(bisect_right(places, near - 1) - 1, 0)] if places else None
        return None if found == near else found

    @cached_property
    def _titles(self) -> dict[str, list[int]]:
        titles: dict[str, list[int]] = {}
        for at, record in enumerate(self._records):
            titles.setdefault(fold(record.title), []).append(at)
        return titles


def _unpad(key: str) -> str:
    """People write T10 for T010, and #4 for 4. A spreadsheet may write 4.0."""
    return re.sub(r"^#|(?<![\d.])0+(?=\d)", "", key.removesuffix(".0"))


def link(plan: Plan) -> Links:
    records = plan.records
    index = _Index(plan)
    waits, outside = _stated(plan, index)
    _refuse_cycles(plan, waits)
    stated = sum(map(len, waits))
    if any(record.parents or record.inside for record in records):
        _add_families(plan, waits, _parents(plan, index))
    return Links(waits, outside, stated)


def _stated(plan: Plan, index: _Index) -> tuple[list[list[int]], dict[int, list[str]]]:
    waits: list[list[int]] = [[] for _ in plan.records]
    outside: dict[int, list[str]] = {}
    for at, record in enumerate(plan.records):
        for ref in (*record.waits_for, *_take_dependency_labels(record)):
            if (target := index.find(ref, at)) is not None:
                waits[at].append(target)
            elif " " in ref and not plan.own_columns:
                record.named_waits = [*record.named_waits, ref]
            else:
                outside.setdefault(at, []).append(ref)
        for name in record.named_waits:
            whole = index.find(name, at)
            targets = [whole] if whole is not None else [index.find(part, at) for part in re.split(r"[\s,|]+", name)]
            if None not in targets:
                waits[at] += [target for target in targets if target is not None and target != at]
            else:
                plan.not_understood(record, "dependency", name)
        for ref in record.blocks:
            if (target := index.find(ref, at)) is not None:
                waits[target].append(at)
            else:
                message = f"{record.where}: {record.key} blocks {ref[:200]}, which is not in the file."
                plan.warnings.add("unknown refs", message)
    return [list(dict.fromkeys(targets)) if len(targets) > 1 else targets for targets in waits], outside


def _take_dependency_labels(record: Record) -> list[str]:
    refs = [ref for label in record.labels if (ref := ref_of(label)) is not None]
    if refs:
        record.labels = [label for label in record.labels if ref_of(label) is None]
    return list(filter(None, refs))


def _refuse_cycles(plan: Plan, waits: list[list[int]]) -> None:
    """A cycle through finished work stops nothing, so it is cut there. Any other is an error in the file."""
    records = plan.records
    tangled = knots(waits)
    for knot in tangled:
        for at in sorted(knot):
            cut = {target for target in waits[at] if target in knot and records[target].status in CLOSED}
            _drop(plan, waits, at, cut, "it is finished, and the link is part of a cycle")
    for knot in knots(waits) if tangled else []:
        cycle = [records[at] for at in cycle_in(waits, knot)]
        names = [record.key for record in cycle]
        shown = names if len(names) <= 12 else [*names[:10], "…", names[-1]]
        raise BadPlan(f"{cycle[0].where}: these tasks wait for each other in a cycle: {' → '.join(shown)}.")


def _drop(plan: Plan, waits: list[list[int]], at: int, targets: set[int], why: str) -> None:
    waits[at] = [target for target in waits[at] if target not in targets]
    record = plan.records[at]
    for other in (plan.records[target] for target in sorted(targets)):
        if record.status not in CLOSED or other.status not in CLOSED:
            plan.warnings.add("links left out", f"{record.where}: {record.key} does not wait for {other.key}: {why}.")


def _parents(plan: Plan, index: _Index) -> list[list[int]]:
    places = {id(record): at for at, record in enumerate(plan.records)}
    parents: list[list[int]] = []
    for at, record in enumerate(plan.records):
        found = [places[id(record.inside)]] if record.inside else []
        for ref in record.parents:
            if (parent := index.find(ref, at)) is None:
                message = f"{record.where}: the parent of {record.key}, {ref[:200]}, is not in the file."
                plan.warnings.add("unknown refs", message)
            elif parent != at and parent not in found:
                found.append(parent)
        parents.append(found)
    return parents


def _add_families(plan: Plan, waits: list[list[int]], parents: list[list[int]]) -> None:
    """A parent waits for its children, and they for what it waits for. Neither may contradict a stated link."""
    passed_down = [list(targets) for targets in waits]
    children = reverse(parents)
    _add_implied(plan, waits, children, "it is its child, but other links put the parent first")

    children = [sorted(set(own).intersection(waits[at])) if own else own for at, own in enumerate(children)]
    inherited: list[list[int]] = [[] for _ in waits]
    for parent in topological(reverse(children), range(len(waits))):
        own = set(children[parent])
        gifts = [target for target in dict.fromkeys(passed_down[parent] + inherited[parent]) if target not in own]
        for child in children[parent]:
            inherited[child] += gifts
            if len(inherited[child]) > limits.DEPENDENCIES:
                inherited[child] = list(dict.fromkeys(inherited[child]))
            if len(inherited[child]) > limits.DEPENDENCIES:
                record = plan.records[child]
                raise BadPlan(f"{record.where}: {record.key} has more than {limits.DEPENDENCIES:,} dependencies.")
    _add_implied(plan, waits, inherited, "its parent does, but other links put this task first")


def _add_implied(plan: Plan, waits: list[list[int]], implied: list[list[int]], why_not: str) -> None:
    added: dict[int, set[int]] = {}
    for at, targets in enumerate(implied):
        if targets and (new := set(targets).difference(waits[at], [at])):
            added[at] = new
            waits[at] += sorted(new)
    for knot in knots(waits):
        for at in sorted(knot):
            _drop(plan, waits, at, added.get(at, set()) & knot, why_not)
