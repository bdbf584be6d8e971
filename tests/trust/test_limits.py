"""Each stated limit refuses what is past it, over REST and MCP alike."""

import socket
from base64 import urlsafe_b64encode
from contextlib import ExitStack
from functools import partial
from types import SimpleNamespace
from urllib.parse import urlsplit

import psycopg
import pytest

from core import limits, rates
from tests.connecting.mcp_client import post_without_reading, tool_request, whole
from tests.support.cast import Api
from tests.support.waiting import wait_until
from tests.trust.scene import Scene
from tests.trust.tools import call_tool, outcome


@pytest.fixture(scope="module")
def scene(instance):
    return Scene(instance)


def both_ways(scene, path, tool, arguments, **on_card):
    return [
        outcome(scene.as_agent.post(f"/api/{path}", json=arguments)),
        outcome(call_tool(scene.as_agent, "/mcp", tool, arguments | on_card)),
    ]


def first_line(scene, path, framing, body=b""):
    """The status line of the answer to a request that is never finished."""
    headers = tool_request(scene.token, "next_card", {})[0] | framing
    lines = [f"POST {path} HTTP/1.1", "Host: 127.0.0.1", *(f"{name}: {value}" for name, value in headers.items())]
    with socket.create_connection(("127.0.0.1", scene.instance.port), timeout=60) as connection:
        connection.sendall("\r\n".join([*lines, "", ""]).encode() + body)
        return connection.makefile().readline().split()[1]


@pytest.mark.parametrize("interface", ["rest", "mcp", "bus", "import"])
def test_a_body_past_the_limit_is_refused_without_waiting_for_it(scene, interface):
    path = {"rest": "/api/cards", "mcp": "/mcp", "bus": scene.bus, "import": "/api/boards/new/import"}[interface]
    size = limits.REQUEST_BYTES + 1
    assert first_line(scene, path, {"Content-Length": size}) == "413"
    assert first_line(scene, path, {"Transfer-Encoding": "chunked"}, b"%x\r\n" % size + b" " * size) == "413"


def test_an_import_past_its_own_limit_is_refused_without_waiting_for_it(scene):
    framing = {"Content-Length": 2 * limits.IMPORT_BYTES, "Authorization": f"Bearer {scene.owner.token}"}
    assert first_line(scene, "/api/boards/new/import", framing) == "413"


@pytest.mark.parametrize("depth", [limits.NESTING + 1, 500, 500_000])
def test_deep_nesting_is_refused(scene, depth):
    nested = b"[" * depth + b"]" * depth
    responses = [scene.as_agent.post("/api/cards", content=b'{"title": %s}' % nested)]
    for path, tool in (("/mcp", "create_card"), (scene.bus, "ask_agent")):
        headers, body = tool_request(scene.token, tool, {"title": "NESTED"})
        responses.append(scene.as_agent.post(path, headers=headers, content=body.replace(b'"NESTED"', nested)))
    assert [outcome(response)[0] for response in responses] == [400] * 3
    # Far past our limit, a JSON parser's own comes first.
    assert depth > limits.NESTING + 1 or {outcome(response)[1]["code"] for response in responses} == {"too_deep"}


@pytest.mark.parametrize(
    ("field", "most", "of_size"),
    [
        ("title", limits.TITLE, "x".__mul__),
        ("body", limits.BODY, "\N{SNOWMAN}".__mul__),
        ("labels", limits.LABEL, lambda size: ["x" * size]),
        ("labels", limits.LABELS, lambda size: [f"l{n}" for n in range(size)]),
        ("labels", limits.DEPENDENCIES, lambda size: [f"blocked-on:k{n}" for n in range(size)]),
    ],
    ids=["title", "body", "label", "labels", "dependencies"],
)
def test_a_card_may_reach_each_limit_but_not_pass_it(scene, field, most, of_size):
    def create(size):
        return both_ways(scene, "cards", "create_card", {"board": scene.board, "title": "Big", field: of_size(size)})

    def read(**arguments):
        return outcome(call_tool(scene.as_agent, "/mcp", "read_more", arguments))[1]

    (_, over_rest), (_, over_mcp) = create(most)
    assert over_rest[field] == whole(over_mcp, read)[field] == of_size(most)
    for status, problem in create(most + 1):
        assert status == 400
        assert str(most) in problem["detail"].replace(",", "")


@pytest.mark.parametrize(
    ("verb", "tool", "field", "most"),
    [
        ("complete", "complete_card", "result", limits.RESULT),
        ("fail", "fail_card", "reason", limits.REASON),
        ("comments", "comment", "body", limits.COMMENT),
    ],
)
def test_text_past_its_limit_is_refused_and_the_claim_stays(scene, verb, tool, field, most):
    arguments = {field: "x" * (most + 1)} | ({} if tool == "comment" else {"run": scene.run})
    for status, problem in both_ways(scene, f"cards/{scene.card}/{verb}", tool, arguments, card=scene.card):
        assert status == 400
        assert str(most) in problem["detail"]
    assert scene.as_agent.get(f"/api/cards/{scene.card}").json()["status"] == "in_progress"


def test_one_wait_too_many_is_refused_and_a_hang_up_makes_room(scene):
    token = scene.post("agents", name="crowd")["token"]
    crowd, bearer = scene.instance.client(token), {"Authorization": f"Bearer {token}"}
    url = f"{scene.instance.url}/api/me/next"
    with ExitStack() as waits, psycopg.connect(scene.instance.database_url, autocommit=True) as database:
        for _ in range(limits.WAITS_PER_AGENT):
            last = waits.enter_context(post_without_reading(url, bearer, b'{"wait": 50}'))
        count = "SELECT count(*) FROM agents_wait w JOIN agents_agent a ON a.id = w.agent_id WHERE a.name = 'crowd'"
        wait_until(lambda: database.execute(count).fetchone() == (limits.WAITS_PER_AGENT,), 40)
        over_rest = crowd.post(url, json={"wait": 50})
        over_mcp = call_tool(crowd, "/mcp", "next_card", {"wait_seconds": 50})
        assert [outcome(one)[1]["code"] for one in (over_rest, over_mcp)] == ["too_many_waits"] * 2
        assert (over_rest.status_code, over_rest.headers["Retry-After"]) == (429, "1")
        last.close()
        wait_until(lambda: crowd.post(url, json={"wait": 0.1}).status_code == 204, 20)


@pytest.mark.parametrize("interface", ["rest", "mcp", "bus"])
def test_a_token_past_its_rate_is_refused_and_no_other_is(owner, monkeypatch, interface):
    """In this process, with a clock that stands still: no real client is sure to be fast enough on a busy machine."""

    def caller(name):
        owner.board(name)
        if interface == "bus":
            return partial(
                Api("").ask, "GET", urlsplit(owner.post(f"boards/{name}/bus-token")["url"]).path + "/pending"
            )
        agent = owner.agent(name)
        return partial(agent.ask, "POST", "/mcp") if interface == "mcp" else partial(agent.ask, "GET", "me")

    eager, calm = caller("eager"), caller("calm")
    clock = SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr(rates, "time", clock)
    monkeypatch.setattr(rates, "_paid_until", {})
    monkeypatch.setattr(limits, "REQUEST_BURST", 3)
    assert 429 not in [eager().status_code for _ in range(3)]
    refused = eager()
    assert (refused.status_code, refused.json()["code"], refused.headers["Retry-After"]) == (429, "rate_limited", "1")
    assert calm().status_code != 429
    clock.monotonic = lambda: 1.5 / limits.REQUESTS_PER_SECOND
    assert eager().status_code != 429


def test_a_score_too_large_for_the_audit_log_to_show_is_refused(owner):
    assert owner.refusal("POST", "scores", {"model": "m", "role": "r", "score": 1e20}) == (400, "invalid")
    owner.post("scores", model="m", role="r", score=-limits.NUMBER)
    assert [entry["changes"]["count"] for entry in owner.all("audit", action="scores.set")] == [1]


def test_a_cursor_with_a_time_beyond_postgresql_is_refused(owner):
    cursor = urlsafe_b64encode(b'[false, "2027-01-01T00:00:00+23:00", "tsk-1"]').decode()
    assert owner.refusal("GET", "cards", params={"cursor": cursor}) == (400, "bad_cursor")
