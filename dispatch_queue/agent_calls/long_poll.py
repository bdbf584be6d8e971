"""Where agents wait for work and hand in results, and where new cards come in, in a web process.

Calls that arrive before their owner's lock is free are served together, with one pass and one commit.
Between batches a waiting call is only a coroutine: it holds no thread and no database connection.
"""

import asyncio
import logging
from dataclasses import replace

from agents.tokens import Caller
from boards.lifecycle.completions import BoardBusy, Completion
from boards.representations import Representation
from core import threads, wakes
from core.batcher import Batcher, in_background
from dispatch_queue.agent_calls import batch
from dispatch_queue.agent_calls.calls import Answer, Call
from dispatch_queue.agent_calls.new_cards import NewCard

logger = logging.getLogger(__name__)
_batches: Batcher[Call, Answer] = Batcher(
    lambda owner_id, calls: threads.batches.run(batch.serve, owner_id, calls, wakes.listener.deaf),
    # A crowd that has only come to wait must not delay those who were woken or bring results.
    urgent=lambda call: call.wait_id or call.completion or call.creates,
)


async def next_claim(
    agent: Caller, wait: float = 0, lease_seconds: int | None = None, key: str = ""
) -> Representation | None:
    """Waits for an offer and claims it. Cancel it when the caller hangs up, and it claims nothing."""
    return (await _ask(Call(agent, "claim", lease_seconds=lease_seconds, key=key), wait)).claim


async def inbox(agent: Caller, wait: float = 0) -> Representation:
    answer = await _ask(Call(agent, "inbox"), wait)
    return {"offers": answer.offers, "claims": answer.claims}


async def complete(
    completion: Completion, *, next_card: bool = False, lease_seconds: int | None = None
) -> Representation:
    # Keyed by the finished run, so that repeating the call gives the same next claim.
    key = f"after:{completion.run_id}"
    call = Call(completion.agent, "claim" if next_card else "", completion, lease_seconds, key)
    answer = await _once_its_board_is_free(call)
    if answer.refusal:
        raise answer.refusal
    return {"card": answer.card, "next": answer.claim}


async def create(card: NewCard) -> Representation:
    call = Call(card.caller, creates=card)
    if isinstance((answer := await asyncio.shield(_submit(call))).refusal, BoardBusy):
        [answer] = await threads.api.run(batch.serve, card.caller.owner_id, [replace(call, alone=True)])
    if answer.refusal:
        raise answer.refusal
    assert answer.card
    return answer.card


async def _ask(call: Call, wait: float) -> Answer:
    served: asyncio.Future[Answer]

    async def look(seconds_left: float) -> Answer:
        nonlocal served
        call.stays = seconds_left
        while isinstance((answer := await asyncio.shield(served := _submit(call))).refusal, BoardBusy):
            await asyncio.sleep(threads.BUSY_PAUSE)
        if answer.refusal:
            raise answer.refusal
        call.wait_id = answer.wait_id
        return answer

    try:
        return await wakes.long_poll(wakes.agent_key(call.agent.agent_id), wait, look, lambda found: not found.wait_id)
    except asyncio.CancelledError:
        in_background(_leave(call, served))
        raise


async def _leave(call: Call, served: asyncio.Future[Answer]) -> None:
    """Cleans up after a caller that hung up, perhaps in the middle of a batch."""
    try:
        answer = Answer(wait_id=call.wait_id) if _batches.leave(served, call.agent.owner_id) else await served
        # With a key the caller can come back for the claim.
        abandons = "" if call.key else answer.run_id
        if answer.wait_id or abandons:
            await _once_its_board_is_free(replace(call, wants="", stays=0, wait_id=answer.wait_id, abandons=abandons))
    except Exception as error:
        logger.warning("A wait was left to run out by itself: %s", type(error).__name__)


async def _once_its_board_is_free(call: Call) -> Answer:
    while isinstance((answer := await asyncio.shield(_submit(call))).refusal, BoardBusy):
        await asyncio.sleep(threads.BUSY_PAUSE)
    return answer


def _submit(call: Call) -> asyncio.Future[Answer]:
    return _batches.join(call, call.agent.owner_id)
