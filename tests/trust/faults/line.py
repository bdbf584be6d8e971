"""A client's line to the server. It repeats a call until there is an answer, as docs/guarantees.md tells clients to."""

import secrets
import threading
import time
from dataclasses import dataclass, field
from functools import partial

import httpx2

from tests.trust.tools import call_tool, outcome


class Over(Exception):
    """The run has ended."""


@dataclass
class Shared:
    """What the clients of one run have in common."""

    instance: object
    #: What each client was told, in its own words.
    journal: list = field(default_factory=list)
    #: The share of answers that get lost just now.
    losing: float = 0
    #: How many cards the neighbour edits at once.
    bulk: int = 0
    #: The agents that are frozen, and those that fail every card, just now.
    frozen: set = field(default_factory=set)
    broken: set = field(default_factory=set)
    over: threading.Event = field(default_factory=threading.Event)

    def note(self, what, **facts):
        self.journal.append({"what": what, "at": time.monotonic(), **facts})

    def pause(self, seconds):
        if self.over.wait(seconds):
            raise Over


class Line:
    def __init__(self, shared, dice, token=None):
        self.shared, self.dice = shared, dice
        self.client = shared.instance.client(token)
        #: When the attempt that was last answered began, and whether others came before it.
        self.sent_at, self.repeated = 0, False
        #: The last call's problem document, if it was refused.
        self.refusal = {}

    def rest(self, method, path, body=None, *, may=()):
        """The answer's JSON. None for no content, or for a refusal whose code is in `may`."""
        key = {"Idempotency-Key": secrets.token_hex(8)}
        return self._insist(path, partial(self.client.request, method, f"/api/{path}", json=body, headers=key), may)

    def tool(self, path, name, arguments, *, may=(), again=None, run=None):
        """`again` adds arguments to each attempt but the first."""

        def send(**options):
            added = again if again and self.repeated else {}
            return call_tool(self.client, path, name, arguments | added, run, **options)

        return self._insist(name, send, may)

    def _insist(self, call, send, may):
        self.repeated = False
        while (answer := self._attempt(send)) is None or answer[0] in (429, 503):
            self.shared.note("repeat", call=call)
            self.repeated = True
            self.shared.pause(self.dice.uniform(0.05, 0.3))
        status, body = answer
        self.refusal = body if status >= 400 else {}
        if status < 400:
            return body
        if body.get("code") not in may:
            self.shared.note("surprise", call=call, status=status, body=body)
            self.shared.pause(0.2)
        return None

    def _attempt(self, send):
        self.shared.pause(0)
        lost = self.dice.random() < self.shared.losing
        # Half of the lost answers are lost by hanging up while the server is at work.
        patience = self.dice.uniform(0.001, 0.02) if lost and self.dice.random() < 0.5 else 60
        self.sent_at = time.monotonic()
        try:
            response = send(timeout=httpx2.Timeout(60, read=patience))
        except httpx2.TransportError:
            return None
        return None if lost else outcome(response)
