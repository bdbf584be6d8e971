"""A stateless MCP endpoint, as an ASGI app, from a list of tools.

It serves handshake-era and current clients, needs no lifespan events, and holds no thread while a tool waits.
"""

import asyncio
import importlib
from collections.abc import Awaitable, Callable, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import orjson
from django.conf import settings
from django.http.request import split_domain_port, validate_host

Json = dict[str, Any]
Scope = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[MutableMapping[str, Any]]]
Send = Callable[[MutableMapping[str, Any]], Awaitable[None]]
AsgiApp = Callable[[Scope, Receive, Send], Awaitable[None]]

# Room for the longest result or card body with every character escaped.
MAX_BODY_BYTES = 2 * 1024 * 1024
CALLER = "dispatcher.caller"


class Refused(Exception):
    """A problem document: an HTTP error when `identify` raises it, and a tool error when a tool does."""

    def __init__(self, status: int, code: str, detail: str, **extra: Any) -> None:
        super().__init__(detail)
        self.problem: Json = {"status": status, "code": code, "detail": detail, **extra}


@dataclass(frozen=True)
class Tool:
    """`run(caller, arguments)` checks its own arguments, and is cancelled if the client hangs up."""

    name: str
    description: str
    run: Callable[[Any, Json], Awaitable[Json]]
    properties: Mapping[str, Json] = field(default_factory=dict)
    required: Sequence[str] = ()
    read_only: bool = False

    @property
    def input_schema(self) -> Json:
        return {
            "type": "object",
            "properties": dict(self.properties),
            "required": list(self.required),
            "additionalProperties": False,
        }


def header(scope: Scope, name: bytes) -> str:
    return next((value.decode("latin-1") for key, value in scope["headers"] if key == name), "")


class Endpoint:
    """`identify(scope)` runs before each request's body is read; what it returns is the tools' `caller`."""

    def __init__(
        self, name: str, instructions: str, tools: Sequence[Tool], identify: Callable[[Scope], Awaitable[Any]]
    ) -> None:
        self.name = name
        self.instructions = instructions
        self.tools = {tool.name: tool for tool in tools}
        self.identify = identify
        self._transport: AsgiApp | None = None
        self._starting = asyncio.Lock()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            _refuse_other_sites(scope)
            caller = await self.identify(scope)
        except Refused as refusal:
            await _send_problem(send, refusal.problem)
            return
        transport = self._transport or await self._start()
        await transport({**scope, CALLER: caller}, receive, send)

    async def _start(self) -> AsgiApp:
        # The SDK takes most of a second and 50 MB to import, so only a process that is asked for MCP loads it,
        # and in a thread, so that other requests go on meanwhile.
        async with self._starting:
            if self._transport is None:
                module = await asyncio.to_thread(importlib.import_module, "api.mcp.transport")
                self._transport = await module.start(self)
            return self._transport


def _refuse_other_sites(scope: Scope) -> None:
    """Keep web pages out, including one whose name has been pointed at this machine."""
    host, _ = split_domain_port(header(scope, b"host"))
    if not validate_host(host, settings.ALLOWED_HOSTS):
        raise Refused(421, "unknown_host", "This host name is not in DISPATCHER_HOSTS.")
    origin = header(scope, b"origin")
    if origin and split_domain_port(origin.partition("://")[2])[0] != host:
        raise Refused(403, "foreign_origin", "Pages of other sites may not call this endpoint.")


async def _send_problem(send: Send, problem: Json) -> None:
    body = orjson.dumps(problem)
    headers = [(b"content-type", b"application/problem+json"), (b"content-length", b"%d" % len(body))]
    if problem["status"] == 401:
        headers.append((b"www-authenticate", b"Bearer"))
    if problem["status"] in (429, 503):
        headers.append((b"retry-after", b"1"))
    await send({"type": "http.response.start", "status": problem["status"], "headers": headers})
    await send({"type": "http.response.body", "body": body})
