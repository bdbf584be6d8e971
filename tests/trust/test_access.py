"""Tries every route and tool as each caller who should not get through."""

import json
import re
from dataclasses import dataclass

import psycopg
import pytest
from django.conf import settings
from django.urls import get_resolver

from tests.connecting.mcp_client import tool_request
from tests.trust.access_table import LEAST_ROLES, OPEN, ROUTES, TOOLS
from tests.trust.scene import Scene
from tests.trust.tools import call_tool, outcome

ROLES = ("viewer", "reviewer", "manager", "owner")
IMPORT = "api/boards/<str:slug>/import"


def url_table(patterns=None, before=""):
    for one in get_resolver().url_patterns if patterns is None else patterns:
        route = before + str(one.pattern)
        yield from url_table(one.url_patterns, route) if hasattr(one, "url_patterns") else [(route, one.callback)]


def filled(value, scene):
    return json.loads(re.sub(r"\$(\w+)", lambda name: getattr(scene, name[1]), json.dumps(value)))


@dataclass
class Call:
    method: str
    route: str
    who: str
    body: dict | None = None

    @property
    def names_something(self):
        # An import makes the caller a board of that name.
        return self.route != IMPORT and ("<" in self.route or "$" in str(self.body))

    @property
    def least_role(self):
        return LEAST_ROLES.get(f"{self.method} {self.route}", "viewer" if self.method == "GET" else "manager")

    def send(self, client, scene):
        path = re.sub(r"(\w+)/<[^>]+>", lambda part: f"{part[1]}/{scene.names[part[1]]}", self.route)
        if self.route == IMPORT:
            return client.post(f"/{path}", files={"file": ("plan.md", b"- [ ] One")}, data={"dry_run": "true"})
        if self.route == "api/scores/import":
            return client.post(f"/{path}", files={"file": ("scores.csv", b"model,role,score\nlarge,ui,1")})
        return client.request(self.method, f"/{path}", json=filled(self.body, scene))


CALLS = [
    Call(method, route, *([rule] if isinstance(rule, str) else rule))
    for route, methods in ROUTES.items()
    for method, rule in methods.items()
]
# What is deleted last is what the rest hangs on.
CALLS.sort(key=lambda call: (call.method == "DELETE") * (1 + call.route.endswith(("<str:name>", "slug>"))))


@pytest.fixture(scope="module")
def ours(instance):
    return Scene(instance)


@pytest.fixture(scope="module")
def theirs(instance):
    return Scene(instance, "theirs")


@pytest.fixture(scope="module")
def strangers(instance, ours, theirs):
    """By name: the kind of caller, and its token."""
    ungranted = ours.post("agents", name="ungranted")["token"]
    ours.post("boards", slug="elsewhere")
    ours.post("grants", agent="ungranted", board="elsewhere", scope="project_tasks_manage")
    rotated, deleted = (ours.post("agents", name=name)["token"] for name in ("rotated", "deleted"))
    for name in ("rotated", "deleted"):
        ours.post("grants", agent=name, board=ours.board, scope="project_tasks_manage")
    ours.post("agents/rotated/token")
    ours.owner.api.delete("/api/agents/deleted")
    gone = instance.new_owner(admin=True)
    with psycopg.connect(instance.database_url) as database:
        database.execute("UPDATE auth_user SET is_active = false WHERE username = %s", [gone.username])
    return {
        "nobody": (None, None),
        "a rotated token": (None, rotated),
        "a deleted agent": (None, deleted),
        "a deactivated admin": (None, gone.token),
        "a project's token": (None, ours.bus.rpartition("/")[2]),
        "a guessed operator's key": (None, f"dsl_guess.{ours.owner.username}"),
        "an empty operator's key": (None, "dsl_"),
        "another owner": ("owner", theirs.owner.token),
        "another owner's agent": ("agent", theirs.token),
        "an agent without a grant": ("agent", ungranted),
    }


@pytest.fixture
def untouched(ours, strangers):
    """Fails a test that changes anything of ours, other than an agent's own pause and model."""

    def state():
        paths = ("cards", f"cards/{ours.card}/runs", "grants", "questions", "audit?limit=500")
        rows = [row for path in paths for row in ours.owner.api.get(f"/api/{path}").json()["results"]]
        return [row for row in rows if row.get("action") not in ("agent.paused", "agent.resumed", "agent.edited")]

    before = state()
    yield
    assert state() == before


def leaks(response, scene):
    """What the answer says of the scene that the request did not say itself."""
    asked = f"{response.request.url} {response.request.read().decode()}"
    told = re.findall(rf"ours-\w+|{scene.card}|{scene.run}|{scene.question}|{scene.owner.username}", response.text)
    return [word for word in told if word not in asked]


def test_the_table_knows_every_route_and_agrees_on_its_caller():
    declared = {
        route: {
            method.upper(): getattr(getattr(view.view_class, method), "who", "anybody")
            for method in view.view_class.http_method_names
            if method != "options" and hasattr(view.view_class, method)
        }
        for route, view in url_table()
        if route not in OPEN and not route.startswith("admin/")
    }
    assert declared == {route: {call.method: call.who for call in CALLS if call.route == route} for route in ROUTES}


def test_the_table_knows_every_mount_and_tool(ours):
    from dispatcher_project.asgi import MOUNTS

    assert MOUNTS.keys() == TOOLS.keys()
    headers, _ = tool_request(ours.token, "", {})
    listing = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    for mount, path in (("mcp", "/mcp"), ("bus", ours.bus)):
        tools = ours.as_agent.post(path, json=listing, headers=headers).json()["result"]["tools"]
        assert {tool["name"] for tool in tools} == TOOLS[mount].keys()


def test_no_route_serves_a_stranger(instance, ours, strangers, untouched):
    wrong = []
    for name, (kind, token) in strangers.items():
        client = instance.client(token)
        for call in CALLS:
            if kind is None:
                expected = {401}
            elif call.who not in (kind, "any"):
                expected = {403}
            else:
                expected = {404} if call.names_something else {200, 201, 204}
            if kind == "owner" and (call.method, call.route) == ("POST", "api/members"):
                # Any owner may let any account into their own workspace.
                expected = {201}
            response = call.send(client, ours)
            if response.status_code not in expected or leaks(response, ours):
                wrong.append((name, call.method, call.route, response.status_code, response.text[:200]))
    assert wrong == []


def test_no_tool_serves_a_stranger(instance, ours, strangers, untouched):
    wrong = []
    for name, (kind, token) in strangers.items():
        client = instance.client(token)
        for tool, arguments in TOOLS["mcp"].items():
            response = call_tool(client, "/mcp", tool, filled(arguments, ours))
            expected = {None: 401, "owner": 403, "agent": 404 if "$" in str(arguments) or tool == "read_more" else 200}[
                kind
            ]
            if outcome(response)[0] != expected or leaks(response, ours):
                wrong.append((name, tool, response.text[:300]))
    assert wrong == []


@pytest.fixture(scope="module")
def other_addresses(ours, theirs):
    """By path: whether it is some project's address."""
    rotated = ours.add_project("rotated")
    ours.post("links", boards=["rotated", ours.far_board])
    ours.post("boards/rotated/bus-token")
    unknown = ("/bus/dsb_unknown", rotated, f"/bus/{ours.token}", f"/bus/{ours.owner.token}")
    return dict.fromkeys(unknown, False) | dict.fromkeys((theirs.bus, ours.add_project("unlinked")), True)


def test_the_bus_serves_no_stranger(instance, ours, other_addresses, untouched):
    client, wrong = instance.client(), []
    refusals = {"ask_agent": "not_linked", "answer_agent": "not_found"}
    for path, known in other_addresses.items():
        for tool, arguments in TOOLS["bus"].items():
            response = call_tool(client, path, tool, filled(arguments, ours))
            expected = refusals.get(tool) if known else "not_found"
            if outcome(response)[1].get("code") != expected or leaks(response, ours):
                wrong.append((path, tool, response.text[:300]))
        assert client.get(f"{path}/pending").status_code == (200 if known else 404)
    assert wrong == []


def test_the_same_calls_get_through_for_their_rightful_callers(instance):
    """Otherwise a refusal above might be for a mistake in the table."""
    scene = Scene(instance, owner=instance.new_owner(admin=True))
    answers = {}
    for mount, path in (("mcp", "/mcp"), ("bus", scene.bus)):
        for tool, arguments in TOOLS[mount].items():
            answers[tool] = outcome(call_tool(scene.as_agent, path, tool, filled(arguments, scene)))[0]
    operator = instance.client(f"dsl_{instance.operator_key}.{scene.owner.username}")
    assert answers.pop("read_more") == 404, "No result was cut, so there is no more to read."
    clients = {"agent": scene.as_agent, "operator": operator}
    for call in CALLS:
        answers[call.method, call.route] = call.send(clients.get(call.who, scene.owner.api), scene).status_code
    assert {call: status for call, status in answers.items() if status >= 300 and status != 409} == {}


def as_member(instance, scene, role):
    """A client in the scene's workspace, and its person: an admin, which must count for nothing there."""
    person = instance.new_owner(admin=True)
    scene.post("members", username=person.username, role=role)
    client = instance.client(person.token)
    client.headers["Dispatcher-Workspace"] = scene.owner.username
    return client, person


@pytest.mark.parametrize("role", ROLES[:-1])
def test_a_member_gets_exactly_the_calls_of_their_role_and_no_secret(instance, role):
    scene = Scene(instance)
    client, person = as_member(instance, scene, role)
    hook = f"{instance.url}/secret-path"
    with psycopg.connect(instance.database_url) as database:
        scene.owner.api.patch("/api/dispatcher/config", json={"max_attempts": 4})
        mine = "WHERE owner_id = (SELECT id FROM auth_user WHERE username = %s)"
        for change in (
            "agents_agent SET webhook_url",
            "dispatch_queue_config SET notify_secret = 'whsec_x', notify_url",
        ):
            assert database.execute(f"UPDATE {change} = %s {mine}", [hook, scene.owner.username]).rowcount
    wrong = []
    for call in CALLS:
        response = call.send(client, scene)
        if call.who not in ("owner", "any") or ROLES.index(role) < ROLES.index(call.least_role):
            is_right = response.status_code == 403
        elif call.route == "api/workspaces/<str:owner>":
            is_right = response.status_code == 404
        else:
            is_right = response.is_success or response.status_code == 409
        if not is_right or re.search(r"secret-path|whsec_|\bds[abol]_", response.text):
            wrong.append((call.method, call.route, response.status_code, response.text[:200]))
    assert wrong == []
    done = scene.owner.api.get("/api/audit", params={"actor": f"user:{person.username}"}).json()["results"]
    actions = {entry["action"] for entry in done}
    expected = {"viewer": set(), "reviewer": {"card.commented", "question.answered"}}
    assert actions > expected["reviewer"] if role == "manager" else actions == expected[role]
    assert scene.owner.api.get("/api/dispatcher/config").json()["notify_url"] == hook


def test_a_member_reaches_no_second_workspace(instance, ours, theirs, untouched):
    client, _ = as_member(instance, theirs, "manager")
    wrong = []
    for workspace in (theirs.owner.username, ours.owner.username):
        client.headers["Dispatcher-Workspace"] = workspace
        for call in CALLS:
            if workspace == ours.owner.username or call.names_something or call.method == "GET":
                response = call.send(client, ours)
                is_closed = workspace == ours.owner.username or call.names_something
                told = set(leaks(response, ours)) - {workspace}
                if told or (is_closed and response.status_code not in (403, 404)):
                    wrong.append((workspace, call.method, call.route, response.status_code, response.text[:200]))
    assert wrong == []


def test_every_page_of_the_console_needs_a_login(instance, ours):
    routes = {route for route, _ in url_table() if route.startswith("admin/")} - {"admin/login/"}
    paths = {"/" + re.sub(r"[\^$]", "", re.sub(r"\(\?P<.*\)|<[^>]+>", "1", route)) for route in routes}
    paths |= {f"/admin/board/{ours.board}/", f"/admin/card/{ours.card}/"}
    assert len(paths) > 50
    # A token is no login. The cookie and header are a matching pair, so that a POST is not refused just for CSRF.
    client, csrf = instance.client(ours.owner.token), "x" * 32
    headers = {"Cookie": f"{settings.CSRF_COOKIE_NAME}={csrf}", "X-CSRFToken": csrf}
    assert client.get("/admin/login/").status_code == 200
    wrong = []
    for path in paths:
        for method in ("GET", "POST"):
            response = client.request(method, path, headers=headers)
            goes_to = response.headers.get("Location", "").partition("?")[0]
            if goes_to != "/admin/login/":
                wrong.append((method, path, response.status_code, goes_to))
    assert wrong == []
