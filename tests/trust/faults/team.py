"""A second owner, whose agents review each other, split cards, and ask their lead and a linked project."""

import re
from itertools import pairwise
from urllib.parse import urlsplit

from tests.trust.faults import plan

#: What a card's worker does besides finishing it. The cards take these in turn.
ERRANDS = ("split", "bus", "escalate", "rework")
_WORKERS = ("kim", "lou")
_LOST = ("run_ended",)


class Team:
    """Sets the team up, adds a card for every so many that the first owner adds, and is the team's person."""

    def __init__(self, new_line, token, quota):
        self.line, self.quota, self.posted, self.unfinished = new_line(token), quota, 0, 0

        def post(path, **body):
            return self.line.rest("POST", path, body)

        self.line.rest("PATCH", "dispatcher/config", plan.CONFIG | {"max_attempts": 10})
        agents = {"expert": {"boards": ["desk"]}, "lead": {"boards": ["team"]}}
        agents |= {name: {"boards": ["team"], "reports_to": "lead"} for name in _WORKERS}
        tokens = {name: post("agents", name=name, **fields)["token"] for name, fields in agents.items()}
        settings = {"review": True, "reviewers": ["lead", *_WORKERS], "agent_cards_claimable": True}
        self.line.rest("PATCH", "boards/team", settings)
        self.line.rest("PATCH", "boards/desk", {"answers_questions": True})
        post("links", boards=["team", "desk"])
        bus = urlsplit(post("boards/team/bus-token")["url"]).path
        self.members = [Member(new_line(token), name, bus) for name, token in tokens.items()]

    @property
    def left(self):
        return self.quota() - self.posted + self.unfinished

    def run(self):
        while True:
            while self.posted < self.quota():
                errand = ERRANDS[self.posted % len(ERRANDS)]
                card = {"board": "team", "title": f"{errand}-{self.posted}", "labels": ["claimable"]}
                self.line.rest("POST", "cards", card | ({"assignee": "kim"} if errand == "escalate" else {}))
                self.unfinished += 1
                self.posted += 1
            status = self.line.rest("GET", "dispatcher/status")
            counts = [board["cards"] for board in status["boards"]]
            self.unfinished = sum(sum(cards.values()) - cards["done"] - cards["cancelled"] for cards in counts)
            # A lead that a fault has silenced is rightly passed over.
            for item in status["needs_a_person"]:
                if item["kind"] == "question" and not item["cause"]:
                    answer = {"answer": _answer(item["detail"])}
                    self.line.rest("POST", f"cards/{item['card']}/answer", answer, may=["no_question"])
            self.line.shared.pause(0.5)

    def evidence(self, read_all):
        cards = read_all("cards", self.line)
        return [card | {"runs": read_all(f"cards/{card['id']}/runs", self.line)} for card in cards]


class Member:
    def __init__(self, line, name, bus):
        self.line, self.name, self.bus = line, name, bus

    def run(self):
        while True:
            if claim := self.line.rest("POST", "me/next", {"wait": 2}, may=_LOST):
                self.line.shared.pause(self.line.dice.uniform(0, 0.2))
                verb, body = self._decide(claim)
                path = f"cards/{claim['card']['id']}/{verb}"
                if self.line.rest("POST", path, {"run": claim["run"], **body}, may=_LOST):
                    self.line.shared.note("team", verb=verb, run=claim["run"])

    def _decide(self, claim):
        card, context = claim["card"], claim["context"]
        errand, question = card["title"].partition("-")[0], f"ask-{card['title']}"
        if claim["kind"] == "answer":
            return "complete", {"result": _answer(card["body"])}
        if claim["kind"] == "review":
            first_round = not any(note["outcome"] == "rejected" for note in context["notes"])
            return "reject" if errand == "rework" and first_round else "approve", {"comment": "Read it."}
        if errand == "split" and context["may_split"]:
            return "split", {"cards": [{"title": "part-1"}, {"title": "part-2", "blocked_on": ["1"]}]}
        if errand == "escalate" and not context["questions"]:
            return "ask", {"question": question}
        if errand == "bus" and not context["questions"]:
            self.line.tool(
                self.bus, "ask_agent", {"project": "desk", "question": question}, may=_LOST, run=claim["run"]
            )
        return "complete", {"result": " ".join(one["answer"] for one in context["questions"])}


def _answer(text):
    return plan.answer_to(re.search(r"ask-\w+-\d+", text)[0])


_OUTCOMES = {"approve": {"approved"}, "reject": {"rejected"}, "split": {"split"}, "ask": {"asked"}}


def breaches(notes, evidence):
    cards = evidence["team"]
    states = {run["id"]: run["state"] for card in cards for run in card["runs"]}
    for note in notes["team"]:
        if states.get(note["run"]) not in _OUTCOMES.get(note["verb"], {"completed", "rejected", "asked"}):
            yield "no lost write", f"{note['verb']} was acknowledged for {note['run']}: {states.get(note['run'])}"
    for card in cards:
        if card["status"] != "done" and (card["kind"], card["status"]) != ("answer", "cancelled"):
            yield "finished", f"card {card['title']} is {card['status']}"
        elif card["kind"] == "work":
            yield from _of_card(card, [other for other in cards if other["parent"] == card["id"]])


def _of_card(card, children):
    title, errand = card["title"], card["title"].partition("-")[0]
    claims = [run for run in card["runs"] if run["claimed_at"]]
    if any(earlier["ended_at"] > later["claimed_at"] for earlier, later in pairwise(claims)):
        yield "one live run", f"claims of {title} overlap"
    work = [run for run in claims if run["kind"] == "work" and run["state"] in ("completed", "rejected")]
    verdicts = [run for run in claims if run["kind"] == "review" and run["state"] in ("approved", "rejected")]
    if [run["state"] for run in verdicts] != ["rejected"] * (errand == "rework") + ["approved"]:
        yield "review", f"{title} has the verdicts {[run['state'] for run in verdicts]}"
    for verdict in verdicts:
        if any(run["agent"] == verdict["agent"] and run["ended_at"] <= verdict["claimed_at"] for run in work):
            yield "review", f"{verdict['agent']} reviewed its own work on {title}"
    if errand == "split":
        ends = [child["runs"][-1]["ended_at"] for child in children]
        if len(ends) != 2 or max(ends) > work[-1]["claimed_at"]:
            yield "split", f"{title} has {len(ends)} subtasks, or did not wait for them"
    if errand in ("bus", "escalate") and plan.answer_to(f"ask-{title}") not in work[-1]["result"]:
        yield "question", f"{title} was finished without its answer"
