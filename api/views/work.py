from typing import Any

from api import work_calls
from api.base import ApiView, operation
from api.card_calls import Card
from api.serializers import Fields
from api.work_calls import (
    Asking,
    Beat,
    Claim,
    Completed,
    Completing,
    Failing,
    Lease,
    Offers,
    Questioning,
    Releasing,
    Renewal,
    Splitting,
    Waiting,
)
from boards.lifecycle import runs
from dispatch_queue.agent_calls import claims, long_poll


class Next(ApiView):
    @operation(Claim, body=Asking, query=Waiting, who="agent", or_nothing=True, keyed=True, batched=True)
    async def post(self, given: Fields) -> Any:
        """Wait for an offer, and claim it"""
        return await long_poll.next_claim(self.caller, key=self.idempotency_key, **given)


class Inbox(ApiView):
    @operation(Offers, query=Waiting, who="agent", batched=True)
    async def get(self, given: Fields) -> Any:
        """The agent's offers and claims
        With `wait`, it waits until there is an offer."""
        return await long_poll.inbox(self.caller, **given)


class ClaimCard(ApiView):
    @operation(Claim, body=Lease, who="agent", keyed=True)
    def post(self, given: Fields, id: str) -> Any:
        """Claim a card, offered or not"""
        return claims.claim(self.caller, id, key=self.idempotency_key, **given)


class Heartbeat(ApiView):
    @operation(Renewal, body=Beat, who="agent")
    def post(self, given: Fields, id: str) -> Any:
        """Renew a claim's lease, and get people's edits and comments since"""
        return runs.heartbeat(self.caller, id, **given)


class Complete(ApiView):
    @operation(Completed, body=Completing, who="agent", batched=True)
    async def post(self, given: Fields, id: str) -> Any:
        """Hand in a result"""
        return await work_calls.complete(self.caller, id, given)


class Fail(ApiView):
    @operation(Card, body=Failing, who="agent")
    def post(self, given: Fields, id: str) -> Any:
        """Report a failed attempt"""
        return claims.fail(self.caller, id, **given)


class Release(ApiView):
    @operation(Card, body=Releasing, who="agent")
    def post(self, given: Fields, id: str) -> Any:
        """Give a card back, at no cost in attempts"""
        return claims.release(self.caller, id, **given)


class Ask(ApiView):
    @operation(Card, body=Questioning, who="agent")
    def post(self, given: Fields, id: str) -> Any:
        """Ask a question of the agent's manager, or of a person
        This ends the run, and holds the card until the answer. It costs no attempt."""
        return claims.ask(self.caller, id, **given)


class Split(ApiView):
    @operation(Card, body=Splitting, who="agent")
    def post(self, given: Fields, id: str) -> Any:
        """Split a claimed card into subtasks
        This ends the run. The card waits for them, and then comes back with their results."""
        return work_calls.split(self.caller, id, given)
