from typing import Any

from rest_framework import serializers

from api.base import ApiView, operation
from api.paging import PageQuery, page_of
from api.serializers import Changed, Fields, Strict, StrictModel, name, show, text
from api.views.bulk import BulkView
from api.views.jobs import may_be_a_job
from boards import access, models
from boards.lifecycle import boards
from core import limits
from core.errors import Invalid


class Rule(Strict):
    label: Any = serializers.CharField(required=False, max_length=limits.LABEL)
    title = serializers.CharField(required=False, max_length=limits.LABEL, help_text="Text that the title contains.")
    agents = serializers.ListField(child=name(), allow_empty=False)


class Board(StrictModel):
    context: Any = text(limits.BODY, help_text="Instructions that every agent gets with each card.")
    routing = serializers.ListField(child=Rule(), required=False, max_length=limits.ROUTING_RULES)
    reviewers = serializers.ListField(
        child=name(), required=False, max_length=limits.REVIEWERS, help_text="Agents that review in a person's place."
    )

    class Meta:
        model = models.Board
        fields = (
            *("slug", "name", "order", "advance_on", "review", "context", "routing", "agent_cards_claimable"),
            *("max_running", "max_in_review", "reviewers", "answers_questions", "created_at"),
        )


class Routing(Strict):
    routing = serializers.ListField(child=Rule(), max_length=limits.ROUTING_RULES)


class Grant(Strict):
    id = serializers.IntegerField(read_only=True)
    agent = name(source="agent.name")
    board = name(source="board.slug")
    scope = serializers.ChoiceField(models.Scope.values, required=False)


class Scoping(Strict):
    scope = serializers.ChoiceField(models.Scope.values)


class GrantQuery(PageQuery):
    agent = name(required=False)
    board = name(required=False)


class Boards(ApiView):
    @operation(page_of(Board), query=PageQuery, who="any")
    def get(self, given: Fields) -> Any:
        """List boards"""
        return self.page(access.visible(self.caller, models.Board), ["slug"], given, Board)

    @operation(Board, body=Board, status=201)
    def post(self, given: Fields) -> Any:
        """Create a board"""
        return self.create(lambda change: show(Board, boards.create_board(change, **given)))


class OneBoard(BulkView):
    @operation(Board, who="any")
    def get(self, given: Fields, slug: str) -> Any:
        """Read a board"""
        return show(Board, access.find_board(self.caller, slug))

    @operation(Board, body=Board, bulk=True)
    def patch(self, given: Fields, slug: str) -> Any:
        """Edit a board"""
        with self.change(boards.edit_board, given) as change:
            board = access.find_board(self.caller, slug)
            if given.pop("slug", slug) != slug:
                raise Invalid("A board's slug cannot change.")
            boards.edit_board(change, board, **given)
        return show(Board, board)

    @may_be_a_job(None)
    @operation(bulk=True)
    def delete(self, given: Fields, slug: str) -> Any:
        """Delete a board and its cards"""
        return self.perform("delete_board", {"board": slug})


class Rebalance(BulkView):
    @may_be_a_job(Changed)
    @operation(Changed, body=Routing, bulk=True)
    def post(self, given: Fields, slug: str) -> Any:
        """Set a board's routing, and count the unfinished cards that it gives to other agents"""
        return self.perform("rebalance", {"board": slug, **given})


class Grants(ApiView):
    @operation(page_of(Grant), query=GrantQuery)
    def get(self, given: Fields) -> Any:
        """List grants"""
        columns = {"agent": "agent__name", "board": "board__slug"}
        found = access.visible(self.caller, models.Grant).select_related("agent", "board")
        wanted = {column: given[field] for field, column in columns.items() if field in given}
        return self.page(found.filter(**wanted), ["id"], given, Grant)

    @operation(Grant, body=Grant, status=201)
    def post(self, given: Fields) -> Any:
        """Give an agent a board"""

        def make(change: Any) -> Fields:
            agent = access.find_agent(self.caller.owner_id, given["agent"]["name"])
            board = access.find_board(self.caller, given["board"]["slug"])
            return show(Grant, boards.grant(change, agent, board, given.get("scope", models.Scope.WORK)))

        return self.create(make)


class OneGrant(ApiView):
    @operation(Grant)
    def get(self, given: Fields, id: int) -> Any:
        """Read a grant"""
        return show(Grant, access.find(self.caller, models.Grant, id))

    @operation(Grant, body=Scoping)
    def patch(self, given: Fields, id: int) -> Any:
        """Change a grant's scope"""
        with self.change() as change:
            grant = access.find(self.caller, models.Grant, id)
            return show(Grant, boards.grant(change, grant.agent, grant.board, given.get("scope", grant.scope)))

    @operation()
    def delete(self, given: Fields, id: int) -> None:
        """Revoke a grant, which ends the agent's runs on that board"""
        with self.change() as change:
            boards.revoke(change, access.find(self.caller, models.Grant, id))
