"""Goes through the audit log in order, and holds each offer, claim and result to the dispatch rules."""

from collections import defaultdict

from tests.trust.faults import plan

_CAPS = {agent.name: agent.cap for agent in plan.AGENTS}
_ENDINGS = {
    *("card.offer_expired", "card.offer_withdrawn", "card.failed", "card.released"),
    *("card.claim_expired", "card.claim_cancelled", "card.claim_withdrawn"),
}


class Replay:
    def __init__(self, evidence):
        self.entries = evidence["audit"]
        self.posted = {note["card"]: note["posted"] for note in evidence["journal"] if note["what"] == "card"}
        self.ids = {card["key"]: card_id for card_id, card in self.posted.items()}
        self.grants = set()
        #: By board: the unfinished cards, in the order of their making.
        self.open = defaultdict(dict)
        #: By card: its live run and that run's agent.
        self.live = {}
        self.done, self.held = set(), set()
        #: Cards that may be in a back-off, which the log does not show.
        self.set_back = set()
        self.just_offered = []

    def breaches(self):
        for entry in self.entries:
            if entry["action"] != "card.assigned":
                yield from self._check_priorities()
            for rule, detail in self._apply(entry):
                yield rule, f"audit entry {entry['id']} ({entry['action']} {entry['card']}): {detail}"
        for card in self.held:
            yield "finished", f"card {card} needed a person"

    def _apply(self, entry):
        action, card, board, changes = entry["action"], entry["card"], entry["board"], entry["changes"]
        if card and card not in self.posted:
            return
        if action == "grant.given":
            self.grants.add((changes["agent"], board))
        elif action == "grant.revoked":
            self.grants.discard((changes["agent"], board))
        elif action == "card.created":
            self.open[board][card] = self.posted[card]
        elif action == "card.assigned":
            agent = changes["assignee"]
            if sum(holder == agent for _, holder in self.live.values()) >= _CAPS[agent]:
                yield "cap", f"{agent} was at its cap already"
            self.just_offered.append(card)
            yield from self._start(card, board, changes["run"], agent)
        elif action == "card.claimed":
            yield from self._start(card, board, changes["run"], entry["actor"].removeprefix("agent:"))
        elif action == "card.completed":
            yield from self._complete(card, board, changes, entry["actor"].removeprefix("agent:"))
        elif action in _ENDINGS:
            if self.live.pop(card, [None])[0] != changes["run"]:
                yield "one live run", "the run that ended was not the live one"
            if action in ("card.failed", "card.claim_expired", "card.released"):
                self.set_back.add(card)
        elif action == "card.held":
            self.held.add(card)
        elif action == "card.attempt_refunded":
            self.held.discard(card)

    def _start(self, card, board, run, agent):
        if self.live.get(card, (run, agent)) != (run, agent):
            yield "one live run", f"{self.live[card][0]} was still live"
        if card in self.done:
            yield "one result", "it had a result already"
        if (agent, board) not in self.grants:
            yield "grant", f"{agent} had no grant on {board}"
        if self.posted[card].get("assignee", agent) != agent:
            yield "grant", f"it is pinned to another agent than {agent}"
        if ahead := self._waits_for(card):
            yield "order", f"{ahead} was unfinished"
        self.live[card] = (run, agent)

    def _complete(self, card, board, changes, agent):
        if card in self.done:
            yield "one result", "it had a result already"
        if self.live.pop(card, None) != (None if changes.get("late") else (changes["run"], agent)):
            yield "one live run", "the result was not the live run's"
        if (agent, board) not in self.grants:
            yield "grant", f"{agent} had no grant on {board}"
        self.done.add(card)
        self.open[board].pop(card, None)

    def _waits_for(self, card_id):
        card = self.posted[card_id]
        unfinished = self.open[card["board"]]
        first = next(iter(unfinished.values()), card)
        stage = {"sequential": "position", "waves": "wave"}.get(plan.BOARDS[card["board"]])
        if stage and first[stage] < card[stage]:
            return first["key"]
        return next((key for key in plan.blockers_of(card) if self.ids.get(key) in unfinished), None)

    def _check_priorities(self):
        """When a pass ends, no card that it passed over is ahead of one that it offered to the same agents."""
        for offered in self.just_offered:
            card = self.posted[offered]
            for other_id, other in self.open[card["board"]].items():
                ahead = (other["priority"], -other["position"]) > (card["priority"], -card["position"])
                alike = other.get("assignee") == card.get("assignee")
                passed_over = ahead and alike and other_id not in self.live and other_id not in self.set_back
                if passed_over and not self._waits_for(other_id):
                    yield "priority", f"{card['key']} was offered while {other['key']} was ready"
        self.just_offered = []
