"""A run's live output. It is written outside the owner's lock and is not audited, so it holds up nothing else."""

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.utils import timezone

from agents.tokens import Caller
from boards.lifecycle import runs
from boards.models import Card, LogLine, Run
from core import limits, sql, wakes
from core.errors import NotFound

KEEP = timedelta(days=14)

# The lock keeps two calls from giving their lines the same numbers.
_RUN = """
SELECT agent_id, card_id, claimed_at, outcome, pg_advisory_xact_lock(4, hashtext(id)) AS locked
FROM boards_run WHERE id = %(run)s AND agent_id = %(agent)s::bigint
"""
_APPEND = f"""
WITH start AS (
    SELECT coalesce(%(first)s::bigint - 1, max(n), 0) AS n FROM boards_logline WHERE run_id = %(run)s
), oldest AS (
    DELETE FROM boards_logline WHERE run_id = %(run)s
    AND n <= (SELECT n FROM start) + json_array_length(%(lines)s::json) - {limits.LOG_LINES_PER_RUN}
)
INSERT INTO boards_logline (run_id, n, at, text)
SELECT %(run)s, (SELECT n FROM start) + place, %(now)s, line
FROM json_array_elements_text(%(lines)s::json) WITH ORDINALITY AS given(line, place)
WHERE (SELECT n FROM start) + place > (SELECT coalesce(max(n), 0) FROM boards_logline WHERE run_id = %(run)s)
"""


def wake_key(card_id: str) -> str:
    return f"log:{card_id}"


def append(agent: Caller, card_id: str, run_id: str, lines: Sequence[str], first: int | None = None) -> None:
    """`first` numbers the first line, which makes a repeat harmless. Last lines may come after the run has ended."""
    with transaction.atomic():
        run = sql.row(_RUN, run=run_id, agent=agent.agent_id)
        if not (run and run.card_id == card_id and run.claimed_at):
            raise runs.refusal_for(run, agent, card_id, run_id)
        cut = sql.as_json([line[: limits.LOG_LINE] for line in lines])
        sql.execute(_APPEND, run=run_id, first=first, lines=cut, now=timezone.now())
    wakes.publish([wake_key(card_id)])


def read(card: Card, run_id: str = "", after: int = 0, most: int = limits.LOG_LINES_PER_CALL) -> dict[str, Any]:
    """`{run, live, lines}` for one of the card's claims, by default the latest. `run` is None if it has had none."""
    claims = Run.objects.filter(card=card).exclude(claimed_at=None).order_by("started_at").only("ended_at")
    run = (claims.filter(id=run_id) if run_id else claims).last()
    if run is None and run_id:
        raise NotFound(f"run '{run_id}' on card '{card.id}'")
    lines = LogLine.objects.filter(run=run, n__gt=after).order_by("n").values("n", "at", "text")[:most] if run else ()
    return {"run": run and run.id, "live": bool(run and run.ended_at is None), "lines": list(lines)}
