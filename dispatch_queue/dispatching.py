"""Passes that stand alone, as workers and commands run them."""

import time

from boards.lifecycle.runs import Offer
from core import sql
from core.change import DISPATCHER, Change, change
from dispatch_queue import deadlines, passes
from dispatch_queue.models import Config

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


def preview(owner_id: int) -> list[Offer]:
    """What a pass would do now, whether or not dispatch is on."""
    with change(owner_id, DISPATCHER) as current:
        return passes.plan(Config.of(owner_id), current.now).offers


def as_assignments(offers: list[Offer]) -> dict[str, list[dict[str, str]]]:
    return {"assignments": [{"card": o.card_id, "agent": o.agent_name, "board": o.board, "why": o.why} for o in offers]}
