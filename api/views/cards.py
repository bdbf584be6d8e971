from typing import Any

from drf_spectacular.utils import extend_schema_field
from rest_framework import serializers

from api import card_calls
from api.base import ApiView, operation
from api.card_calls import Card, CardInput, CardQuery, Comment
from api.paging import PageQuery, page_of
from api.serializers import Fields, Strict, StrictModel
from api.work_calls import Evidence
from boards import access, models, representations
from boards.lifecycle import cards
from dispatch_queue.agent_calls import long_poll
from dispatch_queue.agent_calls.new_cards import NewCard
from dispatch_queue.scheduler import explain


class Reason(Strict):
    code = serializers.CharField()
    detail = serializers.CharField()


class Reasons(Strict):
    reasons = Reason(many=True)


class Run(StrictModel):
    agent = serializers.CharField(source="agent_name")
    state = serializers.CharField(help_text="`offered` or `claimed` while it is live, then its outcome.")
    evidence = serializers.SerializerMethodField()

    class Meta:
        model = models.Run
        fields = (
            *("id", "agent", "state", "started_at", "claimed_at", "expires_at", "ended_at", "reason", "result"),
            *("cost", "tokens", "review", "answer", "evidence", "kind"),
        )

    @extend_schema_field(Evidence(allow_null=True))
    def get_evidence(self, run: models.Run) -> Fields | None:
        return representations.evidence_of(run)


class Cards(ApiView):
    @operation(page_of(Card), query=CardQuery, who="any")
    def get(self, given: Fields) -> Any:
        """List cards
        Oldest first, or with `ready=true` in the order in which they are dispatched."""
        return card_calls.listing(self.caller, given, self.link)

    @operation(Card, body=CardInput, who="any", status=201, batched=True)
    async def post(self, given: Fields) -> Any:
        """Create a card
        It is dispatched once it has the label `claimable`. An agent needs the grant `project_tasks_manage`."""
        return await long_poll.create(NewCard(self.caller, given, self.creation_key()))


class OneCard(ApiView):
    @operation(Card, who="any")
    def get(self, given: Fields, id: str) -> Any:
        """Read a card"""
        return card_calls.get(self.caller, id)

    @operation(Card, body=CardInput, who="any")
    def patch(self, given: Fields, id: str) -> Any:
        """Edit a card
        An offer or claim that the edit makes invalid ends with it."""
        with self.change() as change:
            return card_calls.edit(change, self.caller, id, given)

    @operation()
    def delete(self, given: Fields, id: str) -> None:
        """Delete a card"""
        with self.change() as change:
            cards.delete_cards(change, [access.find_card(self.caller, id)])


class Why(ApiView):
    @operation(Reasons, who="any")
    def get(self, given: Fields, id: str) -> Any:
        """Why a card waits"""
        return explain.why(access.find_card(self.caller, id))


class Comments(ApiView):
    @operation(page_of(Comment), query=PageQuery, who="any")
    def get(self, given: Fields, id: str) -> Any:
        """A card's comments, oldest first"""
        return self.page(access.find_card(self.caller, id).comments.all(), ["id"], given, Comment)

    @operation(Comment, body=Comment, who="any", right=access.Right.REVIEW, status=201)
    def post(self, given: Fields, id: str) -> Any:
        """Comment on a card"""
        return self.create(lambda change: card_calls.comment(change, self.caller, id, given["body"]))


class Runs(ApiView):
    @operation(page_of(Run), query=PageQuery, who="any")
    def get(self, given: Fields, id: str) -> Any:
        """A card's offers and claims, oldest first"""
        runs = access.find_card(self.caller, id).runs.select_related("evidence")
        return self.page(runs, ["started_at", "id"], given, Run)
