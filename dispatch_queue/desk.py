"""Where agents wait for work and hand in results, in a web process.

Calls that arrive while their owner's previous round is running are served together in the next, with one pass and one
commit. Between rounds a waiting call is only a coroutine: it holds no thread and no database connection.
"""

import asyncio
import logging
from dataclasses import replace

from agents.tokens import Caller
from boards.lifecycle.completions import Completion
from boards.shapes import Shape
from core import limits, threads, wakes
from dispatch_queue import visits
from dispatch_queue.visits import Answer, Visit

_MOST_IN_A_ROUND = 200

logger = logging.getLogger(__name__)
_lines: dict[int, dict[Visit, asyncio.Future[Answer]]] = {}
_background: set[asyncio.Task[None]] = set()


async def next_claim(agent: Caller, wait: float = 0, lease_seconds: int | None = None, key: str = "") -> Shape | None:
    """Waits for an offer and claims it. Cancel it when the caller hangs up, and it claims nothing."""
    return (await _ask(Visit(agent, "claim", lease_seconds=lease_seconds, key=key), wait)).claim


async def inbox(agent: Caller, wait: float = 0) -> Shape:
    answer = await _ask(Visit(agent, "inbox"), wait)
    return {"offers": answer.offers, "claims": answer.claims}


async def complete(completion: Completion, *, next_card: bool = False, lease_seconds: int | None = None) -> Shape:
    # Keyed by the finished run, so that repeating the call gives the same next claim.
    key = f"after:{completion.run_id}"
    visit = Visit(completion.agent, "claim" if next_card else "", completion, lease_seconds, key)
    answer = await asyncio.shield(_join_line(visit))
    if answer.refusal:
        raise answer.refusal
    return {"card": answer.card, "next": answer.claim}


async def _ask(visit: Visit, wait: float) -> Answer:
    loop = asyncio.get_running_loop()
    deadline = loop.time() + min(wait, limits.WAIT_SECONDS)
    with wakes.listener.bell(wakes.agent_key(visit.agent.agent_id)) as bell:
        while True:
            visit.stays = 0 if wakes.listener.closing else deadline - loop.time()
            served = _join_line(visit)
            try:
                answer = await asyncio.shield(served)
                if answer.refusal:
                    raise answer.refusal
                if not answer.wait_id:
                    return answer
                visit.wait_id = answer.wait_id
                await bell.wait(deadline - loop.time())
            except asyncio.CancelledError:
                _keep(loop.create_task(_leave(visit, served)))
                raise


async def _leave(visit: Visit, served: asyncio.Future[Answer]) -> None:
    """Cleans up after a caller that hung up, perhaps in the middle of a round."""
    try:
        answer = (
            Answer(wait_id=visit.wait_id) if _lines.get(visit.agent.owner_id, {}).pop(visit, None) else await served
        )
        # With a key the caller can come back for the claim.
        abandons = "" if visit.key else answer.run_id
        if answer.wait_id or abandons:
            await _join_line(replace(visit, wants="", stays=0, wait_id=answer.wait_id, abandons=abandons))
    except Exception as error:
        logger.warning("A wait was left to run out by itself: %s", type(error).__name__)


def _join_line(visit: Visit) -> asyncio.Future[Answer]:
    loop, owner_id = asyncio.get_running_loop(), visit.agent.owner_id
    if owner_id not in _lines:
        _lines[owner_id] = {}
        _keep(loop.create_task(_serve_line(owner_id)))
    served = _lines[owner_id][visit] = loop.create_future()
    return served


async def _serve_line(owner_id: int) -> None:
    line = _lines[owner_id]
    try:
        while line:
            # Those woken for an offer go first: a crowd that has only come to wait must not delay them.
            first = sorted(line, key=lambda visit: not (visit.wait_id or visit.completion))[:_MOST_IN_A_ROUND]
            futures = [line.pop(visit) for visit in first]
            try:
                answers = await threads.api.run(visits.serve, owner_id, first, wakes.listener.deaf)
            except Exception as error:
                for future in futures:
                    future.set_exception(error)
            else:
                for future, answer in zip(futures, answers, strict=True):
                    future.set_result(answer)
    finally:
        del _lines[owner_id]


def _keep(task: asyncio.Task[None]) -> None:
    _background.add(task)
    task.add_done_callback(_background.discard)
