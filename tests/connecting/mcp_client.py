"""The official MCP client, and a bare call for tests that must hang up or misbehave."""

import contextlib
import json
import socket
from urllib.parse import urlsplit

import httpx2
import orjson
from mcp import Client
from mcp.client.streamable_http import streamable_http_client

HANDSHAKE_ERA, CURRENT = "2025-06-18", "2026-07-28"


@contextlib.asynccontextmanager
async def connected(url, token, mode="auto"):
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=60, trust_env=False) as http,
        Client(streamable_http_client(url, http_client=http), mode=mode) as client,
    ):
        yield client


def tool_request(token, tool, arguments, version=HANDSHAKE_ERA):
    """The headers and body of one tool call."""
    params = {"name": tool, "arguments": arguments}
    if version == CURRENT:
        params["_meta"] = {
            "io.modelcontextprotocol/protocolVersion": version,
            "io.modelcontextprotocol/clientCapabilities": {},
        }
    headers = {
        "Authorization": f"Bearer {token}",
        "Content-Type": "application/json",
        "Accept": "application/json, text/event-stream",
        "MCP-Protocol-Version": version,
        "Mcp-Method": "tools/call",
        "Mcp-Name": tool,
    }
    return headers, json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}).encode()


def whole(result, read):
    """A result as it was before any cut. `read(part=...)` gives a part, and each has to fit a client's limit."""
    parts, following = [], result.get("cut", {}).get("part")
    while following:
        parts.append(read(part=following))
        following = parts[-1]["next"]
    assert max(len(orjson.dumps(one)) for one in [result, *parts]) <= 30_000
    return json.loads("".join(part["text"] for part in parts)) if parts else result


def post_without_reading(url, headers, body):
    """Send a request and return its open socket."""
    parts = urlsplit(url)
    lines = [f"POST {parts.path} HTTP/1.1", f"Host: {parts.netloc}", f"Content-Length: {len(body)}"]
    lines += [f"{name}: {value}" for name, value in headers.items()]
    connection = socket.create_connection((parts.hostname, parts.port))
    connection.sendall("\r\n".join([*lines, "", ""]).encode() + body)
    return connection
