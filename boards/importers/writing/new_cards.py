"""Adds an import's new cards. It writes no row that others can see, so it needs no lock."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager

from boards import fields, terms
from boards.importers.records import BadPlan, Record
from boards.lifecycle import cards, dependencies, rows
from boards.models import Board, Card
from core.batches import batched
from core.change import Change
from core.errors import Invalid
from core.ids import new_ids

BATCH = 5000  # a larger import is audited by the batch, not by the card
# Cards are made this many at a time, while PostgreSQL stores the ones before.
_AT_ONCE = 100


class NewCards:
    def __init__(
        self,
        change: Change,
        board: Board,
        records: list[Record],
        values: Iterable[cards.Fields],
        advance: Callable[[int], None],
    ) -> None:
        """`values` has the fields of each record's card."""
        self._change, self._board, self._records, self._values, self._advance = change, board, records, values, advance
        self.ids = new_ids("tsk", len(records))
        unsaved = {record.key.lower(): (one, record.status) for record, one in zip(records, self.ids, strict=True)}
        self.keys = unsaved.keys()
        labels = {label for record in records for label in record.labels}
        refs = set(filter(None, map(terms.ref_of, map(str.lower, labels))))
        self._targets = dependencies.find_targets(board, refs, unsaved)
        self._links: list[dependencies.Link] = []

    def __iter__(self) -> Iterator[Card]:
        """Makes and checks the cards, once."""
        age = 0
        for values in batched(self._values, _AT_ONCE):
            batch = rows.unsaved(values)
            with naming_the_line(self._records[age : age + _AT_ONCE], batch):
                for card in batch:
                    cards.prepare(self._change, self._board, card, self.ids[age], age)
                    self._links += dependencies.links_of(card, self._targets)
                    age += 1
            yield from batch
            if age % BATCH == 0 or age == len(self.ids):
                self._advance(age % BATCH or BATCH)

    def store(self) -> None:
        if len(self.ids) > BATCH:
            rows.insert(self)
            for ids in batched(self.ids, BATCH):
                self._change.record("cards.created", {"cards": ids}, board=self._board.slug)
        else:
            rows.insert(made := list(self))
            for card in made:
                cards.record_creation(self._change, self._board, card)
        dependencies.store(self._links)

    def are_awaited(self) -> bool:
        """Whether a stored card has a ref that may name one of them."""
        return bool(self.keys & dependencies.unknown_refs(self._board) or dependencies.boards_naming(self._board))


@contextmanager
def naming_the_line(records: Sequence[Record], stored: Sequence[Card]) -> Iterator[None]:
    try:
        yield
    except Invalid:
        for record, card in zip(records, stored, strict=True):
            try:
                fields.check(card)
            except Invalid as fault:
                raise BadPlan(f"{record.where}: {fault.detail}") from None
        raise
