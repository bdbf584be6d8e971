"""What an agent's calls on its work take and give, over REST and MCP alike."""

from typing import Any

from rest_framework import serializers

from agents.tokens import Caller
from api.card_calls import Card
from api.serializers import Fields, Number, Strict, text
from boards.lifecycle.completions import Completion
from core import limits
from dispatch_queue.agent_calls import long_poll


class Waiting(Strict):
    wait = Number(required=False, min_value=0, help_text=f"Seconds. More than {limits.WAIT_SECONDS} counts as that.")


class Lease(Strict):
    lease_seconds = serializers.IntegerField(required=False, allow_null=True, min_value=1, max_value=limits.SECONDS)


class Asking(Waiting, Lease):
    pass


class OnRun(Strict):
    run = serializers.CharField(max_length=limits.NAME)


class Beat(OnRun, Lease):
    pass


class Ending(OnRun):
    cost = Number(required=False, allow_null=True, min_value=0, max_value=limits.NUMBER)


class Setback(Ending):
    reason = text(limits.REASON)


class Completing(Ending, Lease):
    result = text(limits.RESULT, allow_null=True)
    next = serializers.BooleanField(required=False, help_text="Also claim the next card, if there is one.")


class EarlierResult(Strict):
    card = serializers.CharField()
    key = serializers.CharField(allow_null=True)
    title = serializers.CharField()
    result = serializers.CharField()


class Note(Strict):
    agent = serializers.CharField()
    outcome = serializers.CharField()
    text = serializers.CharField()


class Remark(Strict):
    author = serializers.CharField()
    body = serializers.CharField()


class Context(Strict):
    instructions = serializers.CharField()
    results = EarlierResult(many=True)
    notes = Note(many=True)
    comments = Remark(many=True)


class Renewal(Strict):
    run = serializers.CharField()
    lease_expires_at = serializers.DateTimeField()


class Claim(Renewal):
    card = Card()
    context: Any = Context()


class Completed(Strict):
    card = Card()
    next = Claim(allow_null=True)


class Offers(Strict):
    offers = Card(many=True)
    claims = Claim(many=True)


async def complete(agent: Caller, card_id: str, given: Fields) -> Fields:
    completion = Completion(agent, card_id, given["run"], given.get("result") or "", given.get("cost"))
    return await long_poll.complete(
        completion, next_card=given.get("next", False), lease_seconds=given.get("lease_seconds")
    )
