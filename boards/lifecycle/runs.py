"""Offers and claims: how a run starts, goes on, and ends without a result."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import timedelta
from functools import partial
from typing import Any

from django.db.models import F, Q
from django.db.models.functions import Greatest
from django.utils import timezone

from agents.models import Agent, add_usage
from agents.tokens import Caller
from boards import ordering, routing
from boards.lifecycle import parking, reports, updates
from boards.lifecycle.reports import Report
from boards.models import Board, Kind, Run
from core import sql
from core.change import DISPATCHER, Change, OwnerBusy
from core.errors import Conflict, NotFound, Refusal
from core.ids import new_id

# These statements look a batch's values up by id in one JSON object, rather than join: no plan can then scan a table.
# A review leaves its card in review and with its author. It only keeps it `offered`, and so out of the queue.
_OFFER = """
WITH cards AS (
    UPDATE boards_card SET offered = true, updated_at = %(now)s,
        assignee_id = CASE WHEN awaits_reviewer THEN assignee_id ELSE (%(by_card)s::jsonb -> id ->> 1)::bigint END
    WHERE id = ANY(ARRAY(SELECT jsonb_object_keys(%(by_card)s::jsonb)))
    RETURNING id, owner_id, board_id, %(by_card)s::jsonb -> id AS run,
              CASE WHEN awaits_reviewer THEN 'review' ELSE kind END AS kind)
INSERT INTO boards_run (id, owner_id, board_id, card_id, agent_id, agent_name, kind, started_at, expires_at, seen,
                        lease_seconds, waiting_status, idempotency_key, outcome, reason, result)
SELECT run ->> 0, owner_id, board_id, id, (run ->> 1)::bigint, run ->> 2, kind, %(now)s, %(expires)s, false,
       0, '', '', '', '', ''
FROM cards
"""
_TAKE = f"""
WITH runs AS (
    UPDATE boards_run r SET claimed_at = %(now)s, seen = true, idempotency_key = %(by_run)s::jsonb -> id ->> 1,
        lease_seconds = (%(by_run)s::jsonb -> id ->> 0)::int,
        expires_at = %(now)s + (%(by_run)s::jsonb -> id ->> 0)::int * interval '1 second',
        waiting_status = (SELECT status FROM boards_card WHERE id = r.card_id)
    WHERE id = ANY(ARRAY(SELECT jsonb_object_keys(%(by_run)s::jsonb)))
    RETURNING id, board_id, card_id, agent_id, agent_name, kind, waiting_status
), cards AS (
    UPDATE boards_card c SET status = 'in_progress', offered = false, claimed_by_id = assignee_id, updated_at = %(now)s,
        due_at = NULL, reservation = '', reserved_until = NULL,
        last_run = (SELECT id FROM runs WHERE card_id = c.id)
    WHERE id = ANY(ARRAY(SELECT card_id FROM runs WHERE kind <> 'review'))
), agents AS (
    UPDATE agents_agent a SET {add_usage(runs="(SELECT count(*) FROM runs WHERE agent_id = a.id AND %(new_work)s)")}
    WHERE id = ANY(ARRAY(SELECT agent_id FROM runs))
)
SELECT id, card_id, agent_name, kind, waiting_status, (SELECT slug FROM boards_board WHERE id = board_id) AS board
FROM runs
"""
# `results` has each completed run's result, cost, tokens, reason for review, and the status that its card gets.
# Only a result, which may come late, is written to a run that has ended.
_END = """
WITH runs AS (
    UPDATE boards_run SET ended_at = %(now)s, reason = %(reason)s,
        outcome = coalesce(nullif(%(outcome)s, ''), CASE WHEN claimed_at IS NULL THEN 'withdrawn' ELSE 'cancelled' END),
        result = coalesce(%(results)s::jsonb -> id ->> 0, result), cost = (%(results)s::jsonb -> id ->> 1)::float,
        tokens = (%(results)s::jsonb -> id ->> 2)::bigint, review = coalesce(%(results)s::jsonb -> id ->> 3, review)
    WHERE id = ANY(%(ids)s::text[]) AND (ended_at IS NULL OR %(done)s)
    RETURNING id, board_id, card_id, agent_id, agent_name, kind, outcome, cost, claimed_at IS NOT NULL AS claimed,
              waiting_status, coalesce(%(results)s::jsonb -> id ->> 4, nullif(waiting_status, '')) AS status
), cards AS (
    UPDATE boards_card c SET offered = false, updated_at = %(now)s,
        status = coalesce((SELECT jsonb_object_agg(card_id, status) FROM runs) ->> c.id, status),
        (assignee_id, claimed_by_id, hold, hold_reason, due_at, returns_to, reservation, reserved_until) = (
            SELECT agent_id, agent_id, '', '', NULL, NULL, '', NULL FROM runs WHERE %(done)s AND card_id = c.id
            UNION ALL SELECT CASE WHEN pinned OR awaits_reviewer THEN assignee_id END,
                CASE WHEN awaits_reviewer THEN claimed_by_id END,
                hold, hold_reason, due_at, returns_to, reservation, reserved_until WHERE NOT %(done)s)
    WHERE id = ANY(ARRAY(SELECT card_id FROM runs))
), agents AS (
    UPDATE agents_agent a SET idle_since = %(now)s, (failed_cards, trips, tripped_until, omits_cost) = (
        SELECT '{}', 0, NULL, bool_and(cost IS NULL) FROM runs WHERE agent_id = a.id HAVING %(done)s
        UNION ALL SELECT failed_cards, trips, tripped_until, omits_cost WHERE NOT %(done)s)
    WHERE %(locked)s AND id = ANY(ARRAY(SELECT agent_id FROM runs WHERE claimed))
)
SELECT *, (SELECT slug FROM boards_board WHERE id = board_id) AS board FROM runs
"""
_OFFERS_ON_BOARD = """
SELECT r.id, r.card_id, r.agent_name, r.kind, c.candidate, c.stage, c.route
FROM boards_run r, LATERAL (SELECT candidate, stage, route FROM boards_card WHERE id = r.card_id LIMIT 1) c
WHERE r.board_id = %(board)s::bigint AND r.ended_at IS NULL AND r.claimed_at IS NULL AND r.kind <> 'review'
"""
# Waiting for a run that a long change is ending would take up a thread that other owners need.
_RENEW = """
WITH claim AS (
    SELECT id, updates_given, (SELECT coalesce(max(n), 0) FROM boards_update WHERE run_id = %(run)s) AS updates
    FROM boards_run WHERE id = %(run)s AND card_id = %(card)s AND agent_id = %(agent)s::bigint
      AND claimed_at IS NOT NULL AND outcome = '' FOR NO KEY UPDATE SKIP LOCKED)
UPDATE boards_run r SET lease_seconds = coalesce(%(lease)s::int, lease_seconds), updates_given = claim.updates,
    expires_at = %(now)s + coalesce(%(lease)s::int, lease_seconds) * interval '1 second'
FROM claim WHERE r.id = %(run)s
RETURNING expires_at, claim.updates_given, claim.updates,
          kind = 'work' AND (SELECT used_bus FROM boards_card WHERE id = %(card)s) AS used_bus
"""
_OUTLIVED = """
UPDATE boards_run SET outlived = true
WHERE id = (SELECT id FROM boards_run WHERE id = %(run)s FOR NO KEY UPDATE SKIP LOCKED)
"""


@dataclass(frozen=True, slots=True)
class Offer:
    card_id: str
    board: str
    agent_id: int
    agent_name: str
    why: str = ""
    has_webhook: bool = False


def open_runs(change: Change, offers: Sequence[Offer], seconds: int) -> list[str]:
    by_card = {one.card_id: (new_id("run"), one.agent_id, one.agent_name) for one in offers}
    sql.execute(_OFFER, by_card=sql.as_json(by_card), now=change.now, expires=change.now + timedelta(seconds=seconds))
    return [run for run, _, _ in by_card.values()]


def offer(change: Change, offers: Sequence[Offer], seconds: int) -> list[str]:
    """Assigns cards that the pass found ready, and has their agents woken. Returns the runs' ids."""
    run_ids = open_runs(change, offers, seconds)
    for one, run_id in zip(offers, run_ids, strict=True):
        changes = {"assignee": one.agent_name, "run": run_id, "why": one.why}
        change.record("card.assigned", changes, board=one.board, card=one.card_id, actor=DISPATCHER)
        change.offered.setdefault(one.agent_id, []).append(one.card_id)
        change.calls_webhooks |= one.has_webhook
    return run_ids


def take(change: Change, terms: dict[str, tuple[int, str]], new_work: bool = True, **noted: Any) -> None:
    """Turns open offers into claims. `terms` has each run's lease in seconds and its idempotency key.

    Only `new_work` counts against an agent's runs for the day.
    """
    for run in sql.rows(_TAKE, by_run=sql.as_json(terms), now=change.now, today=change.now.date(), new_work=new_work):
        moved = {"kind": run.kind} if run.kind == Kind.REVIEW else {"status": [run.waiting_status, "in_progress"]}
        changes = {"run": run.id, **moved, **noted}
        change.record("card.claimed", changes, board=run.board, card=run.card_id, actor=f"agent:{run.agent_name}")


def heartbeat(
    agent: Caller, card_id: str, run: str, lease_seconds: int | None = None, seen: int | None = None
) -> dict[str, Any]:
    """Renews a lease, and gives the updates after number `seen`, or else those not given before.

    It needs no owner's lock, so it gets through during an import, and it is not audited.
    """
    renewed = sql.row(_RENEW, run=run, card=card_id, agent=agent.agent_id, lease=lease_seconds, now=timezone.now())
    if renewed is None:
        found = Run.objects.filter(id=run).first()
        state = found.state if found and found.claimed_at and belongs(found, agent, card_id) else ""
        if state == "claimed" or (state == "expired" and not sql.execute(_OUTLIVED, run=run)):
            raise OwnerBusy
        raise refusal_for(found, agent, card_id, run)
    news = updates.after(run, renewed.updates_given if seen is None else seen, renewed.updates)
    awaited = parking.awaited(card_id) if renewed.used_bus else 0
    return {"run": run, "lease_expires_at": renewed.expires_at, "updates": news, "awaited": awaited}


def keep_lease(change: Change, run_id: str) -> None:
    """For a claim whose result has to wait."""
    renewed = Greatest("expires_at", change.now + F("lease_seconds") * timedelta(seconds=1))
    Run.objects.filter(id=run_id, ended_at=None).update(expires_at=renewed)


def belongs(run: Any, agent: Caller, card_id: str) -> bool:
    return run is not None and run.agent_id == agent.agent_id and run.card_id in (card_id, None)


def refusal_for(run: Any, agent: Caller, card_id: str, run_id: str) -> Refusal:
    """Why a run is not this agent's live claim on this card."""
    if not belongs(run, agent, card_id):
        return NotFound(f"run '{run_id}' of yours on card '{card_id}'")
    if not run.outcome:
        return Conflict("not_claimed", "This run is an offer. Claim the card first.")
    return Conflict("run_ended", f"This run has ended ({run.outcome}). {run.reason}".strip(), outcome=run.outcome)


def wrong_kind(kind: str) -> Conflict:
    endings = {"work": "complete, split", "review": "approve, reject", "answer": "complete"}[kind]
    return Conflict("wrong_kind", f"This run's kind is {kind}. End it with {endings}, ask, fail or release.")


def store_end(change: Change, run_ids: Iterable[str], reason: str, outcome: str, results: Any = None) -> list[Any]:
    """Writes the end of runs to them, their cards and their agents. The caller audits it."""
    terms = {"reason": reason, "outcome": outcome, "results": sql.as_json(results), "done": bool(results)}
    ended = sql.rows(_END, ids=list(run_ids), now=change.now, locked=change.locks_owner, **terms)
    if not change.locks_owner:
        # A long change must not keep the row of an agent that works on other boards.
        idle = Agent.objects.filter(id__in=[run.agent_id for run in ended if run.claimed])
        change.when_locked(partial(idle.update, idle_since=change.now))
    return ended


def end(change: Change, run_ids: Sequence[str], reason: str, outcome: str = "", actor: str = "") -> list[Any]:
    """Ends live runs and puts their cards back to wait. By default offers are `withdrawn` and claims `cancelled`."""
    for run in (ended := store_end(change, run_ids, reason, outcome) if run_ids else []):
        changes = {"run": run.id, "agent": run.agent_name, "reason": reason[:1000]}
        if run.outcome in ("failed", "released", "asked", "split"):
            action = f"card.{run.outcome}"
        elif run.outcome in ("approved", "rejected"):
            action, changes["verdict"] = "card.reviewed", run.outcome
        else:
            action = f"card.{'claim' if run.claimed else 'offer'}_{run.outcome}"
        change.record(action, changes, board=run.board, card=run.card_id, actor=actor)
    change.frees_work |= bool(run_ids)
    return ended


def end_own(change: Change, report: Report, outcome: str, kind: str = "") -> bool:
    """Ends the agent's own claim, which must be of that `kind` if one is given. False if this call was made before."""
    run = Run.objects.filter(id=report.run_id).defer("result").first()
    if run and belongs(run, report.agent, report.card_id) and kind not in ("", run.kind):
        raise wrong_kind(run.kind)
    if not (run and belongs(run, report.agent, report.card_id) and run.claimed_at and run.outcome in ("", outcome)):
        raise refusal_for(run, report.agent, report.card_id, report.run_id)
    if run.outcome:
        return False
    end(change, [run.id], report.text, outcome, report.agent.actor)
    reports.record(change, report)
    return True


def end_where(change: Change, which: Q, reason: str, *, offers_only: bool = False) -> list[Any]:
    live = Run.objects.filter(which, owner_id=change.owner_id, ended_at=None)
    if offers_only:
        live = live.filter(claimed_at=None)
    return end(change, list(live.values_list("id", flat=True)), reason)


def withdraw_stale_offers(change: Change, board: Board) -> None:
    """Withdraws the board's offers that the pass would no longer make."""
    if offers := sql.rows(_OFFERS_ON_BOARD, board=board.pk):
        progress = ordering.progress_of([board.pk])[board.pk]
        work = [run for run in offers if run.kind == Kind.WORK]
        good = [
            run
            for run in work
            if run.candidate
            and progress.admits(run.card_id, run.stage)
            and routing.allows(board, run.route, run.agent_name)
        ]
        # Cards that share a position may all have been offered under the board's earlier order.
        kept = set(good if len(good) <= ordering.most_at_once(board.order) else ())
        kept.update(run for run in offers if run.kind == Kind.ANSWER and run.candidate)
        end(change, [run.id for run in offers if run not in kept], "The card is no longer ready for this agent.")
