"""A run's live output. It is written outside the owner's lock and is not audited, so it holds up nothing else."""

import asyncio
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from django.db import transaction
from django.utils import timezone

from agents.tokens import Caller
from boards.lifecycle import runs
from boards.models import Card, LogLine, Run
from core import limits, sql, threads, wakes
from core.batcher import Batcher
from core.errors import NotFound, Refusal

KEEP = timedelta(days=14)

# The locks keep two calls from giving their lines the same numbers. Taking them in order rules out a deadlock.
_RUNS = """
SELECT *, pg_advisory_xact_lock(6, lock) AS locked FROM (
    SELECT r.*, hashtext(r.id) AS lock
    FROM json_to_recordset(%(calls)s::json) AS given(run text, agent bigint),
    LATERAL (SELECT id, agent_id, card_id, claimed_at, outcome FROM boards_run
             WHERE id = given.run AND agent_id = given.agent LIMIT 1) r
    ORDER BY lock OFFSET 0) runs
"""
_APPEND = f"""
WITH calls AS MATERIALIZED (
    SELECT run, lines, last, coalesce(first - 1, last) AS start
    FROM json_to_recordset(%(calls)s::json) AS given(run text, first bigint, lines json),
    LATERAL (SELECT coalesce((SELECT n FROM boards_logline WHERE run_id = run ORDER BY n DESC LIMIT 1), 0) AS last) kept
), oldest AS (
    DELETE FROM boards_logline WHERE ctid = ANY(ARRAY(
        SELECT line.ctid FROM calls, LATERAL (
            SELECT ctid FROM boards_logline WHERE run_id = run
            AND n <= start + json_array_length(lines) - {limits.LOG_LINES_PER_RUN} OFFSET 0) line))
)
INSERT INTO boards_logline (run_id, n, at, text)
SELECT run, start + place, %(now)s, line FROM calls, json_array_elements_text(lines) WITH ORDINALITY AS l(line, place)
WHERE start + place > last
"""
# Output is in no hurry, and calls that wait this long for each other share a commit.
_GATHER_SECONDS = 0.025
# More than this is worth a commit of its own, and would make a batch large.
_MOST_SHARED_CHARACTERS = 50_000


@dataclass(frozen=True)
class Output:
    agent: Caller
    card_id: str
    run: str
    lines: Sequence[str]
    #: The first line's number, which makes a repeat harmless.
    first: int | None = None


def wake_key(card_id: str) -> str:
    return f"log:{card_id}"


def store(outputs: Sequence[Output]) -> list[Refusal | None]:
    """Adds the lines to their runs. Last lines may come after a run has ended."""
    refusals: list[Refusal | None] = []
    rounds: defaultdict[int, list[dict[str, Any]]] = defaultdict(list)
    earlier: Counter[str] = Counter()
    with transaction.atomic():
        calls = sql.as_json([{"run": one.run, "agent": one.agent.agent_id} for one in outputs])
        found = {(run.id, run.agent_id): run for run in sql.rows(_RUNS, calls=calls)}
        for one in outputs:
            run = found.get((one.run, one.agent.agent_id))
            if not (run and run.card_id == one.card_id and run.claimed_at):
                refusals.append(runs.refusal_for(run, one.agent, one.card_id, one.run))
                continue
            refusals.append(None)
            # A statement does not see its own lines, so a run's second call goes into a second one.
            lines = [line[: limits.LOG_LINE] for line in one.lines]
            rounds[earlier[one.run]].append({"run": one.run, "first": one.first, "lines": lines})
            earlier[one.run] += 1
        for some in rounds.values():
            sql.execute(_APPEND, calls=sql.as_json(some), now=timezone.now())
    wakes.publish(wake_key(one.card_id) for one, refusal in zip(outputs, refusals, strict=True) if not refusal)
    return refusals


async def _store_together(_: int, outputs: Iterable[Output]) -> list[Refusal | None]:
    await asyncio.sleep(_GATHER_SECONDS)
    return await threads.api.run(store, list(outputs))


_batches: Batcher[Output, Refusal | None] = Batcher(_store_together)


async def append(output: Output) -> None:
    """Returns once the lines are committed."""
    if sum(map(len, output.lines)) > _MOST_SHARED_CHARACTERS:
        [refusal] = await threads.api.run(store, [output])
    else:
        refusal = await _batches.join(output, output.agent.owner_id)
    if refusal:
        raise refusal


def read(card: Card, run_id: str = "", after: int = 0, most: int = limits.LOG_LINES_PER_CALL) -> dict[str, Any]:
    """`{run, live, lines}` for one of the card's claims, by default the latest. `run` is None if it has had none."""
    claims = Run.objects.filter(card=card).exclude(claimed_at=None).order_by("started_at").only("ended_at")
    run = (claims.filter(id=run_id) if run_id else claims).last()
    if run is None and run_id:
        raise NotFound(f"run '{run_id}' on card '{card.id}'")
    lines = LogLine.objects.filter(run=run, n__gt=after).order_by("n").values("n", "at", "text")[:most] if run else ()
    return {"run": run and run.id, "live": bool(run and run.ended_at is None), "lines": list(lines)}
