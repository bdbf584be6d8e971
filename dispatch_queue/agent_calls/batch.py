"""Serves, in one transaction, a batch of one owner's agents who bring results or ask for work, and of new cards."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from datetime import timedelta
from typing import Any

from django.db.models import Q

from agents import tokens
from boards import representations
from boards.lifecycle import completions, idle_cards, retries, runs
from boards.lifecycle.completions import BoardBusy
from boards.models import Run
from core import limits, meters, sql
from core.change import DISPATCHER, Change, change
from core.errors import TooMany, Unauthorized
from core.ids import new_id
from dispatch_queue import budgets, deadlines
from dispatch_queue.agent_calls import new_cards
from dispatch_queue.agent_calls.calls import Answer, Call
from dispatch_queue.models import READ_CONFIG, Config
from dispatch_queue.scheduler import passes

# The tokens that are valid, each with the offers that its agent has missed; whether any agent waits; and the config.
_OPENING = f"""
SELECT ARRAY(SELECT ARRAY[id, (SELECT missed_offers FROM agents_agent WHERE id = t.agent_id)] FROM agents_token t
             WHERE id = ANY(%(tokens)s::bigint[]) AND (SELECT is_active FROM auth_user WHERE id = t.owner_id)) AS valid,
       ({passes.ANYONE_WAITING}) IS NOT NULL AS anyone_waits, config.*
FROM (SELECT) one LEFT JOIN ({READ_CONFIG}) config ON true
"""
_STATE = """
SELECT (SELECT count(*) FROM agents_wait WHERE agent_id = v.agent AND until > %(now)s) AS waits,
       ARRAY(SELECT ARRAY[r.id, r.card_id] FROM boards_run r,
                 LATERAL (SELECT rank, created_at FROM boards_card WHERE id = r.card_id LIMIT 1) c
             WHERE r.agent_id = v.agent AND r.ended_at IS NULL AND r.claimed_at IS NULL
               AND r.board_id <> ALL(%(busy)s::bigint[])
             ORDER BY c.rank DESC, c.created_at, r.card_id) AS offers,
       CASE WHEN v.woken THEN (SELECT min(started_at) FROM boards_run
                               WHERE agent_id = v.agent AND ended_at IS NULL AND NOT seen) END AS offered_at,
       earlier.*
FROM ROWS FROM (json_to_recordset(%(calls)s::json) AS (agent bigint, key text, woken bool))
     WITH ORDINALITY AS v(agent, key, woken, number)
LEFT JOIN LATERAL (SELECT id, agent_id, card_id, board_id, outcome, reason FROM boards_run
                   WHERE idempotency_key = v.key AND idempotency_key <> '' AND agent_id = v.agent LIMIT 1) earlier
     ON true
ORDER BY v.number
"""
_WAITS = """
WITH over AS (DELETE FROM agents_wait WHERE id = ANY(%(over)s::text[]))
INSERT INTO agents_wait (id, owner_id, agent_id, until)
SELECT id, %(owner)s::int, agent, until
FROM json_to_recordset(%(begun)s::json) AS x(id text, agent bigint, until timestamptz)
ON CONFLICT DO NOTHING
"""
_MARK_SEEN = """
WITH seen AS (UPDATE boards_run SET seen = true
              WHERE agent_id = ANY(%(agents)s::bigint[]) AND ended_at IS NULL AND NOT seen)
SELECT id, agent_id FROM boards_run
WHERE agent_id = ANY(%(agents)s::bigint[]) AND ended_at IS NULL AND claimed_at IS NOT NULL ORDER BY claimed_at
"""
# A wait's row outlasts the wait a little, so that its last look still counts as waiting.
_WAIT_SLACK = 1.0


def serve(owner_id: int, calls: Iterable[Call], sweep: bool = False) -> list[Answer]:
    """With `sweep`, deadlines are acted on too: while Redis is away, no worker does that."""
    with change(owner_id, DISPATCHER) as current:
        batch = _Batch(current, calls)
        if sweep:
            deadlines.act(current, batch.config)
        return batch.serve()


class _Batch:
    def __init__(self, change: Change, calls: Iterable[Call]) -> None:
        self.change = change
        self.answers = {call: Answer() for call in calls}
        #: By agent: its open offers as (run, card), best first.
        self.offers: defaultdict[int, list[tuple[str, str]]] = defaultdict(list)
        self.waits: Counter[int] = Counter()
        self.terms: dict[str, tuple[int, str]] = {}
        self.by_key: dict[tuple[int, str], str] = {}
        token_ids = [call.agent.token_id for call in self.answers]
        valid, self.anyone_waits, *config = sql.row(_OPENING, owner=change.owner_id, now=change.now, tokens=token_ids)
        self.config = Config.from_row(change.owner_id, config)
        self._check_tokens(dict(valid))

    def serve(self) -> list[Answer]:
        self._create_cards()
        self._record_results()
        self._end_abandoned_claims()
        # The pass for one new card that nobody waits for is left to a worker, as after any other change.
        if len(self.answers) == 1 and next(iter(self.answers)).creates and not self.anyone_waits:
            return list(self.answers.values())
        asking = self._read_state([call for call in self._unrefused() if call.wants or call.wait_id])
        unserved = self._hand_over(asking)
        finished = [call for call in self._unrefused() if call.completion]
        if unserved or finished or self.change.frees_work:
            # The pass may give an offer that has not been taken or seen to another agent.
            self._take_offers()
            if shown := [call.agent.agent_id for call in asking if call.wants == "inbox" and call not in unserved]:
                sql.execute(_MARK_SEEN, agents=shown)
            # Those who are leaving must not look like waiting agents to the pass.
            self._write_waits(over=[call for call in self.answers if call.wait_id and not call.wants])
            present = Counter(call.agent.agent_id for call in unserved)
            only = None if self.change.frees_work else {call.agent.agent_id for call in (*unserved, *finished)}
            for run_id, offer in passes.run(self.change, self.config, present, only).items():
                self.offers[offer.agent_id].append((run_id, offer.card_id))
            unserved = self._hand_over(unserved)
        self._take_offers()
        staying = self._admit([call for call in unserved if call.stays > 0])
        self._write_waits(over=[call for call in self.answers if call.wait_id and call not in staying], begun=staying)
        # An agent that asks later will find its offer, so it needs no wake.
        if not (self.anyone_waits or self.change.calls_webhooks):
            self.change.offered.clear()
        self._fill_answers([call for call in asking if call.wants == "inbox" and call not in staying])
        return list(self.answers.values())

    def _unrefused(self) -> list[Call]:
        return [call for call, answer in self.answers.items() if not answer.refusal]

    def _check_tokens(self, missed_offers: dict[int, int | None]) -> None:
        """A caller was identified before its call waited, and perhaps only from what its token was a moment ago."""
        for call, answer in self.answers.items():
            if call.agent.token_id not in missed_offers and not call.agent.is_operator:
                answer.refusal = Unauthorized()
            elif missed_offers.get(call.agent.token_id):
                tokens.welcome_back(call.agent)

    def _create_cards(self) -> None:
        """A card that is refused undoes the batch, which the batcher then serves in parts."""
        creating = {}
        for call in self._unrefused():
            # Beside a long job a card may have to wait for its board or its key, and others must not wait with it.
            if call.creates and self.change.beside_job and not call.alone:
                self.answers[call].refusal = BoardBusy()
            elif call.creates:
                creating[call] = call.creates
        for call, card in zip(creating, new_cards.create(self.change, [*creating.values()]), strict=True):
            self.answers[call].card = card

    def _record_results(self) -> None:
        if bringing := {call: call.completion for call in self._unrefused() if call.completion}:
            for call, refusal in zip(bringing, completions.complete(self.change, [*bringing.values()]), strict=True):
                self.answers[call].refusal = refusal
            budgets.enforce(self.change, self.config, {one.agent.agent_id for one in bringing.values() if one.cost})

    def _end_abandoned_claims(self) -> None:
        abandoned = {call.abandons: call for call in self.answers if call.abandons}
        if abandoned and self.change.busy_boards:
            for run in Run.objects.filter(id__in=abandoned, board__in=self.change.busy_boards).only("id"):
                self.answers[abandoned.pop(run.id)].refusal = BoardBusy()
        runs.end(self.change, [*abandoned], "The caller had hung up.", "withdrawn")

    def _read_state(self, calls: list[Call]) -> list[Call]:
        """Returns those still in want of work, after answering repeats."""
        rows = [
            {"agent": call.agent.agent_id, "key": call.key, "woken": bool(call.wait_id and call.wants)}
            for call in calls
        ]
        given = {"now": self.change.now, "busy": list(self.change.busy_boards)}
        states = sql.rows(_STATE, calls=sql.as_json(rows), **given) if rows else []
        locked = idle_cards.locked(self.change, [card_id for state in states for _, card_id in state.offers])
        asking = []
        for call, state in zip(calls, states, strict=True):
            answer, agent_id = self.answers[call], call.agent.agent_id
            if state.offered_at and agent_id not in self.offers:
                meters.observe("wake_delay", (self.change.now - state.offered_at).total_seconds())
            self.offers[agent_id] = [(run_id, card_id) for run_id, card_id in state.offers if card_id not in locked]
            self.waits[agent_id] = state.waits
            if not call.wants:
                self.change.frees_work |= bool(state.offers)
            elif not state.id:
                asking.append(call)
            elif not state.outcome:
                answer.run_id = state.id
            elif state.board_id in self.change.busy_boards:
                answer.refusal = BoardBusy()
            else:
                # The caller is repeating a call whose answer it never got, so it never had this claim to lose.
                retries.refund(self.change, Q(id=state.id))
                if not call.completion:
                    answer.refusal = runs.refusal_for(state, call.agent, state.card_id, state.id)
        return asking

    def _hand_over(self, calls: list[Call]) -> list[Call]:
        """Gives each its agent's best open offer. Returns those for whom there is none."""
        unserved = []
        for call in calls:
            agent_id = call.agent.agent_id
            if (agent_id, call.key) in self.by_key:
                self.answers[call].run_id = self.by_key[agent_id, call.key]
            elif not self.offers[agent_id]:
                unserved.append(call)
            elif call.wants == "claim":
                run_id, _ = self.offers[agent_id].pop(0)
                self.answers[call].run_id = run_id
                self.terms[run_id] = (call.lease_seconds or self.config.lease_seconds, call.key)
                if call.key:
                    self.by_key[agent_id, call.key] = run_id
                if not self.offers[agent_id]:
                    self.change.offered.pop(agent_id, None)
        return unserved

    def _take_offers(self) -> None:
        if self.terms:
            runs.take(self.change, self.terms)
            self.terms = {}

    def _admit(self, calls: list[Call]) -> dict[Call, None]:
        staying: dict[Call, None] = {}
        for call in calls:
            self.waits[call.agent.agent_id] += not call.wait_id
            if call.wait_id or self.waits[call.agent.agent_id] <= limits.WAITS_PER_AGENT:
                self.answers[call].wait_id = call.wait_id or new_id("wait")
                staying[call] = None
            else:
                detail = f"An agent may have {limits.WAITS_PER_AGENT} waits open at once."
                self.answers[call].refusal = TooMany("too_many_waits", detail)
        return staying

    def _write_waits(self, over: list[Call], begun: Any = ()) -> None:
        rows = [
            {
                "id": self.answers[call].wait_id,
                "agent": call.agent.agent_id,
                "until": self.change.now + timedelta(seconds=call.stays + _WAIT_SLACK),
            }
            for call in begun
            if not call.wait_id
        ]
        if over or rows:
            ended = [call.wait_id for call in over]
            sql.execute(_WAITS, owner=self.change.owner_id, over=ended, begun=sql.as_json(rows))

    def _fill_answers(self, looking: list[Call]) -> None:
        held = sql.rows(_MARK_SEEN, agents=[call.agent.agent_id for call in looking]) if looking else []
        claims = representations.claims(
            [a.run_id for a in self.answers.values() if a.run_id] + [run.id for run in held],
            self.config.max_cost_per_agent_per_day,
        )
        wanted = [call.completion.card_id for call in self._unrefused() if call.completion]
        wanted += [card_id for call in looking for _, card_id in self.offers[call.agent.agent_id]]
        cards = {card["id"]: card for card in representations.cards(wanted)}
        for call, answer in self.answers.items():
            answer.claim = claims.get(answer.run_id)
            answer.card = cards.get(call.completion.card_id) if call.completion else answer.card
        for call in looking:
            answer, agent_id = self.answers[call], call.agent.agent_id
            answer.offers = [cards[card_id] for _, card_id in self.offers[agent_id]]
            answer.claims = [claims[run.id] for run in held if run.agent_id == agent_id]
            # This call has seen the offers, but another long poll of the same agent has not.
            if self.waits[agent_id] <= bool(call.wait_id):
                self.change.offered.pop(agent_id, None)
