from typing import Any

from rest_framework import serializers

from api.base import ApiView, operation
from api.serializers import Fields, Strict
from boards.lifecycle.runs import Offer
from dispatch_queue import attention, configuring, status
from dispatch_queue.models import Config
from dispatch_queue.scheduler import passes


class Assignment(Strict):
    card = serializers.CharField()
    agent = serializers.CharField()
    board = serializers.CharField()
    why = serializers.CharField()


class Assignments(Strict):
    assignments = Assignment(many=True)


class Switch(Strict):
    enabled = serializers.BooleanField(required=False, help_text="First switch dispatch on or off.")


class Passed(Assignments):
    enabled = serializers.BooleanField()


class Need(Strict):
    kind = serializers.CharField()
    key = serializers.CharField()
    detail = serializers.CharField()
    board = serializers.CharField(allow_null=True)
    card = serializers.CharField(allow_null=True)
    agent = serializers.CharField(allow_null=True)
    cure = serializers.CharField()
    cause = serializers.CharField(allow_null=True)


class Needs(Strict):
    needs_a_person = Need(many=True)


class LastPass(Strict):
    at = serializers.DateTimeField()
    seconds = serializers.FloatField()
    assigned = serializers.IntegerField()


class BoardStatus(Strict):
    slug = serializers.CharField()
    order = serializers.CharField()
    in_config = serializers.BooleanField()
    stage = serializers.IntegerField(allow_null=True, help_text="The position or wave that is open.")
    ready = serializers.IntegerField()
    offered = serializers.IntegerField()
    claimed = serializers.IntegerField()
    held = serializers.IntegerField()
    cards = serializers.DictField(child=serializers.IntegerField(), help_text="By status.")


class LiveRun(Strict):
    card = serializers.CharField()
    key = serializers.CharField(allow_null=True)
    title = serializers.CharField()
    state = serializers.CharField()
    since = serializers.DateTimeField()


class AgentStatus(Strict):
    name = serializers.CharField()
    model = serializers.CharField()
    state = serializers.CharField()
    detail = serializers.CharField()
    max_concurrent = serializers.IntegerField()
    cards = LiveRun(many=True)
    runs_today = serializers.IntegerField()
    cost_today = serializers.FloatField()
    last_seen = serializers.DateTimeField(allow_null=True)


class Overview(Needs):
    enabled = serializers.BooleanField()
    last_pass = LastPass(allow_null=True)
    boards = BoardStatus(many=True)
    agents = AgentStatus(many=True)


def _assignments(offers: list[Offer]) -> Fields:
    return {"assignments": [{"card": o.card_id, "agent": o.agent_name, "board": o.board, "why": o.why} for o in offers]}


class Preview(ApiView):
    @operation(Assignments)
    def get(self, given: Fields) -> Any:
        """What a pass would do now, also while dispatch is off"""
        return _assignments(passes.preview(self.caller.owner_id))


class Pass(ApiView):
    @operation(Passed, body=Switch)
    def post(self, given: Fields) -> Any:
        """Run one pass now"""
        if not given:
            offers = passes.dispatch(self.caller.owner_id)
        else:
            with self.change() as change:
                offers = list(passes.run(change, configuring.configure(change, **given)).values())
        return {"enabled": Config.of(self.caller.owner_id).enabled, **_assignments(offers)}


class Status(ApiView):
    @operation(Overview)
    def get(self, given: Fields) -> Any:
        """What is going on, per board and agent"""
        return status.status(self.caller.owner_id)


class Attention(ApiView):
    @operation(Needs)
    def get(self, given: Fields) -> Any:
        """What will not come right without a person"""
        return {"needs_a_person": attention.needs_a_person(Config.of(self.caller.owner_id))}
