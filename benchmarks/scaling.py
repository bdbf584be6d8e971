"""A pass on a small board against one on a huge board, most of whose cards rank first but cannot start."""

import asyncio
import re
import statistics
import time

import psycopg

from benchmarks.stage import Stage

CASES = ("done", "blocked", "out of turn", "only for a busy agent")
_SAMPLES = 80
# Each process reports its counts a second late.
_METRICS_LAG = 1.5
_COLUMNS = """
SELECT column_name FROM information_schema.columns
WHERE table_name = 'boards_card' AND table_schema = 'public' AND is_generated = 'NEVER'
"""
_DIFFERENT = {"id": "id || '-' || n", "position": "position + n", "created_at": "created_at + n * interval '1 us'"}


async def seconds_per_pass(stage: Stage, case: str, cards: int) -> tuple[float, float]:
    """The mean time of a pass by `/metrics`, and the median of the `complete` with `next` that it runs in."""
    await stage.api.post("boards", slug="main", order="waves" if case == "out of turn" else "priority")
    agent, busy = [await stage.agent(name, ["main"]) for name in ("worker", "busy")]
    blocker = await stage.api.post("cards", board="main", title="Blocker", key="blocker")
    await busy.post(f"cards/{blocker['id']}/claim")
    stuck = {
        "done": {"status": "done"},
        "blocked": {"labels": ["claimable", "blocked-on:blocker"]},
        "out of turn": {"wave": 2},
        "only for a busy agent": {"assignee": "busy"},
    }[case]
    ready = {"board": "main", "title": "Ready", "labels": ["claimable"], "wave": 1}
    for fields, count in ((ready, cards // 10), (ready | {"title": "Stuck", "priority": 9} | stuck, cards * 9 // 10)):
        _multiply(stage, (await stage.api.post("cards", **fields))["id"], count)
    await stage.enable()
    claim, times = await agent.post("me/next", wait=50), []
    await asyncio.sleep(_METRICS_LAG)
    before = _passes(stage)
    for _ in range(_SAMPLES):
        if claim["card"]["title"] != "Ready":
            raise AssertionError("A card that could not start was handed out.")
        began = time.perf_counter()
        claim = (await agent.post(f"cards/{claim['card']['id']}/complete", run=claim["run"], next=True))["next"]
        times.append(time.perf_counter() - began)
    await stage.api.call("DELETE", "/api/dispatcher/config")
    await asyncio.sleep(_METRICS_LAG)
    seconds, count = (now - then for now, then in zip(_passes(stage), before, strict=True))
    return seconds / count, statistics.median(times)


def _passes(stage: Stage) -> list[float]:
    text = stage.owner.api.get("/metrics").text
    return [float(re.search(rf"^dispatcher_pass_seconds_{part} (\S+)", text, re.M)[1]) for part in ("sum", "count")]


def _multiply(stage: Stage, card_id: str, count: int) -> None:
    """Copies a card that the API made, in SQL: importing millions would take most of the run."""
    with psycopg.connect(stage.instance.database_url, autocommit=True) as database:
        columns = [name for (name,) in database.execute(_COLUMNS)]
        values = ", ".join(_DIFFERENT.get(name, f'"{name}"') for name in columns)
        copies = {"id": card_id, "count": count - 1}
        database.execute(
            f"""INSERT INTO boards_card ({", ".join(f'"{name}"' for name in columns)})
                SELECT {values} FROM boards_card, generate_series(1, %(count)s::int) n WHERE id = %(id)s""",
            copies,
        )
        database.execute(
            """INSERT INTO boards_dependency (card_id, board_id, ref, blocker_id)
               SELECT card_id || '-' || n, board_id, ref, blocker_id
               FROM boards_dependency, generate_series(1, %(count)s::int) n WHERE card_id = %(id)s""",
            copies,
        )
        # Otherwise the load's own clean-up would be timed with the pass.
        database.execute("VACUUM ANALYZE boards_card, boards_dependency")
        database.execute("CHECKPOINT")
