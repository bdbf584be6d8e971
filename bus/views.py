"""The bus in the REST API. All of it is for people: an agent never makes a link."""

from dataclasses import asdict
from typing import Any

from django.db.models import Q
from rest_framework import serializers

from api.base import ApiView, operation
from api.paging import PageQuery, page_of
from api.serializers import Fields, Strict, StrictModel, TextOrNull, name, show
from boards import access
from bus import identity, lifecycle, models
from bus.repos.entries import State, state_of
from bus.repos.git_status import git_status
from bus.serializers import Answer
from core import limits
from core.change import Change


class Link(StrictModel):
    boards = serializers.ListField(child=name(), min_length=2, max_length=2, help_text="Two slugs.")
    at_limit = serializers.BooleanField(read_only=True)

    class Meta:
        model = models.Link
        fields = ("id", "boards", "daily_limit", "at_limit", "created_at")


class LinkLimit(StrictModel):
    class Meta:
        model = models.Link
        fields = ("daily_limit",)


class Question(StrictModel):
    answer = TextOrNull()
    answered_by = TextOrNull()

    class Meta:
        model = models.Question
        fields = (
            *("id", "from_project", "to_project", "question", "status", "answer", "answered_by", "reason"),
            *("asked_at", "expires_at", "ended_at", "reported_at"),
        )


class BoardQuery(PageQuery):
    board = name(required=False, help_text="At either end.")


class QuestionQuery(BoardQuery):
    status = serializers.ChoiceField(models.Status.values, required=False)


class RepoGit(Strict):
    branch = serializers.CharField()
    dirty = serializers.IntegerField()
    ahead = serializers.IntegerField(allow_null=True)
    behind = serializers.IntegerField(allow_null=True)


class Repo(Strict):
    path = serializers.CharField()
    state = serializers.ChoiceField([state.value for state in State])


class RepoWithGit(Repo):
    git = RepoGit(allow_null=True)


class BusAddress(Strict):
    url = serializers.CharField(help_text="Shown only here. Whoever has it speaks as this project.")
    repos = Repo(many=True)


class Presence(Strict):
    has_token = serializers.BooleanField()
    connected = serializers.BooleanField()
    last_seen = serializers.DateTimeField(allow_null=True)
    repos = RepoWithGit(many=True)


class _BusView(ApiView):
    tag = "bus"

    def show_question(self, question_id: str) -> Fields:
        return show(Question, access.find(self.caller, models.Question, question_id))


class Links(_BusView):
    @operation(page_of(Link), query=BoardQuery)
    def get(self, given: Fields) -> Any:
        """List links"""
        found = access.visible(self.caller, models.Link).select_related("first", "second")
        if "board" in given:
            found = found.filter(Q(first__slug=given["board"]) | Q(second__slug=given["board"]))
        return self.page(found, ["id"], given, Link)

    @operation(Link, body=Link, status=201)
    def post(self, given: Fields) -> Any:
        """Let two projects ask each other questions"""

        def make(change: Change) -> Fields:
            one, other = (access.find_board(self.caller, slug) for slug in given["boards"])
            return show(Link, lifecycle.link(change, one, other, given.get("daily_limit", limits.QUESTIONS_PER_DAY)))

        return self.create(make)


class OneLink(_BusView):
    @operation(Link)
    def get(self, given: Fields, id: int) -> Any:
        """Read a link"""
        return show(Link, access.find(self.caller, models.Link, id))

    @operation(Link, body=LinkLimit)
    def patch(self, given: Fields, id: int) -> Any:
        """Change a link's rate limit"""
        with self.change() as change:
            link = access.find(self.caller, models.Link, id)
            lifecycle.set_daily_limit(change, link, given.get("daily_limit", link.daily_limit))
        return show(Link, link)

    @operation()
    def delete(self, given: Fields, id: int) -> None:
        """Unlink two projects, which closes the open questions between them"""
        with self.change() as change:
            lifecycle.unlink(change, access.find(self.caller, models.Link, id))


class Questions(_BusView):
    @operation(page_of(Question), query=QuestionQuery)
    def get(self, given: Fields) -> Any:
        """List questions, newest first"""
        found = access.visible(self.caller, models.Question)
        if "status" in given:
            found = found.filter(status=given["status"])
        if "board" in given:
            found = found.filter(Q(from_project=given["board"]) | Q(to_project=given["board"]))
        return self.page(found, ["-asked_at", "-id"], given, Question)


class OneQuestion(_BusView):
    @operation(Question)
    def get(self, given: Fields, id: str) -> Any:
        """Read a question"""
        return self.show_question(id)


class AnswerQuestion(_BusView):
    @operation(Question, body=Answer, right=access.Right.REVIEW)
    def post(self, given: Fields, id: str) -> Any:
        """Answer a question in place of the project that was asked"""
        with self.change() as change:
            lifecycle.answer(change, id, given["answer"])
            return self.show_question(id)


class CloseQuestion(_BusView):
    @operation(Question)
    def post(self, given: Fields, id: str) -> Any:
        """Close a question without an answer"""
        with self.change() as change:
            lifecycle.close(change, id)
            return self.show_question(id)


class BoardOnBus(_BusView):
    @operation(Presence, bulk=True)
    def get(self, given: Fields, slug: str) -> Any:
        """Whether a board's project is connected, and the state of its repos"""
        board = access.find_board(self.caller, slug)
        project = models.Project.objects.filter(board=board).first()
        return {
            "has_token": project is not None,
            "connected": project is not None and project.connected,
            "last_seen": project and project.last_seen,
            "repos": [
                _repo(repo) | {"git": asdict(status) if (status := git_status(repo)) else None}
                for repo in board.repos.order_by("path")
            ],
        }


class BusToken(_BusView):
    @operation(BusAddress, right=access.Right.OWN, bulk=True)
    def post(self, given: Fields, slug: str) -> Any:
        """Mint or rotate a project's bus address
        The old address stops working at once, and the board's known repos are rewritten.
        """
        with self.change() as change:
            board = access.find_board(self.caller, slug)
            token = lifecycle.mint_token(change, board)
        return {"url": identity.url_of(token), "repos": [_repo(repo) for repo in board.repos.order_by("path")]}


def _repo(repo: models.Repo) -> Fields:
    return {"path": repo.path, "state": state_of(repo)}
