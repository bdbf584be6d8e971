"""Stores a plan's records on a board, through the lifecycle."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

from django.db.models import F

from agents.models import Agent
from boards import fields
from boards.importers.merging import placing
from boards.importers.merging.comparing import Comparison
from boards.importers.merging.matching import kind_of
from boards.importers.merging.snapshot import Snapshot, digest
from boards.importers.merging.three_way import hold_reason, merge, snapshot_of
from boards.importers.reading.graphs import Graph
from boards.importers.reading.ordering import topological
from boards.importers.records import BadPlan, Plan, Record, quoted
from boards.lifecycle import cards, rows
from boards.models import Board, Card
from core.batches import batched
from core.change import Change
from core.errors import Invalid

BATCH = 5000  # a larger import is audited by the batch, not by the card
PLACES = ("position", "wave")


@dataclass
class Writer:
    change: Change
    board: Board
    plan: Plan
    waits: Graph
    name: str
    order: str
    found: Comparison
    advance: Callable[[int], None]

    def __post_init__(self) -> None:
        self._kind, self.matches = kind_of(self.plan), self.found.matches
        self._digest = cache(digest)  # Many cards share each text of a plan.
        agents = Agent.objects.filter(owner_id=self.change.owner_id).values_list("name", "id")
        self._agents = {name.lower(): agent_id for name, agent_id in agents}
        used = {"priority": (), "sequential": PLACES[:1]}.get(self.order, PLACES)
        self.placings = {
            column: placing.place(self.board, self.plan, self.matches, column)
            if column in used or self.plan.laid_out
            else placing.append(self.board, self.matches, column)
            for column in PLACES
        }
        #: By card id, each record of which the file says something new, with what it now says.
        self._news: dict[str, tuple[int, Snapshot]] = {}
        for at, match in enumerate(self.matches):
            if match and ((snapshot := self._snapshot(at, match.snapshot)) != match.snapshot or self._moves(match.id)):
                self._news[match.id] = at, snapshot
        self._new = [at for at, match in enumerate(self.matches) if not match and at not in self.found.deleted]

    @property
    def touches_other_cards(self) -> bool:
        """Whether it changes a card that is already there, or makes a new card wait for one."""
        waits_for_old = any(self.matches[target] for at in self._new for target in self.waits[at])
        return bool(self._news) or waits_for_old or any(fit.moves for fit in self.placings.values())

    @property
    def writes(self) -> bool:
        return bool(self._news or self._new)

    def write(self) -> list[str]:
        """Returns what became of each record: created, updated or unchanged, or "" if its card stays deleted."""
        outcomes = ["unchanged" if match else "" for match in self.matches]
        self.advance(len(self.matches) - len(self._news) - len(self._new))
        self._make_room()
        for ids in batched(self._news, cards.BATCH):
            for at in self._update(ids):
                outcomes[at] = "updated"
            self.advance(len(ids))
        positions = [place or 0 for _, place in self.placings["position"].places]
        new = sorted(self._new, key=positions.__getitem__)
        for at in new:
            outcomes[at] = "created"
        ages = {at: age for age, at in enumerate(new)}
        if len(new) > BATCH:
            # A card stored ahead of what it waits for would have to be written twice.
            new = [at for at in topological(self.waits, positions) if at in ages]
        for batch in batched(new, BATCH):
            self._create(batch, [ages[at] for at in batch], audit_each=len(new) <= BATCH)
            self.advance(len(batch))
        return outcomes

    def _snapshot(self, at: int, before: Snapshot | None = None) -> Snapshot:
        record = self.plan.records[at]
        labels = record.labels
        if before and fields.CLAIMABLE.isdisjoint(map(str.lower, labels)):
            # Leaving out --claimable the second time does not stop a running plan.
            labels = labels + [label for label in before.labels if label.lower() in fields.CLAIMABLE]
        return Snapshot(
            self.name,
            digest(record.identity),
            record.title,
            digest(record.body),
            record.status,
            record.priority,
            labels,
            self._agent_of(record) if record.assignee or record.tags else None,
            record.hold,
            record.not_before.timestamp() if record.not_before else None,
            self.order,
            self.placings["position"].places[at],
            self.placings["wave"].places[at],
            [self._digest(text) for text in record.context],
            record.hold_reason,
        )

    def _agent_of(self, record: Record) -> int | None:
        for tag in (record.assignee, *record.tags):
            name = tag.lower().removeprefix("agent:").removeprefix("assignee:").strip().removeprefix("@")
            if name in self._agents:
                return self._agents[name]
        if record.assignee and record.assignee.lower() != "@any":
            message = f"{record.where}: there is no agent {quoted(record.assignee)}, so {record.key} is not pinned."
            self.plan.warnings.add("unknown agents", message)
        return None

    def _fields(self, at: int) -> cards.Fields:
        record, snapshot = self.plan.records[at], self._snapshot(at)
        return {
            "key": record.key,
            "title": record.title,
            "body": record.body,
            "status": record.status,
            "priority": record.priority,
            "labels": record.labels,
            "position": snapshot.position[1],
            "wave": snapshot.wave[1],
            "not_before": record.not_before,
            "assignee_id": snapshot.assignee_id,
            "hold": record.hold,
            "hold_reason": hold_reason(snapshot),
            "source": {self._kind: snapshot.stored()},
        }

    def _create(self, batch: list[int], ages: list[int], *, audit_each: bool) -> None:
        records, new = [self.plan.records[at] for at in batch], rows.unsaved(map(self._fields, batch))
        with _naming_the_line(records, new):
            cards.create_cards(self.change, self.board, new, audit_each=audit_each, ages=ages)
        if not audit_each:
            self.change.record("cards.created", {"cards": [card.id for card in new]}, board=self.board.slug)

    def _update(self, card_ids: list[str]) -> list[int]:
        """Returns the records whose cards changed."""
        edits, changed, records = [], [], []
        for card in Card.objects.filter(id__in=card_ids).order_by("position"):
            at, snapshot = self._news[card.id]
            records.append(self.plan.records[at])
            before = Snapshot(**card.source[self._kind]) if card.source and self._kind in card.source else None
            if before is None:
                before = self._first_base(card)
                snapshot = self._snapshot(at, before)
            snapshot = self._with_refs_by_id(card, snapshot)
            wanted = merge(card, self.plan.records[at], before, snapshot, self.plan.warnings) | self._moves(card.id)
            changed += [at] if wanted else []
            edits.append((card, wanted | {"source": (card.source or {}) | {self._kind: snapshot.stored()}}))
        with _naming_the_line(records, [card for card, _ in edits]):
            cards.edit_cards(self.change, edits)
        return changed

    def _first_base(self, card: Card) -> Snapshot:
        """An export began as the card itself. A plan that meets a card made elsewhere may only fill in its blanks."""
        if not self.plan.laid_out:
            return Snapshot()
        return Snapshot(**card.source["plan"]) if card.source and "plan" in card.source else snapshot_of(card)

    def _with_refs_by_id(self, card: Card, snapshot: Snapshot) -> Snapshot:
        """A file names by key what the card may already wait for by id."""
        if not any(ref.startswith("tsk-") for ref in fields.refs_of(card)):
            return snapshot
        keys = dict(card.dependencies.filter(ref=F("blocker")).values_list("blocker__folded_key", "ref"))
        ids = {fields.BLOCKED_ON + key: fields.BLOCKED_ON + ref for key, ref in keys.items()}
        return snapshot._replace(labels=[ids.get(label.lower(), label) for label in snapshot.labels])

    def _moves(self, card_id: str) -> dict[str, Any]:
        return {column: fit.moves[card_id] for column, fit in self.placings.items() if card_id in fit.moves}

    def _make_room(self) -> None:
        ids = {card_id for fit in self.placings.values() for card_id in fit.moves}
        ids.difference_update(match.id for match in self.matches if match)
        for batch in batched(ids, cards.BATCH):
            others = Card.objects.filter(id__in=batch).defer("body")
            cards.edit_cards(self.change, ((card, _shifted(card, self._moves(card.id))) for card in others))


def _shifted(card: Card, moves: dict[str, Any]) -> dict[str, Any]:
    """Another plan's card remembers the move, so that its own plan will not take it for a person's."""
    source = {}
    for kind, values in (card.source or {}).items():
        snapshot = Snapshot(**values)
        for column, new in moves.items():
            in_file, on_board = getattr(snapshot, column)
            if on_board == getattr(card, column):
                snapshot = snapshot._replace(**{column: [in_file, new]})  # type: ignore[arg-type]
        source[kind] = snapshot.stored()
    return moves | {"source": source or None}


@contextmanager
def _naming_the_line(records: Sequence[Record], stored: Sequence[Card]) -> Iterator[None]:
    try:
        yield
    except Invalid:
        for record, card in zip(records, stored, strict=True):
            try:
                fields.check(card)
            except Invalid as fault:
                raise BadPlan(f"{record.where}: {fault.detail}") from None
        raise
