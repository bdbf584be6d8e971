"""One owner on the running instance, set up and checked through the public interfaces."""

import asyncio
import statistics
from collections import Counter
from collections.abc import Iterable
from typing import Any

import orjson

from benchmarks.wire import Wire
from tests.support.instance import Instance

#: Between samples of a latency, so that each starts from rest.
PAUSE = 0.05


class Stage:
    api: Wire

    def __init__(self, instance: Instance) -> None:
        self.instance, self.owner = instance, instance.new_owner(admin=True)
        self._wires: list[Wire] = []

    async def __aenter__(self) -> "Stage":
        self.api = await self.connect(self.owner.token)
        return self

    async def __aexit__(self, *_: object) -> None:
        for wire in self._wires:
            wire.close()

    async def connect(self, token: str = "") -> Wire:
        wire = await Wire.open(self.instance.port, token)
        self._wires.append(wire)
        # The server soon closes a connection that has never sent anything.
        await wire.call("GET", "/healthz")
        return wire

    async def enable(self) -> None:
        await self.api.call("PATCH", "/api/dispatcher/config", {"enabled": True})

    async def agent(self, name: str, boards: Iterable[str]) -> Wire:
        return await self.connect(await _add_agent(self.api, name, boards))

    async def agents(self, count: int, board: str) -> list[Wire]:
        """Made over several connections, so that both web processes work on it."""

        async def add(numbers: range) -> list[str]:
            api = await self.connect(self.owner.token)
            return [await _add_agent(api, f"agent-{n}", [board]) for n in numbers]

        tokens = await asyncio.gather(*(add(range(n, count, 4)) for n in range(4)))
        # Adding thousands takes longer than the server keeps an idle connection, so these are opened only now.
        self.api = await self.connect(self.owner.token)
        return [await self.connect(token) for some in tokens for token in some]

    def load(self, board: str, cards: Iterable[dict[str, Any]], **options: Any) -> None:
        """The answer is not parsed. That of a large dry run would stop this process's other clients for a second."""
        file = b"\n".join(map(orjson.dumps, cards))
        options = {"claimable": True, **options}
        answer = self.owner.api.post(f"/api/boards/{board}/import", files={"file": file}, data=options, timeout=600)
        answer.raise_for_status()

    async def until_waiting(self, count: int) -> None:
        async with asyncio.timeout(45):
            while sum(a["state"] == "waiting" for a in (await self.api.get("dispatcher/status"))["agents"]) < count:
                await asyncio.sleep(0.25)

    async def rows(self, path: str) -> list[Any]:
        found, link = [], f"/api/{path}&limit=500"
        while link:
            page = await self.api.call("GET", link.removeprefix("http://127.0.0.1"))
            found, link = found + page["results"], page["next"]
        return found

    async def check_finished_once(self, count: int) -> None:
        done = Counter(card["id"] for card in await self.rows("cards?status=done"))
        running = Counter(card["id"] for card in await self.rows("cards?status=in_progress"))
        for action, cards in (("card.claimed", done + running), ("card.completed", done)):
            entries = Counter(entry["card"] for entry in await self.rows(f"audit?action={action}"))
            if len(done) != count or entries != cards:
                raise AssertionError(f"{len(done)} of {count} cards are done, or one has no single {action} entry.")


async def _add_agent(api: Wire, name: str, boards: Iterable[str]) -> str:
    token = (await api.post("agents", name=name))["token"]
    for board in boards:
        await api.post("grants", agent=name, board=board)
    return token


def percentile(values: list[float], share: int) -> float:
    return statistics.quantiles(values, n=100, method="inclusive")[share - 1]
