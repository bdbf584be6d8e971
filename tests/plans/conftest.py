import io

import pytest
from django.contrib.auth.models import User

from agents.models import Agent
from boards.importers.exporting import export_cards
from boards.importers.importing import Options, import_plan
from boards.lifecycle import cards
from boards.models import Board, Card
from core.change import change
from tests.plans.reading import as_file


class Desk:
    """One owner, who imports onto the board "plan" unless told another."""

    def __init__(self):
        self.owner = User.objects.create(username="planner")

    def load(self, content, board="plan", **options):
        return import_plan(self.owner.pk, "user:planner", board, as_file(content), Options(**options))

    def counts(self, content, **options):
        summary = self.load(content, **options)
        return summary["created"], summary["updated"], summary["unchanged"]

    def board(self, slug="plan"):
        return Board.objects.get(owner=self.owner, slug=slug)

    def cards(self, board="plan"):
        return list(self.board(board).cards.order_by("position"))

    def __getitem__(self, key):
        return Card.objects.get(board=self.board(), key=key)

    def change(self):
        return change(self.owner.pk, "user:planner")

    def edit(self, key, **fields):
        with self.change() as current:
            cards.edit_card(current, self[key], **fields)

    def add(self, **fields):
        with self.change() as current:
            return cards.create_card(current, self.board(), **fields)

    def agent(self, name):
        return Agent.objects.create(owner=self.owner, name=name)

    def export(self, format="jsonl", board="plan"):
        out = io.StringIO(newline="")
        export_cards(self.board(board), out, format)
        return out.getvalue().encode()


@pytest.fixture
def desk(db):
    return Desk()


class Remote:
    """One owner of a running instance, over HTTP. Tests keep apart by board and by agent."""

    def __init__(self, instance):
        self.instance, self.owner = instance, instance.new_owner()
        self.call("PATCH", "dispatcher/config", json={"enabled": True})

    def call(self, method, path, **options):
        response = self.owner.api.request(method, f"/api/{path}", **options)
        assert response.is_success, response.text
        return response

    def load(self, board, content, **options):
        return self.call("POST", f"boards/{board}/import", files={"file": ("upload", content)}, data=options).json()

    def export(self, board, format="jsonl"):
        return self.call("GET", f"boards/{board}/export", params={"format": format}).content

    def list(self, path, **query):
        page = self.call("GET", path, params={"limit": 500, **query}).json()
        assert not page["next"]
        return page["results"]

    def agents(self, board, count):
        clients = []
        for name in (f"{board}-{number}" for number in range(count)):
            clients.append(self.instance.client(self.call("POST", "agents", json={"name": name}).json()["token"]))
            self.call("POST", "grants", json={"agent": name, "board": board})
        return clients


@pytest.fixture(scope="session")
def remote(instance):
    return Remote(instance)
