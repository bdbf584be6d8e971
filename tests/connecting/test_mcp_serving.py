"""The MCP plumbing, on a real web server with tools made for the test."""

import asyncio
import json
import socket
import subprocess
import sys
import threading
from datetime import UTC, datetime

import httpx2
import pytest
import uvicorn

from api.asgi import header
from api.mcp.serving import Endpoint, Refused, Tool
from core import limits
from tests.connecting.mcp_client import CURRENT, HANDSHAKE_ERA, connected, post_without_reading, tool_request

waiting, cancelled = threading.Semaphore(0), threading.Semaphore(0)


async def identify(scope):
    if header(scope, b"authorization") != "Bearer good":
        raise Refused(401, "not_authenticated", "Unknown token.")
    return "ada"


async def echo(caller, arguments):
    return {"caller": caller, "at": datetime(2030, 1, 1, tzinfo=UTC), **arguments}


async def refuse(caller, arguments):
    raise Refused(409, "run_ended", "Too late.")


async def crash(caller, arguments):
    raise RuntimeError("the database password is hunter2")


async def wait(caller, arguments):
    waiting.release()
    try:
        await asyncio.Future()
    finally:
        cancelled.release()


@pytest.fixture(scope="module")
def url():
    tools = [Tool(run.__name__, "For a test.", run) for run in (echo, refuse, crash, wait)]
    config = uvicorn.Config(Endpoint("test", "Hello.", tools, identify), lifespan="off", log_config=None)
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        server.should_exit = True
        thread.join()


def post(url, tool, version=HANDSHAKE_ERA, arguments=None, **more_headers):
    headers, body = tool_request("good", tool, arguments or {}, version)
    return httpx2.post(url, headers=headers | more_headers, content=body, trust_env=False)


@pytest.mark.parametrize("mode", ["legacy", "auto"])
def test_results_and_refusals_are_json_text_and_structured_content(url, mode):
    async def calls():
        async with connected(url, "good", mode) as client:
            return await client.call_tool("echo", {"word": "é", "none": None}), await client.call_tool("refuse")

    echoed, refused = asyncio.run(calls())
    expected = {"caller": "ada", "at": "2030-01-01T00:00:00Z", "word": "é", "none": None}
    assert echoed.structured_content == json.loads(echoed.content[0].text) == expected
    assert not echoed.is_error
    assert refused.is_error
    assert json.loads(refused.content[0].text)["code"] == "run_ended"


@pytest.mark.parametrize("version", [HANDSHAKE_ERA, CURRENT])
def test_hanging_up_cancels_the_tool(url, version):
    with post_without_reading(url, *tool_request("good", "wait", {}, version)):
        assert waiting.acquire(timeout=20)
    assert cancelled.acquire(timeout=20)


@pytest.mark.parametrize("version", [HANDSHAKE_ERA, CURRENT])
def test_a_crash_shows_no_internals(url, version):
    answer = post(url, "crash", version)
    assert answer.json()["result"]["structuredContent"]["code"] == "server_error"
    assert "hunter2" not in answer.text


@pytest.mark.parametrize("tool", ["echo", "refuse"])
def test_a_call_that_skips_the_sdks_session_gets_the_same_answer(url, tool):
    through_a_session = {"Content-Type": "application/json; charset=utf-8"}
    arguments = {"none": None, "nested": [{"none": None}]}
    assert (
        post(url, tool, arguments=arguments).json() == post(url, tool, arguments=arguments, **through_a_session).json()
    )


def message(request_id, tool="echo", **arguments):
    return {
        "jsonrpc": "2.0",
        "id": request_id,
        "method": "tools/call",
        "params": {"name": tool, "arguments": arguments},
    }


def send(url, body, version="2025-03-26"):
    return httpx2.post(url, headers=tool_request("good", "echo", {}, version)[0], json=body, trust_env=False)


@pytest.mark.parametrize("request_id", [2**64, -(10**40), "é"])
def test_any_id_is_given_back(url, request_id):
    assert send(url, message(request_id)).json()["id"] == request_id
    assert send(url, [message(request_id)]).json()[0]["id"] == request_id


def test_the_version_that_has_batches_gets_an_answer_to_each_request_in_one(url):
    notice = {"jsonrpc": "2.0", "method": "notifications/initialized"}
    ping, broken = {"jsonrpc": "2.0", "id": 2, "method": "ping"}, {"id": 3}
    echoed, pinged, refused, nested = send(url, [message(1, word="a"), notice, ping, broken, [ping]]).json()
    assert (echoed["id"], echoed["result"]["structuredContent"]["word"]) == (1, "a")
    assert (pinged["id"], pinged["result"]) == (2, {})
    assert [(one["id"], one["error"]["code"]) for one in (refused, nested)] == [(3, -32600), (None, -32600)]
    assert send(url, [notice]).status_code == 202
    for body, version in [([], "2025-03-26"), ([ping] * 51, "2025-03-26"), ([ping], HANDSHAKE_ERA)]:
        assert send(url, body, version).status_code == 400


def test_hanging_up_cancels_every_tool_of_a_batch(url):
    headers, _ = tool_request("good", "wait", {}, "2025-03-26")
    with post_without_reading(url, headers, json.dumps([message(1, "wait"), message(2, "wait")]).encode()):
        assert waiting.acquire(timeout=20) and waiting.acquire(timeout=20)
    assert cancelled.acquire(timeout=20) and cancelled.acquire(timeout=20)


def test_an_unknown_tool_is_answered_with_the_known_ones(url):
    assert "echo, refuse" in post(url, "nope").json()["error"]["message"]


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Authorization": "Bearer bad"}, 401),
        ({"Host": "elsewhere.example"}, 421),
        ({"Origin": "https://elsewhere.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Origin": "http://127.0.0.1:3000"}, 403),
        ({"Origin": "http://localhost:3000", "Host": "localhost:3000"}, 200),
        ({"Origin": "http://127.0.0.1:8000"}, 200),  # The public URL.
    ],
)
def test_strangers_and_other_sites_are_refused(url, headers, status):
    assert post(url, "echo", **headers).status_code == status


def test_an_oversized_body_is_refused(url):
    assert post(url, "echo", arguments={"word": "x" * limits.REQUEST_BYTES}).status_code == 413


def test_defining_an_endpoint_does_not_import_the_sdk():
    code = "import sys, dispatcher_project.asgi; sys.exit('mcp' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
