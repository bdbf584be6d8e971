"""Passes as workers, commands and other changes run them."""

import time
from typing import Any

from django.dispatch import receiver

from boards.lifecycle.runs import Offer
from core import sql
from core.change import DISPATCHER, Change, change, freeing_work
from dispatch_queue import deadlines
from dispatch_queue.models import Config
from dispatch_queue.scheduler import passes, planning

_ANYONE_WAITING = "SELECT id FROM agents_wait WHERE owner_id = %(owner)s::int AND until > %(now)s LIMIT 1"
_NOTE_PASS = """
UPDATE dispatch_queue_config SET last_pass_at = %(now)s, last_pass_seconds = %(seconds)s,
    last_pass_assigned = %(assigned)s::int, polled_at = CASE WHEN %(polled)s THEN %(now)s ELSE polled_at END
WHERE owner_id = %(owner)s::int
"""


def dispatch(owner_id: int, *, sweep: bool = False) -> list[Offer]:
    """One pass. A sweep first acts on deadlines, and counts as the poll."""
    with change(owner_id, DISPATCHER) as current:
        return pass_within(current, Config.of(owner_id), sweep=sweep)


def pass_within(current: Change, config: Config, *, sweep: bool = False) -> list[Offer]:
    started = time.perf_counter()
    if sweep:
        deadlines.act(current, config)
    offers = [offer for offer, _ in passes.run(current, config)]
    if config.enabled:
        seconds = time.perf_counter() - started
        sql.execute(
            _NOTE_PASS, owner=config.owner_id, now=current.now, seconds=seconds, assigned=len(offers), polled=sweep
        )
    return offers


@receiver(freeing_work)
def pass_at_once(change: Change, **_: Any) -> None:
    """With an agent waiting, the pass joins the change: that saves it a trip through Redis and a commit."""
    if sql.row(_ANYONE_WAITING, owner=change.owner_id, now=change.now):
        passes.run(change, Config.of(change.owner_id))


def preview(owner_id: int) -> list[Offer]:
    """What a pass would do now, whether or not dispatch is on."""
    with change(owner_id, DISPATCHER) as current:
        return planning.plan(Config.of(owner_id), current.now).offers


def as_assignments(offers: list[Offer]) -> dict[str, list[dict[str, str]]]:
    return {"assignments": [{"card": o.card_id, "agent": o.agent_name, "board": o.board, "why": o.why} for o in offers]}
