from typing import Any

from rest_framework import serializers

from api.base import ApiView, operation
from api.serializers import Fields, Strict
from api.views.dispatcher import Needs
from api.work_calls import Checked, Landing, report_branch
from boards import access, representations
from dispatch_queue.report import report


class Tip(Checked):
    at = serializers.DateTimeField(allow_null=True)


class ReportQuery(Strict):
    since = serializers.DateTimeField(required=False, help_text="Default: from the start.")


class Spending(Strict):
    agent = serializers.CharField(allow_null=True)
    cost = serializers.FloatField(allow_null=True)
    tokens = serializers.IntegerField(allow_null=True)


class AgentSpending(Spending):
    runs = serializers.IntegerField()


class ReportedCard(Spending):
    id = serializers.CharField()
    key = serializers.CharField(allow_null=True)
    title = serializers.CharField()
    status = serializers.CharField()
    run = serializers.CharField(allow_null=True)
    at = serializers.DateTimeField()
    commit = serializers.CharField(allow_null=True)
    saved = serializers.CharField(allow_null=True)
    reason = serializers.CharField(help_text="The question, or the reason for the review or the failure.")


class Report(Needs):
    board = serializers.CharField()
    since = serializers.DateTimeField(allow_null=True)
    branch = Tip(allow_null=True)
    counts = serializers.DictField(child=serializers.IntegerField())
    landed = ReportedCard(many=True)
    in_review = ReportedCard(many=True)
    questions = ReportedCard(many=True)
    failures = ReportedCard(many=True)
    cost_by_agent = AgentSpending(many=True)


class Branch(ApiView):
    @operation(Tip, who="any")
    def get(self, given: Fields, slug: str) -> Any:
        """How the tip of a board's branch stands"""
        return representations.branch(access.find_board(self.caller, slug).pk)

    @operation(Tip, body=Landing, who="any")
    def post(self, given: Fields, slug: str) -> Any:
        """Say how the tip of a board's branch stands"""
        with self.change() as change:
            return report_branch(change, self.caller, slug, given)


class BoardReport(ApiView):
    @operation(Report, query=ReportQuery, bulk=True)
    def get(self, given: Fields, slug: str) -> Any:
        """What landed on a board, what it cost, and what needs a person"""
        return report(self.caller, access.find_board(self.caller, slug), given.get("since"))
