"""The audited transaction in which every state change happens."""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, TypeVar, cast

from django.db import OperationalError, connection, transaction
from django.dispatch import Signal
from django.utils import timezone
from psycopg.errors import LockNotAvailable

from core import sql

DISPATCHER = "dispatcher"

#: Sent with `change` just before a short one that frees work commits. Receivers may add to it.
freeing_work = Signal()
#: Sent with `change` once it is durable.
committed = Signal()

#: False in threads that serve many owners: they get OwnerBusy, rather than queue behind one owner's long job.
may_wait: ContextVar[bool] = ContextVar("may_wait", default=True)

# Lock 1 serialises an owner's changes, so no two can race or deadlock. Lock 2 shows short changes that a long one
# holds or wants it. Lock 3 keeps long changes apart, and lock 4 shows short ones that one is under way. Each board
# that it has locked has a lock 5.
# The planner settings pin prepared statements to index look-ups: a plan made while a table was small would
# otherwise scan it, and go on doing so as it grows.
_BEGIN_SHORT = """
SELECT CASE WHEN NOT (pg_try_advisory_xact_lock_shared(2, %(owner)s::int) OR %(wait)s) THEN 'busy'
            WHEN pg_advisory_xact_lock(1, %(owner)s::int) IS NULL THEN 'busy'
            WHEN pg_try_advisory_xact_lock_shared(4, %(owner)s::int) THEN 'free' ELSE 'in a job' END AS owner,
       set_config('plan_cache_mode', 'force_generic_plan', true) AS a, set_config('jit', 'off', true) AS b,
       set_config('enable_seqscan', 'off', true) AS c, set_config('enable_bitmapscan', 'off', true) AS d,
       set_config('enable_hashjoin', 'off', true) AS e, set_config('enable_mergejoin', 'off', true) AS f,
       set_config('idle_in_transaction_session_timeout', %(silence)s, true) AS g
"""
_BEGIN_LONG = """
SELECT CASE WHEN NOT (pg_try_advisory_xact_lock(3, %(owner)s::int) OR %(wait)s) THEN 'busy'
            WHEN pg_advisory_xact_lock(3, %(owner)s::int) IS NULL THEN 'busy'
            WHEN pg_advisory_xact_lock(4, %(owner)s::int) IS NOT NULL THEN 'free' END AS owner,
       set_config('plan_cache_mode', 'force_custom_plan', true) AS a, set_config('jit', 'off', true) AS b,
       set_config('idle_in_transaction_session_timeout', %(silence)s, true) AS c
"""
_LOCK_LONG = """
SELECT CASE WHEN pg_advisory_xact_lock(2, %(owner)s::int) IS NOT NULL
            THEN pg_advisory_xact_lock(1, %(owner)s::int) IS NOT NULL END AS locked
"""
_LOCK_BOARDS = "SELECT count(pg_advisory_xact_lock(5, id)) FROM unnest(%(boards)s::int[]) id"
#: SQL for the ids of all owners' locked boards.
LOCKED_BOARDS = """ARRAY(
    SELECT objid::bigint FROM pg_locks WHERE locktype = 'advisory' AND classid = 5 AND objsubid = 2
    AND database = (SELECT oid FROM pg_database WHERE datname = current_database()))"""
_BUSY_BOARDS = f"SELECT id, slug FROM boards_board WHERE owner_id = %(owner)s::int AND id = ANY({LOCKED_BOARDS})"
# A short change that waited for a row which the long one has written would keep the owner's lock from all others.
_IMPATIENT = "SELECT set_config('lock_timeout', '20ms', true)"
# PostgreSQL has room for only some thousands of locks.
_MOST_BOARDS = 200
# PostgreSQL undoes a change that sends nothing for this long. A frozen process would otherwise keep the lock for good.
_SHORT_SILENCE, _LONG_SILENCE = "30s", "10min"
_BY_INDEX = "SET LOCAL plan_cache_mode = force_generic_plan; SET LOCAL enable_seqscan = off"
_BY_COST = "SET LOCAL plan_cache_mode = force_custom_plan; SET LOCAL enable_seqscan = on"
# Foreign keys are checked a row at a time, and each check would otherwise be planned anew.
_CHECK_FOREIGN_KEYS = f"{_BY_INDEX}; SET CONSTRAINTS ALL IMMEDIATE; SET CONSTRAINTS ALL DEFERRED"
# A microsecond apart, so that sorting a change's entries by time keeps their order.
_RECORD = """
INSERT INTO audit_entry (owner_id, at, actor, action, board, card, changes)
SELECT %(owner)s::int, %(now)s::timestamptz + (%(earlier)s::int + n - 1) * interval '1 microsecond',
       e->>0, e->>1, e->>2, e->>3, e->4
FROM jsonb_array_elements(%(entries)s::jsonb) WITH ORDINALITY AS entries(e, n)
"""
_REPEAT = """
INSERT INTO audit_entry (owner_id, at, actor, action, board, card, changes)
SELECT %(owner)s::int, %(now)s::timestamptz + (%(earlier)s::int + n - 1) * interval '1 microsecond',
       %(actor)s, %(action)s, %(board)s, card,
       coalesce(%(changes)s::jsonb || (%(own)s::jsonb -> card), %(changes)s::jsonb)
FROM unnest(string_to_array(%(cards)s, ' ')) WITH ORDINALITY AS cards(card, n)
"""
_ENTRIES_PER_WRITE = 5000

#: Told the step that is under way, how much of it is done, and its size if that is known.
Progress = Callable[[str, int, int | None], None]
Verb = TypeVar("Verb", bound=Callable[..., Any])
Step = TypeVar("Step", bound=Callable[[], None])


class OwnerBusy(Exception):
    """A long job, such as an import, has locked this owner or board. Nothing was changed; try again shortly."""


@dataclass
class Change:
    owner_id: int
    actor: str
    now: datetime
    #: Whether a pass should follow.
    frees_work: bool = False
    #: The agents to wake, each with the cards it has just been offered.
    offered: dict[int, list[str]] = field(default_factory=dict)
    #: Whether one of those agents has a webhook.
    calls_webhooks: bool = False
    #: Whether something now needs a person, who should hear of it before the next poll.
    needs_a_person: bool = False
    #: Keys of waits (see core.wakes) that should look again.
    wake_keys: set[str] = field(default_factory=set)
    #: How many entries of each action have been written.
    actions: Counter[str] = field(default_factory=Counter)
    #: Whether it holds the owner's lock. A short change always does.
    locks_owner: bool = True
    #: The boards that it has locked instead.
    locked_boards: set[int] = field(default_factory=set)
    #: Whether a long change is under way beside this one. To wait for a row that it has written raises OwnerBusy.
    beside_job: bool = False
    #: The slugs, by id, of the boards that a long job has locked. To write to one raises OwnerBusy.
    busy_boards: dict[int, str] = field(default_factory=dict)
    progress: Progress = lambda *_: None
    _entries: list[tuple[Any, ...]] = field(default_factory=list)
    _written: int = 0
    _planning: str = _BY_COST
    _steps: dict[Hashable, Callable[[], None]] = field(default_factory=dict)
    _once_locked: list[Callable[[], object]] = field(default_factory=list)

    def lock(self) -> None:
        """Takes the owner's lock, unless the change holds it."""
        if self.locks_owner:
            return
        self._flush()
        sql.execute(_LOCK_LONG, owner=self.owner_id)
        self.locks_owner, self.now = True, timezone.now()
        for step in self._once_locked:
            step()

    def when_locked(self, step: Callable[[], object]) -> None:
        """Runs `step` as soon as the change holds the owner's lock, which may be now."""
        if self.locks_owner:
            step()
        else:
            self._once_locked.append(step)

    def lock_boards(self, board_ids: Collection[int]) -> None:
        """Keeps other changes and passes off these boards only. Verbs use `boards.lifecycle.locking`."""
        if self.locks_owner or len(self.locked_boards) + len(board_ids) > _MOST_BOARDS:
            self.lock()
            return
        self._flush()
        sql.execute(_LOCK_BOARDS, boards=list(board_ids))
        # The owner's lock is held for a moment, so every short change has either ended or will see these locks.
        with transaction.atomic():
            sql.execute(_LOCK_LONG, owner=self.owner_id)
            transaction.set_rollback(True)
        self.locked_boards, self.now = {*self.locked_boards, *board_ids}, timezone.now()

    def look_up_by_index(self) -> None:
        """From here on. Shown a batch's ids, PostgreSQL would read the whole table for each batch."""
        self._planning = _BY_INDEX
        connection.cursor().execute(_BY_INDEX)

    def record(self, action: str, changes: Any = None, *, board: str = "", card: str = "", actor: str = "") -> None:
        if self.busy_boards and board in self.busy_boards.values():
            raise OwnerBusy
        if len(self._entries) >= _ENTRIES_PER_WRITE:
            self._write_entries()
        self._entries.append((actor or self.actor, action, board, card, changes or {}))

    def record_alike(self, card_ids: list[str], own: str = "{}") -> None:
        """Records for each of these cards what was just recorded for another.

        `own` is a JSON object that gives, by id, the changes in which a card differs.
        """
        actor, action, board, _, changes = self._entries[-1]
        self._write_entries()
        entry = {"actor": actor, "action": action, "board": board, "changes": sql.as_json(changes), "own": own}
        self._written += sql.execute(
            _REPEAT, owner=self.owner_id, now=self.now, earlier=self._written, cards=" ".join(card_ids), **entry
        )
        self.actions[action] += len(card_ids)

    def before_commit(self, key: Hashable, step: Step) -> Step:
        """Runs `step` once, after the last verb. Returns the step that was first given for this key."""
        return cast(Step, self._steps.setdefault(key, step))

    def settle(self) -> None:
        while self._steps:
            self._steps.pop(next(iter(self._steps)))()

    def _flush(self) -> None:
        """Does before a lock is taken what would otherwise be done at the commit."""
        self._write_entries()
        connection.cursor().execute(f"{_CHECK_FOREIGN_KEYS}; {self._planning}")

    def _write_entries(self) -> None:
        if self._entries:
            entries = sql.as_json(self._entries)
            self._written += sql.execute(
                _RECORD, owner=self.owner_id, now=self.now, earlier=self._written, entries=entries
            )
            self.actions.update(entry[1] for entry in self._entries)
            self._entries.clear()


@contextmanager
def change(owner_id: int, actor: str, *, long: bool = False) -> Iterator[Change]:
    """Locks the owner, and commits the block's writes together with their audit entries.

    Read what you mean to change inside the block. `is_long` says whether a verb needs `long`; a long change must not
    start inside a short one's transaction. Until it calls `Change.lock` it keeps out only other long ones, so it may
    write nothing before then but rows of its own, and those of boards that it has locked.
    """
    with _giving_way(), transaction.atomic():
        begin, silence = (_BEGIN_LONG, _LONG_SILENCE) if long else (_BEGIN_SHORT, _SHORT_SILENCE)
        state = sql.row(begin, owner=owner_id, wait=may_wait.get(), silence=silence).owner
        if state == "busy":
            raise OwnerBusy
        # Passes give way to a long job, so one has to follow it.
        current = Change(owner_id, actor, timezone.now(), frees_work=long, locks_owner=not long)
        if state == "in a job":
            current.beside_job, current.busy_boards = True, dict(sql.rows(_BUSY_BOARDS, owner=owner_id))
            sql.execute(_IMPATIENT)
        yield current
        if long and transaction.get_rollback():
            return
        if long:
            current.settle()
            current.lock()
        if current.frees_work and not long:
            freeing_work.send(Change, change=current)
        current.settle()
        current._write_entries()
        if long:
            connection.cursor().execute(f"{_CHECK_FOREIGN_KEYS}; {_BY_COST}")
        transaction.on_commit(lambda: committed.send(Change, change=current), robust=True)


@contextmanager
def _giving_way() -> Iterator[None]:
    try:
        yield
    except OperationalError as error:
        if isinstance(error.__cause__, LockNotAvailable):
            raise OwnerBusy from error
        raise


def long_change_if(test: Callable[[Mapping[str, Any]], object]) -> Callable[[Verb], Verb]:
    """Marks a verb whose work grows with the owner's data, when `test` holds for the fields that it is to set.

    Such a verb locks what it changes: its boards, or the owner.
    """

    def mark(verb: Verb) -> Verb:
        vars(verb)["is_long"] = test
        return verb

    return mark


def long_change(verb: Verb) -> Verb:
    return long_change_if(lambda _: True)(verb)


def is_long(verb: Callable[..., Any] | None, wanted: Mapping[str, Any] | None = None) -> bool:
    """Whether the verb needs a long change. The verb knows; its callers should not guess."""
    test = getattr(verb, "is_long", None)
    return bool(test and test(wanted or {}))


def apply_fields(instance: Any, fields: dict[str, Any]) -> dict[str, list[Any]]:
    """Sets attributes, and returns `{name: [old, new]}` for those that differ: the audit log's form of an edit."""
    changes = {name: [old, new] for name, new in fields.items() if (old := getattr(instance, name)) != new}
    for name in changes:
        setattr(instance, name, fields[name])
    return changes
