"""The audited transaction in which every state change happens."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, TypeVar, cast

from django.db import transaction
from django.dispatch import Signal
from django.utils import timezone

from core import sql

DISPATCHER = "dispatcher"

#: Sent with `change` just before a short one that frees work commits. Receivers may add to it.
freeing_work = Signal()
#: Sent with `change` once it is durable.
committed = Signal()

#: False in threads that serve many owners: they get OwnerBusy, rather than queue behind one owner's long job.
may_wait: ContextVar[bool] = ContextVar("may_wait", default=True)

# Lock 1 serialises an owner's changes, so no two can race or deadlock. Lock 2 shows short changes that a long one
# holds or wants it, and lock 3 shows the same to other long ones.
# The planner settings pin prepared statements to index look-ups: a plan made while a table was small would
# otherwise scan it, and go on doing so as it grows.
_BEGIN_SHORT = """
SELECT CASE WHEN pg_try_advisory_xact_lock_shared(2, %(owner)s::int) OR %(wait)s
            THEN pg_advisory_xact_lock(1, %(owner)s::int) IS NOT NULL ELSE false END AS locked,
       set_config('plan_cache_mode', 'force_generic_plan', true) AS a, set_config('jit', 'off', true) AS b,
       set_config('enable_seqscan', 'off', true) AS c, set_config('enable_bitmapscan', 'off', true) AS d,
       set_config('enable_hashjoin', 'off', true) AS e, set_config('enable_mergejoin', 'off', true) AS f,
       set_config('idle_in_transaction_session_timeout', %(silence)s, true) AS g
"""
_BEGIN_LONG = """
SELECT CASE WHEN pg_try_advisory_xact_lock(3, %(owner)s::int) OR %(wait)s
            THEN pg_advisory_xact_lock(3, %(owner)s::int) IS NOT NULL ELSE false END AS locked,
       set_config('plan_cache_mode', 'force_custom_plan', true) AS a, set_config('jit', 'off', true) AS b,
       set_config('idle_in_transaction_session_timeout', %(silence)s, true) AS c
"""
_LOCK_LONG = """
SELECT CASE WHEN pg_advisory_xact_lock(2, %(owner)s::int) IS NOT NULL
            THEN pg_advisory_xact_lock(1, %(owner)s::int) IS NOT NULL END AS locked
"""
# PostgreSQL undoes a change that sends nothing for this long. A frozen process would otherwise keep the lock for good.
_SHORT_SILENCE, _LONG_SILENCE = "30s", "10min"
# Foreign keys are checked at commit, a row at a time, and each check would otherwise be planned anew.
_END_LONG = """
SELECT set_config('plan_cache_mode', 'force_generic_plan', true) AS a, set_config('enable_seqscan', 'off', true) AS b
"""
# A microsecond apart, so that sorting a change's entries by time keeps their order.
_RECORD = """
INSERT INTO audit_entry (owner_id, at, actor, action, board, card, changes)
SELECT %(owner)s::int, %(now)s::timestamptz + (%(earlier)s::int + n - 1) * interval '1 microsecond',
       e->>0, e->>1, e->>2, e->>3, e->4
FROM jsonb_array_elements(%(entries)s::jsonb) WITH ORDINALITY AS entries(e, n)
"""
_ENTRIES_PER_WRITE = 5000

Verb = TypeVar("Verb", bound=Callable[..., Any])
Step = TypeVar("Step", bound=Callable[[], None])


class OwnerBusy(Exception):
    """A long job, such as an import, holds this owner's lock. Nothing was changed; try again shortly."""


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
    _entries: list[tuple[Any, ...]] = field(default_factory=list)
    _written: int = 0
    _steps: dict[Hashable, Callable[[], None]] = field(default_factory=dict)

    def lock(self) -> None:
        """Takes the owner's lock, for a change that began with `lock_later`. It is harmless to repeat."""
        sql.execute(_LOCK_LONG, owner=self.owner_id)

    def record(self, action: str, changes: Any = None, *, board: str = "", card: str = "", actor: str = "") -> None:
        self._entries.append((actor or self.actor, action, board, card, changes or {}))
        if len(self._entries) >= _ENTRIES_PER_WRITE:
            self._write_entries()

    def before_commit(self, key: Hashable, step: Step) -> Step:
        """Runs `step` once, after the last verb. Returns the step that was first given for this key."""
        return cast(Step, self._steps.setdefault(key, step))

    def settle(self) -> None:
        while self._steps:
            self._steps.pop(next(iter(self._steps)))()

    def _write_entries(self) -> None:
        if self._entries:
            entries = sql.as_json(self._entries)
            self._written += sql.execute(
                _RECORD, owner=self.owner_id, now=self.now, earlier=self._written, entries=entries
            )
            self.actions.update(entry[1] for entry in self._entries)
            self._entries.clear()


@contextmanager
def change(owner_id: int, actor: str, *, long: bool = False, lock_later: bool = False) -> Iterator[Change]:
    """Locks the owner, and commits the block's writes together with their audit entries.

    Read what you mean to change inside the block. `is_long` says whether a verb needs `long`;
    a long change must not start inside a short one's transaction. With `lock_later`, a long change keeps out only
    other long ones until it calls `Change.lock`, so it may write nothing before then but rows of its own.
    """
    with transaction.atomic():
        begin, silence = (_BEGIN_LONG, _LONG_SILENCE) if long else (_BEGIN_SHORT, _SHORT_SILENCE)
        if not sql.row(begin, owner=owner_id, wait=may_wait.get(), silence=silence).locked:
            raise OwnerBusy
        # Passes give way to a long job, so one has to follow it.
        current = Change(owner_id, actor, timezone.now(), frees_work=long)
        if long and not lock_later:
            current.lock()
            current.now = timezone.now()
        yield current
        if lock_later and not transaction.get_rollback():
            current.lock()
        if current.frees_work and not long:
            freeing_work.send(Change, change=current)
        current.settle()
        current._write_entries()
        if long and not transaction.get_rollback():
            sql.execute(_END_LONG)
        transaction.on_commit(lambda: committed.send(Change, change=current), robust=True)


def long_change_if(test: Callable[[Mapping[str, Any]], object]) -> Callable[[Verb], Verb]:
    """Marks a verb whose work grows with the owner's data, when `test` holds for the fields that it is to set."""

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
