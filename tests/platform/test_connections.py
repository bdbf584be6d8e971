"""Requests that are too slow or too large before anyone is known to have sent them, on a real web server."""

import json
import select
import socket
import threading
from http.client import HTTPResponse

import pytest
import uvicorn

from api.asgi import read_body, send_response
from api.codec import respond
from core.hangups import HungUp
from dispatcher_project.front import connections
from tests.support.cast import Api

GET, POST = b"GET / HTTP/1.1\r\nHost: x\r\n", b"POST / HTTP/1.1\r\nHost: x\r\nContent-Length: %d\r\n\r\n"
STEP = 0.5


async def count_bytes(scope, receive, send):
    try:
        size = 0 if scope["method"] == "GET" else (await read_body(scope, receive, 10**8)).tell()
    except HungUp:
        return
    await send_response(send, respond({"size": size}))


@pytest.fixture(scope="module")
def port():
    config = uvicorn.Config(
        count_bytes, http=connections.LimitedConnection, lifespan="off", log_config=None, timeout_keep_alive=100
    )
    server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        thread = threading.Thread(target=server.run, args=([listener],))
        thread.start()
        yield listener.getsockname()[1]
        server.should_exit = True
        thread.join()


@pytest.fixture
def client(port, monkeypatch):
    monkeypatch.setattr(connections, "STEP_SECONDS", STEP)
    monkeypatch.setattr(connections, "SILENT_SECONDS", 2 * STEP)
    with socket.create_connection(("127.0.0.1", port), timeout=20) as connection:
        yield connection


def answer(client):
    response = HTTPResponse(client)
    response.begin()
    return json.loads(response.read())


def drip(client, piece):
    """Sends it again and again, until the server says something or hangs up."""
    for _ in range(200):
        if select.select([client], [], [], STEP / 5)[0]:
            return
        client.sendall(piece)
    pytest.fail("The server is still waiting.")


def test_a_silent_connection_is_closed(client):
    assert client.recv(1) == b""


@pytest.mark.parametrize("start", [GET + b"X-Slow: ", POST % 10**6], ids=["headers", "body"])
def test_a_request_that_drips_is_refused(client, start):
    client.sendall(start)
    drip(client, b"x")
    assert answer(client)["code"] == "too_slow"


@pytest.mark.parametrize(
    ("first", "piece"),
    [(GET + b"\r\n", b"\r\n"), (GET + b"Content-Length: 99999999\r\n\r\n", b"x" * 20_000)],
    ids=["blank lines", "unwanted body"],
)
def test_an_answered_request_buys_no_endless_stay(client, first, piece):
    client.sendall(first)
    answer(client)
    drip(client, piece)


def test_a_steady_upload_and_a_pause_between_requests_may_take_longer(client):
    client.sendall(POST % (10 * connections.BODY_STEP_BYTES))
    for _ in range(10):
        assert not select.select([client], [], [], STEP / 5)[0]
        client.sendall(b"x" * connections.BODY_STEP_BYTES)
    assert answer(client) == {"size": 10 * connections.BODY_STEP_BYTES}
    assert not select.select([client], [], [], 2 * STEP)[0]
    client.sendall(POST % 3_000_000 + b"x" * 3_000_000)
    assert answer(client) == {"size": 3_000_000}


def test_headers_may_reach_their_limit_but_not_pass_it(client):
    def request(size):
        return (GET + b"X-Long: ").ljust(size - 4, b"x") + b"\r\n\r\n"

    for _ in range(2):
        client.sendall(request(connections.HEADER_BYTES))
        assert answer(client) == {"size": 0}
    client.sendall(request(connections.HEADER_BYTES + 1))
    assert answer(client)["code"] == "headers_too_large"


def test_no_large_body_is_read_from_a_caller_who_is_not_known(in_process):
    async def unread():
        pytest.fail("The body was read.")
        yield b""

    body = {"content": unread(), "headers": {"Content-Length": "100000"}}
    assert Api("dsa_unknown").refusal("POST", "cards", **body) == (401, "unauthorized")
    assert Api("").refusal("POST", "/admin/login/", **body) == (413, "too_large")
