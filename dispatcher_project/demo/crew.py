"""The example agents. They only pretend to work, but every call that they make is a real one."""

import asyncio
import secrets

from dispatcher_project.demo import plan, repository
from dispatcher_project.demo.setting_up import Keys
from harness.server import Json, Refused, Server

WORK_SECONDS = 0.8
WAIT_SECONDS = 10


class Crew:
    def __init__(self, keys: Keys) -> None:
        self._keys = keys
        self._owner = Server(keys.url, keys.owner_token)
        self._bus = Server(keys.url, "unused")  # On the bus, the path is the credential.
        self._finished = asyncio.Event()

    async def run(self) -> None:
        async with asyncio.TaskGroup() as crew:
            for name in plan.AGENTS:
                crew.create_task(self._work_as(name))
            for board in plan.BOARDS:
                crew.create_task(self._answer_for(board))
            await self._finished.wait()
            await repository.build(self._keys.url, self._keys.owner_token)
            print(
                "\nThe example agents still wait: `dispatcher add TITLE --board web` gives them a card, and so does\n"
                f"the console, at {self._keys.url}/admin/. Ctrl-C stops the demo.\n",
                flush=True,
            )

    async def _work_as(self, name: str) -> None:
        agent = Server(self._keys.url, self._keys.agent_tokens[name])
        try:
            while True:
                asking = {"wait": WAIT_SECONDS, "lease_seconds": 60}
                if claim := await agent.insist("POST", "/api/me/next", asking, key=secrets.token_hex()):
                    await self._work_on(claim, agent, name)
        except Refused as refusal:
            say(name, f"stops: {refusal.problem['detail']}")

    async def _work_on(self, claim: Json, agent: Server, name: str) -> None:
        card = claim["card"]
        label = f"{card['board']}/{card['key'] or card['id']}"
        say(name, f'took {label} "{card["title"]}"', await self._why(claim))
        if card["key"] in plan.QUESTIONS:
            await self._ask(name, card["board"], *plan.QUESTIONS[card["key"]])
        await asyncio.sleep(WORK_SECONDS)
        try:
            result = {"run": claim["run"], "result": f"Pretended to: {card['title']}"}
            await agent.insist("POST", f"/api/cards/{card['id']}/complete", result)
        except Refused as refusal:
            say(name, f"lost {label}: {refusal.problem['detail']}")
        else:
            say(name, f"finished {label}")
            await self._notice_the_end()

    async def _why(self, claim: Json) -> str:
        card = claim["card"]
        path = f"/api/audit?card={card['id']}&action=card.assigned&newest=true&limit=1"
        reasons = [f"priority {card['priority']}"]
        if earlier := [one["key"] or one["card"] for one in claim["context"]["results"]]:
            reasons.append(f"unblocked by {' and '.join(earlier)}")
        reasons += [entry["changes"]["why"] for entry in (await self._owner.insist("GET", path))["results"]]
        return f"why: {'; '.join(reasons)}"

    async def _notice_the_end(self) -> None:
        cards = (await self._owner.insist("GET", "/api/cards?limit=500"))["results"]
        if not self._finished.is_set() and all(card["status"] in ("done", "cancelled") for card in cards):
            self._finished.set()
            print(f"\nThe plan is finished: {len(cards)} cards.\n", flush=True)

    async def _ask(self, name: str, board: str, project: str, question: str) -> None:
        say(name, f"asks {project} over the bus: {question}")
        reply = await self._tool(board, "ask_agent", project=project, question=question, wait_seconds=WAIT_SECONDS)
        # The first and last lines are the frame that marks it, for a model, as another project's words.
        answer = " ".join((reply.get("answer") or "").splitlines()[1:-1])
        say(name, f"hears from {project}: {answer}" if answer else f"has no answer from {project}")

    async def _answer_for(self, board: str) -> None:
        while "open_questions" in (mail := await self._tool(board, "check_messages", wait_seconds=WAIT_SECONDS)):
            for asked in mail["open_questions"]:
                await self._tool(board, "answer_agent", question_id=asked["question_id"], answer=plan.ANSWERS[board])

    async def _tool(self, board: str, name: str, **arguments: object) -> Json:
        """An MCP tool's result, or the problem with the call."""
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}}
        try:
            reply = await self._bus.insist("POST", self._keys.bus_paths[board], call)
        except Refused as refusal:
            return refusal.problem
        return reply["result"]["structuredContent"]


def say(name: str, line: str, detail: str = "") -> None:
    # A card's title is whatever somebody typed, and must not steer the terminal.
    lines = ["".join(filter(str.isprintable, text)) for text in (line, detail) if text]
    print(f"{name:<10}" + ("\n" + " " * 12).join(lines), flush=True)
