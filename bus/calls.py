"""The tools' calls in a web process. While one waits it is only a coroutine: it holds no thread and no connection."""

import asyncio
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from typing import Any

from bus import identity, keys, lifecycle, mailbox
from bus.identity import Speaker
from bus.lifecycle.questions import Asked
from bus.mailbox import Json, Look
from core import limits, threads, wakes
from core.batcher import in_background
from core.change import change
from core.errors import TooMany

# A wake can be lost, so a wait also looks by itself this often.
_LOOK_SECONDS = 5.0
_GIVE_WAY_SECONDS = 0.02
_PARKING = "Do what you can without the answer, then end your turn. Your card goes on when the answer has come."

_waits: Counter[int] = Counter()


async def list_projects(speaker: Speaker) -> Json:
    return await threads.api.run(mailbox.list_projects, speaker)


async def ask_agent(speaker: Speaker, project: str, question: str, wait_seconds: float) -> Json:
    def ask() -> Asked:
        with change(speaker.owner_id, speaker.actor) as current:
            identity.confirm(speaker)
            return lifecycle.ask(current, speaker, project, question, wait)

    with _waiting(speaker, wait_seconds) as wait:
        asked = await threads.api.run(ask)
        result = mailbox.still_pending(asked.id)
        if wait and asked.connected:
            result = await _poll(
                keys.question(asked.id), wait, lambda _: _look(mailbox.take_outcome, speaker, asked.id)
            )
        return {"note": _PARKING} | result if asked.parks and result["status"] == "pending" else result


async def answer_agent(speaker: Speaker, question_id: str, answer: str) -> Json:
    def record() -> None:
        with change(speaker.owner_id, speaker.actor) as current:
            identity.confirm(speaker)
            lifecycle.answer(current, question_id, answer, target_id=speaker.board_id)

    await threads.api.run(record)
    return {"status": "recorded", "question_id": question_id}


async def check_messages(speaker: Speaker, wait_seconds: float, replay: bool) -> Json:
    async def look(_: float) -> Look:
        give_way_until = time.monotonic() + mailbox.HEAD_START.total_seconds()
        while (
            found := await _look(mailbox.take_messages, speaker, replay, time.monotonic() < give_way_until)
        ).gave_way:
            await asyncio.sleep(_GIVE_WAY_SECONDS)
        return found

    with _waiting(speaker, wait_seconds) as wait:
        return await _poll(keys.project(speaker.board_id), wait, look)


async def _poll(key: str, seconds: float, look: Callable[[float], Awaitable[Look]]) -> Json:
    return (await wakes.long_poll(key, seconds, look, lambda found: found.final, _LOOK_SECONDS)).result


@contextmanager
def _waiting(speaker: Speaker, seconds: float) -> Iterator[float]:
    """Counts a call among its project's waits, and gives the time that it may wait."""
    if seconds and _waits[speaker.board_id] >= limits.WAITS_PER_PROJECT:
        raise TooMany("too_many_waits", f"This project has {limits.WAITS_PER_PROJECT} calls waiting already.")
    _waits[speaker.board_id] += 1
    try:
        yield min(seconds, limits.WAIT_SECONDS)
    finally:
        _waits[speaker.board_id] -= 1


async def _look(take: Callable[..., Look], speaker: Speaker, *arguments: Any) -> Look:
    """A hang-up cannot stop the thread, so what the thread goes on to take is put back."""
    looking = asyncio.ensure_future(threads.api.run(take, speaker, *arguments))
    try:
        return await asyncio.shield(looking)
    except asyncio.CancelledError:
        in_background(_put_back(speaker, looking))
        raise


async def _put_back(speaker: Speaker, looking: asyncio.Future[Look]) -> None:
    [look] = await asyncio.gather(looking, return_exceptions=True)
    if isinstance(look, Look) and look.taken:
        await threads.api.run(mailbox.put_back, speaker, look.taken)
