"""A person's verbs on one card. An agent that reviews it shares two of them."""

from collections.abc import Callable
from typing import Any

from rest_framework import serializers

from api import work_calls
from api.base import ApiView, operation
from api.card_calls import Card
from api.serializers import Fields, Strict, name, text
from boards import access, models, representations
from boards.lifecycle import answers, operator_actions
from core import limits
from core.change import Change
from core.errors import Forbidden, Invalid
from dispatch_queue.agent_calls import claims


class Holding(Strict):
    reason = text(limits.REASON)


class Approval(work_calls.Approving):
    run = name(required=False, help_text="From an agent, its review. A person gives only `comment`.")


class Rejection(Approval):
    comment = text(limits.COMMENT, required=True, allow_blank=False, help_text="What the agent should change.")


class CardAnswer(Strict):
    answer = serializers.CharField(max_length=limits.COMMENT)


class _ActionView(ApiView):
    def one(self, card_id: str, verb: Callable[[Change, models.Card], object]) -> Fields:
        with self.change() as change:
            verb(change, access.find_card(self.caller, card_id))
            return representations.card(card_id)


class Hold(_ActionView):
    @operation(Card, body=Holding)
    def post(self, given: Fields, id: str) -> Any:
        """Stop a card, and end its run"""
        return self.one(id, lambda change, card: operator_actions.hold(change, [card], replace_reason=True, **given))


class Resume(_ActionView):
    @operation(Card)
    def post(self, given: Fields, id: str) -> Any:
        """Lift a card's hold"""
        return self.one(id, lambda change, card: operator_actions.resume(change, [card]))


class Rerun(_ActionView):
    @operation(Card)
    def post(self, given: Fields, id: str) -> Any:
        """Start a card afresh, whatever its state"""
        return self.one(id, lambda change, card: operator_actions.rerun(change, [card]))


class _VerdictView(_ActionView):
    def verdict(
        self, card_id: str, outcome: str, given: Fields, verb: Callable[[Change, models.Card, str], None]
    ) -> Any:
        if self.caller.agent_id:
            if "run" not in given:
                access.find_card(self.caller, card_id)
                raise Forbidden("An agent gives a verdict only in a review that it has claimed. Name its 'run'.")
            return claims.give_verdict(self.caller, card_id, outcome, **given)
        if given.keys() - {"comment"}:
            raise Invalid("A person's verdict takes only 'comment'.")
        return self.one(card_id, lambda change, card: verb(change, card, given.get("comment", "")))


class Approve(_VerdictView):
    @operation(Card, body=Approval, who="any", right=access.Right.REVIEW)
    def post(self, given: Fields, id: str) -> Any:
        """Accept a card that is in review"""
        return self.verdict(id, models.Outcome.APPROVED, given, operator_actions.approve)


class Reject(_VerdictView):
    @operation(Card, body=Rejection, who="any", right=access.Right.REVIEW)
    def post(self, given: Fields, id: str) -> Any:
        """Send a card in review back, to the same agent first"""
        return self.verdict(id, models.Outcome.REJECTED, given, operator_actions.reject)


class AnswerCard(_ActionView):
    @operation(Card, body=CardAnswer, right=access.Right.REVIEW)
    def post(self, given: Fields, id: str) -> Any:
        """Answer a card's question, which lifts its hold"""
        return self.one(id, lambda change, card: answers.answer(change, card, given["answer"]))
