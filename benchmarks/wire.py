"""A bare HTTP client. It shares the cores with the server, so a full-featured one would mostly measure itself."""

import asyncio
from typing import Any

import httptools
import orjson

_MCP_VERSION = "2025-06-18"


class Wire(asyncio.Protocol):
    """One kept-alive connection, with one call at a time."""

    transport: Any

    def __init__(self, token: str) -> None:
        self.token = token
        self._parser = httptools.HttpResponseParser(self)
        self._chunks: list[bytes] = []
        self._answer: asyncio.Future[tuple[int, bytes]] = asyncio.Future()

    @classmethod
    async def open(cls, port: int, token: str = "") -> "Wire":
        return (await asyncio.get_running_loop().create_connection(lambda: cls(token), "127.0.0.1", port))[1]

    async def call(self, method: str, path: str, body: Any = None, headers: str = "") -> Any:
        if self.transport.is_closing():
            raise ConnectionError("The server has closed this connection.")
        content = b"" if body is None else orjson.dumps(body)
        head = (
            f"{method} {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nAuthorization: Bearer {self.token}\r\n{headers}"
            f"Content-Type: application/json\r\nContent-Length: {len(content)}\r\n\r\n"
        )
        self._answer = asyncio.Future()
        self.transport.write(head.encode() + content)
        status, answer = await self._answer
        if status >= 300:
            raise RuntimeError(f"{method} {path}: {status} {answer[:500]!r}")
        return orjson.loads(answer) if answer else None

    async def get(self, path: str) -> Any:
        return await self.call("GET", f"/api/{path}")

    async def post(self, path: str, /, **body: Any) -> Any:
        return await self.call("POST", f"/api/{path}", body)

    async def tool(self, endpoint: str, name: str, **arguments: Any) -> Any:
        request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}}
        headers = f"Accept: application/json, text/event-stream\r\nMCP-Protocol-Version: {_MCP_VERSION}\r\n"
        result = (await self.call("POST", endpoint, request, headers))["result"]
        if result.get("isError"):
            raise RuntimeError(f"{name}: {result}")
        return result["structuredContent"]

    def close(self) -> None:
        self._answer.cancel()
        self.transport.close()

    def connection_made(self, transport: Any) -> None:
        self.transport = transport

    def connection_lost(self, error: Exception | None) -> None:
        if not self._answer.done():
            self._answer.set_exception(ConnectionError("The server closed the connection."))

    def data_received(self, data: bytes) -> None:
        self._parser.feed_data(data)

    def on_body(self, chunk: bytes) -> None:
        self._chunks.append(chunk)

    def on_message_complete(self) -> None:
        if not self._answer.done():
            self._answer.set_result((self._parser.get_status_code(), b"".join(self._chunks)))
        self._chunks = []
