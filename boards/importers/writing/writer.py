"""Stores a plan's records on a board, through the lifecycle."""

from collections.abc import Callable, Collection
from dataclasses import dataclass
from functools import cache
from operator import attrgetter
from typing import Any

from django.db.models import F

from agents.models import Agent
from boards import fields, terms
from boards.importers.merging import placing
from boards.importers.merging.comparing import Comparison
from boards.importers.merging.matching import kind_of
from boards.importers.merging.snapshot import Snapshot, digest
from boards.importers.merging.three_way import hold_reason, merge, snapshot_of
from boards.importers.records import Plan, Record, quoted
from boards.importers.writing.new_cards import NewCards, naming_the_line
from boards.lifecycle import bulk, cards
from boards.models import Board, Card
from core.batches import batched
from core.change import Change

PLACES = ("position", "wave")


@dataclass
class Writer:
    change: Change
    board: Board
    plan: Plan
    name: str
    order: str
    found: Comparison
    advance: Callable[[int], None]

    def __post_init__(self) -> None:
        self._kind, self.matches = kind_of(self.plan), self.found.matches
        self._digest = cache(digest)  # Many cards share each text of a plan.
        agents = Agent.objects.filter(owner_id=self.change.owner_id).values_list("name", "id")
        self._agents = {name.lower(): agent_id for name, agent_id in agents}
        self._last_position = placing.last(self.board, "position") or 0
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
        #: What becomes of each record: created, updated or unchanged, or "" if its card stays deleted.
        self.outcomes = ["unchanged" if match else "" for match in self.matches]
        for at in self._new:
            self.outcomes[at] = "created"

    @property
    def to_edit(self) -> set[str]:
        """The ids of the board's cards that the file changes or moves."""
        return set(self._news).union(*(fit.moves for fit in self.placings.values()))

    def new_cards(self) -> NewCards:
        positions = [place or 0 for _, place in self.placings["position"].places]
        new = sorted(self._new, key=positions.__getitem__)
        self.advance(len(self.matches) - len(self._news) - len(new))
        records = [self.plan.records[at] for at in new]
        return NewCards(self.change, self.board, records, map(self._fields, new), self.advance)

    def keep_behind(self, added: Collection[str]) -> None:
        """The cards that others have added meanwhile stay behind the plan's."""
        moves = self.placings["position"].moves
        if late := self.board.cards.filter(id__in=added, position__gt=self._last_position):
            last = max(place or 0 for place in (*moves.values(), *(on for _, on in self.placings["position"].places)))
            for card in late if last > self._last_position else ():
                moves.setdefault(card.id, card.position + last - self._last_position)

    def edit(self, card_ids: set[str]) -> None:
        self._make_room(card_ids)
        for ids in batched((one for one in self._news if one in card_ids), cards.BATCH):
            for at in self._update(ids):
                self.outcomes[at] = "updated"
            self.advance(len(ids))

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

    def _update(self, card_ids: list[str]) -> list[int]:
        """Returns the records whose cards changed."""
        edits, changed, records = [], [], []
        for card in sorted(bulk.read(card_ids, whole=True), key=attrgetter("position")):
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
        with naming_the_line(records, [card for card, _ in edits]):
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
        ids = {terms.BLOCKED_ON + key: terms.BLOCKED_ON + ref for key, ref in keys.items()}
        return snapshot._replace(labels=[ids.get(label.lower(), label) for label in snapshot.labels])

    def _moves(self, card_id: str) -> dict[str, Any]:
        return {column: fit.moves[card_id] for column, fit in self.placings.items() if card_id in fit.moves}

    def _make_room(self, card_ids: set[str]) -> None:
        ids = {card_id for fit in self.placings.values() for card_id in fit.moves} & card_ids
        ids.difference_update(match.id for match in self.matches if match)
        for batch in batched(ids, cards.BATCH):
            others = bulk.read(batch, whole=True)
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
