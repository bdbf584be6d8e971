"""Actions on all cards that match a filter, or on a whole board."""

from typing import Any

import orjson
from rest_framework import serializers

from api.base import operation
from api.card_calls import CardFilter, CardSettings, labels
from api.serializers import Changed, Fields, Strict, text
from api.views.jobs import JobView, may_be_a_job
from boards import access
from core import limits
from dispatch_queue import bulk


class Selection(Strict):
    cards = serializers.ListField(
        child=serializers.CharField(max_length=limits.KEY), required=False, allow_empty=False, help_text="Ids or keys."
    )
    filter = CardFilter(required=False)

    def validate(self, attrs: Fields) -> Fields:
        if not attrs.get("cards") and all(value in (None, []) for value in attrs.get("filter", {}).values()):
            raise serializers.ValidationError("Say which cards, with 'cards' or a 'filter'.")
        return attrs


class BulkHolding(Selection):
    reason = text(limits.REASON)


class BulkEditing(Selection):
    set = CardSettings(required=False)
    add_labels = labels()
    remove_labels = labels()


class BulkView(JobView):
    def perform(self, kind: str, given: Fields) -> Any:
        arguments = orjson.loads(orjson.dumps(given))
        job = bulk.start_if_large(self.caller, kind, arguments)
        return self.answer_for(job) if job else bulk.perform(self.caller, kind, arguments)


class HoldMany(BulkView):
    @may_be_a_job(Changed)
    @operation(Changed, body=BulkHolding, bulk=True)
    def post(self, given: Fields) -> Any:
        """Hold many cards"""
        return self.perform("hold", given)


class ResumeMany(BulkView):
    @may_be_a_job(Changed)
    @operation(Changed, body=Selection, bulk=True)
    def post(self, given: Fields) -> Any:
        """Resume many cards"""
        return self.perform("resume", given)


class RerunMany(BulkView):
    @may_be_a_job(Changed)
    @operation(Changed, body=Selection, bulk=True)
    def post(self, given: Fields) -> Any:
        """Rerun many cards"""
        return self.perform("rerun", given)


class EditMany(BulkView):
    @may_be_a_job(Changed)
    @operation(Changed, body=BulkEditing, bulk=True)
    def post(self, given: Fields) -> Any:
        """Edit many cards alike"""
        # An unknown agent is refused even if no card matches.
        access.assignee_id(self.caller.owner_id, given.get("set", {}).get("assignee"))
        return self.perform("edit", given)


class DeleteMany(BulkView):
    @may_be_a_job(Changed)
    @operation(Changed, body=Selection, bulk=True)
    def post(self, given: Fields) -> Any:
        """Delete many cards"""
        return self.perform("delete", given)
