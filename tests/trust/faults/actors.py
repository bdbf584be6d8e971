"""The clients. Each writes in the journal what the server acknowledged."""

import itertools
import re
import time
from concurrent.futures import ThreadPoolExecutor

from tests.trust.faults import plan

_TOOLS = {"heartbeat": "heartbeat", "complete": "complete_card", "fail": "fail_card", "release": "release_card"}
# An agent that has lost its grant no longer sees the card.
_LOST = ("run_ended", "not_found")
_TAKEN = ("already_claimed", "not_waiting", "not_found", "out_of_turn", "not_due", "backing_off")
_WAIT = 2


class Hand:
    """One of an agent's threads."""

    def __init__(self, line, agent):
        self.line, self.agent = line, agent
        self.shared, self.dice = line.shared, line.dice

    def run(self):
        while True:
            for claim in self._fetch():
                while claim:
                    claim = self._work(claim)

    def _fetch(self):
        if self.agent.style == "next":
            return [self.line.rest("POST", "me/next", {"wait": _WAIT}, may=_LOST)]
        if self.agent.style == "mcp":
            answer = self.line.tool("/mcp", "next_card", {"wait_seconds": _WAIT}) or {"claims": []}
            return answer.get("claims", [answer])
        offers = (self.line.rest("GET", f"me/inbox?wait={_WAIT}") or {"offers": []})["offers"]
        return (self.line.rest("POST", f"cards/{card['id']}/claim", may=_TAKEN + _LOST) for card in offers)

    def _work(self, claim):
        """Returns the next claim, if it was given one."""
        on = {"card": claim["card"]["id"], "run": claim["run"], "agent": self.agent.name}
        self.shared.note("claim", **on)
        self.shared.pause(self.dice.uniform(0, 0.2))
        while self.agent.name in self.shared.frozen:
            self.shared.pause(0.05)
        if self.agent.name in self.shared.broken:
            self.shared.note("mishap", **on)
            self._tell("fail", on, reason="This agent is broken.")
            return None
        # Only a first attempt goes wrong by chance, so that no card rightly runs out of attempts.
        luck = 0.5 if claim["context"]["notes"] else self.dice.random()
        if not 0.02 <= luck <= 0.95:
            self.shared.note("mishap", **on)
        if luck < 0.01:
            return None  # It crashed.
        if luck < 0.02:
            self.shared.pause(plan.CONFIG["lease_seconds"] + self.dice.uniform(0, 3))
        if self.dice.random() < 0.3 and not self._tell("heartbeat", on):
            return self._resume(on)
        if self.dice.random() < 0.1:
            body = f"Note on {on['run']} {self.dice.random()}"
            if self.line.rest("POST", f"cards/{on['card']}/comments", {"body": body}, may=_LOST):
                self.shared.note("comment", **on, body=body)
        if luck > 0.95:
            self._tell(self.dice.choice(("fail", "release")), on, reason="Bad luck.")
            return None
        more = self.agent.style != "inbox" and self.dice.random() < 0.5
        answer = self._tell("complete", on, result=f"Result of {on['run']}", next=more)
        return answer["next"] if answer else self._resume(on)

    def _resume(self, on):
        """Takes the card back if its lease ran out, as docs/guarantees.md tells agents to."""
        self._tell("heartbeat", on)
        if self.line.refusal.get("outcome") == "expired":
            return self.line.rest("POST", f"cards/{on['card']}/claim", may=_TAKEN + _LOST)
        return None

    def _tell(self, verb, on, **body):
        if self.agent.style == "mcp":
            answer = self.line.tool("/mcp", _TOOLS[verb], {"card": on["card"], "run": on["run"], **body}, may=_LOST)
        else:
            answer = self.line.rest("POST", f"cards/{on['card']}/{verb}", {"run": on["run"], **body}, may=_LOST)
        if answer:
            self.shared.note(verb, **on, **body, sent_at=self.line.sent_at)
        return answer


class Owner:
    """Adds the cards as it is allowed to, so that there is work in flight at every fault."""

    def __init__(self, line, cards):
        self.line, self.cards = line, cards
        self.allowed = self.posted = 0

    def run(self):
        line, grant = self.line, None
        for card in self.cards:
            while self.posted >= self.allowed:
                line.shared.pause(0.01)
            if made := line.rest("POST", "cards", card):
                line.shared.note("card", card=made["id"], posted=card)
            if self.posted % 25 == 0:
                grant = line.rest("POST", "grants", plan.WAVERING)
            elif self.posted % 25 == 15 and grant:
                line.rest("DELETE", f"grants/{grant['id']}", may=["not_found"])
            self.posted += 1


class Neighbour:
    """Another owner, whose bulk edit ends the runs of agents that are sending heartbeats."""

    def __init__(self, instance, cards):
        self.api = instance.new_owner().api
        backlog = "key,title\n" + "".join(f"n{n},Card {n}\n" for n in range(cards))
        self._post("boards/big/import", files={"file": ("big.csv", backlog)}, data={"claimable": "true"})
        self.agents = [instance.client(self._post("agents", json={"name": name})["token"]) for name in "abcdefgh"]
        for name in "abcdefgh":
            self._post("grants", json={"agent": name, "board": "big"})

    def hold_everything(self):
        cards = self.api.get("/api/cards", params={"limit": len(self.agents)}).json()["results"]
        with ThreadPoolExecutor(len(self.agents)) as threads:
            for agent, card in zip(self.agents, cards, strict=True):
                run = agent.post(f"/api/cards/{card['id']}/claim").json()["run"]
                threads.submit(self._beat, agent, card["id"], run)
            self._post("cards/hold", json={"filter": {"board": "big"}})
        self._post("cards/resume", json={"filter": {"board": "big"}})

    def _beat(self, agent, card, run):
        deadline = time.monotonic() + 300
        while agent.post(f"/api/cards/{card}/heartbeat", json={"run": run}).is_success and time.monotonic() < deadline:
            time.sleep(0.2)

    def _post(self, path, **options):
        return self.api.post(f"/api/{path}", timeout=300, **options).raise_for_status().json()


class Project:
    """Answers what it is asked, and asks a question for every so many cards that the owner adds."""

    def __init__(self, line, slug, path, quota):
        self.line, self.slug, self.path, self.quota = line, slug, path, quota
        self.asked, self.unanswered = 0, set()
        self.settled = False

    def run(self):
        others = itertools.cycle(slug for slug in plan.PROJECTS if slug != self.slug)
        while True:
            if self.asked < self.quota():
                self.settled = False
                self._ask(next(others))
            self._check(0 if self.asked < self.quota() else 1)
            self.settled = self.asked >= self.quota() and not self.unanswered

    def _ask(self, target):
        text = f"ask-{self.slug}-{self.asked}"
        arguments = {"project": target, "question": text, "wait_seconds": self.line.dice.choice((0, 0.5))}
        if asked := self.line.tool(self.path, "ask_agent", arguments):
            self.line.shared.note("question", question=asked["question_id"], text=text)
            self.unanswered.add(asked["question_id"])
            if asked["status"] == "answered":
                self._hear(asked, replayed=False)
        self.asked += 1
        if self.line.repeated:
            self._check(0, replay=True)

    def _check(self, wait, **arguments):
        # An answer that got lost on its way here counts as reported, so a repeated call asks for a replay.
        mail = self.line.tool(self.path, "check_messages", {"wait_seconds": wait, **arguments}, again={"replay": True})
        replayed = self.line.repeated or bool(arguments)
        for answer in mail["answers"] if mail else ():
            self._hear(answer, replayed)
        for question in mail["open_questions"] if mail else ():
            answer = plan.answer_to(re.search(r"ask-\w+-\d+", question["question"])[0])
            if self.line.tool(self.path, "answer_agent", {"question_id": question["question_id"], "answer": answer}):
                self.line.shared.note("answer", question=question["question_id"], text=answer)

    def _hear(self, answer, replayed):
        if not replayed or answer["question_id"] in self.unanswered:
            self.line.shared.note("heard", question=answer["question_id"], text=answer["answer"], replayed=replayed)
        self.unanswered.discard(answer["question_id"])
