"""The usual cast, in this process: an owner, an outsider, and agents, all calling the real ASGI app.

Database work runs on the test's own thread, inside its transaction, so no Celery task is sent: a test runs passes
itself. Tests of real processes use the `instance` fixture.
"""

from datetime import timedelta

import httpx2
import pytest
from asgiref.sync import async_to_sync, sync_to_async
from django.utils import timezone


class Api:
    """A caller. `get`, `post` and the rest expect success and give the JSON; `ask` gives any response."""

    def __init__(self, token, name=""):
        self.token, self.name = token, name

    def ask(self, method, path, body=None, headers=None, **options):
        from dispatcher_project.asgi import application

        async def call():
            transport = httpx2.ASGITransport(application)
            bearer = {"Authorization": f"Bearer {self.token}"} if self.token else {}
            async with httpx2.AsyncClient(transport=transport, base_url="http://localhost/api/") as client:
                url = f"http://localhost{path}" if path.startswith("/") else path
                return await client.request(method, url, json=body, headers=bearer | (headers or {}), **options)

        return async_to_sync(call)()

    def expect(self, method, path, body=None, **options):
        response = self.ask(method, path, body, **options)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def refusal(self, method, path, body=None, **options):
        """The status and code of a call that must fail."""
        response = self.ask(method, path, body, **options)
        assert response.headers["content-type"] == "application/problem+json", response.text
        return response.status_code, response.json()["code"]

    def get(self, path, **query):
        return self.expect("GET", path, params=query or None)

    def post(self, path, /, **body):
        return self.expect("POST", path, body)

    def patch(self, path, /, **body):
        return self.expect("PATCH", path, body)

    def delete(self, path):
        return self.expect("DELETE", path)

    def all(self, path, **query):
        page = self.get(path, limit=500, **query)
        rows = page["results"]
        while page["next"]:
            page = self.get(page["next"])
            rows += page["results"]
        return rows


class Worker(Api):
    def next(self, **body):
        return self.post("me/next", **body)

    def claim(self, card, **body):
        return self.post(f"cards/{card['id']}/claim", **body)

    def call(self, verb, claim, **body):
        return self.post(f"cards/{claim['card']['id']}/{verb}", run=claim["run"], **body)

    def refused(self, verb, claim, **body):
        return self.refusal("POST", f"cards/{claim['card']['id']}/{verb}", {"run": claim["run"], **body})

    def offers(self):
        return [card["title"] for card in self.get("me/inbox")["offers"]]


class Owner(Api):
    def __init__(self, name, admin=False):
        from django.contrib.auth.models import User

        from agents import tokens
        from core.change import change

        self.user = User.objects.create(username=name, is_staff=True, is_superuser=admin)
        self.id = self.user.pk
        with change(self.id, f"user:{name}") as current:
            super().__init__(tokens.issue(current), name)

    def board(self, slug="main", **fields):
        return self.post("boards", slug=slug, **fields)

    def agent(self, name, boards=("main",), scope="project_tasks", **fields):
        token = self.post("agents", name=name, **fields)["token"]
        for slug in boards:
            self.post("grants", agent=name, board=slug, scope=scope)
        return Worker(token, name)

    def card(self, title, *labels, board="main", claimable=True, **fields):
        """Its title is also its key."""
        labels = ["claimable"] * claimable + list(labels)
        return self.post("cards", **{"board": board, "title": title, "key": title, "labels": labels} | fields)

    def configure(self, **settings):
        return self.patch("dispatcher/config", **settings)

    def fresh(self, card):
        return self.get(f"cards/{card['id']}")

    def edit(self, card, **fields):
        return self.patch(f"cards/{card['id']}", **fields)

    def steer(self, verb, card, **body):
        return self.post(f"cards/{card['id']}/{verb}", **body)

    def why(self, card):
        return {reason["code"]: reason["detail"] for reason in self.get(f"cards/{card['id']}/why")["reasons"]}

    def needs(self):
        return [item["kind"] for item in self.get("dispatcher/attention")["needs_a_person"]]

    def runs(self, card):
        return self.all(f"cards/{card['id']}/runs")

    def dispatch(self):
        """Acts on deadlines and runs a pass, as the poll does. Gives the new offers as {title: agent}."""
        from boards.models import Card
        from dispatch_queue.scheduler import passes

        offers = passes.dispatch(self.id, sweep=True)
        return {Card.objects.get(id=offer.card_id).title: offer.agent_name for offer in offers}

    def command(self, *arguments):
        from tests.commands.calling import report

        return report(*arguments, "--owner", self.name)


class Clock:
    def __init__(self):
        self.ahead, self.real = timedelta(), timezone.now

    def now(self):
        return self.real() + self.ahead

    def skip(self, seconds):
        self.ahead += timedelta(seconds=seconds)

    def after(self, seconds):
        return (self.now() + timedelta(seconds=seconds)).isoformat()


@pytest.fixture
def in_process(db, monkeypatch):
    # Loaded first, as in a web process, so that no test's result depends on which test happened to load the app.
    import dispatcher_project.asgi  # noqa: F401
    from core import threads

    async def run_here(pool, work, *args):
        return await sync_to_async(work)(*args)

    monkeypatch.setattr(threads.Pool, "run", run_here)


@pytest.fixture
def owner(in_process):
    """Has the board "main", with dispatch switched on."""
    made = Owner("owner")
    made.board()
    made.configure(enabled=True)
    return made


@pytest.fixture
def outsider(in_process):
    return Owner("outsider")


@pytest.fixture
def clock(monkeypatch):
    made = Clock()
    monkeypatch.setattr(timezone, "now", made.now)
    return made
