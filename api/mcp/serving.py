"""A stateless MCP endpoint, as an ASGI app, from a list of tools.

It serves handshake-era and current clients, needs no lifespan events, and holds no thread while a tool waits.
"""

import asyncio
import importlib
import secrets
from collections.abc import Awaitable, Callable, Mapping, MutableMapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from django.conf import settings
from django.http.request import split_domain_port, validate_host

from api import problems
from api.asgi import Receive, Scope, Send, header, read_body, send_response
from api.mcp import batches, cancelling
from core import limits
from core.errors import Refusal

Json = dict[str, Any]
#: An ASGI app for a request whose body has been read.
Transport = Callable[[Scope, Receive, Send, bytes], Awaitable[None]]

CALLER = "dispatcher.caller"
_SESSION = b"mcp-session-id"


class Refused(Refusal):
    """A refusal with any status."""

    def __init__(self, status: int, code: str, detail: str, **extra: Any) -> None:
        super().__init__(code, detail, **extra)
        self.status = status


@dataclass(frozen=True)
class Tool:
    """`run(caller, arguments)` checks its own arguments, and is cancelled if the client hangs up.

    What it raises reaches the model as a problem document.
    """

    name: str
    description: str
    run: Callable[[Any, Json], Awaitable[Json]]
    properties: Mapping[str, Json] = field(default_factory=dict)
    required: Sequence[str] = ()
    read_only: bool = False
    #: Whether a client may want to cancel it.
    waits: bool = False

    @property
    def input_schema(self) -> Json:
        return {
            "type": "object",
            "properties": dict(self.properties),
            "required": list(self.required),
            "additionalProperties": False,
        }


def credentials(scope: Scope) -> str:
    """What tells one client from another: its token, in the path or in a header, and its session's id."""
    return f"{scope['path']} {header(scope, b'authorization')} {header(scope, _SESSION)}"


class Endpoint:
    """`identify(scope)` runs before each request's body is read; what it returns is the tools' `caller`.

    `reader` names the tool that gives the parts of a long result.
    """

    def __init__(
        self,
        name: str,
        instructions: str,
        tools: Sequence[Tool],
        identify: Callable[[Scope], Awaitable[Any]],
        reader: str = "read_more",
    ) -> None:
        self.name = name
        self.instructions = instructions
        self.tools = {tool.name: tool for tool in tools}
        self.identify = identify
        self.reader = reader
        self._transport: Transport | None = None
        self._starting = asyncio.Lock()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        try:
            refuse_other_sites(scope)
            caller = await self.identify(scope)
            with await read_body(scope, receive, limits.REQUEST_BYTES) as received:
                received.seek(0)
                body = received.read()
        except Exception as error:
            await send_response(send, problems.response(error))
            return
        if (messages := batches.messages_in(scope, body)) is not None:
            await send_response(send, await batches.serve(self, scope, receive, messages))
            return
        if b'"initialize"' in body and not header(scope, _SESSION):
            send = _with_session_id(send)
        await cancelling.pass_on(credentials(scope), body)
        transport = self._transport or await self._start()
        await transport({**scope, CALLER: caller}, receive, send, body)

    async def _start(self) -> Transport:
        # The SDK takes most of a second and 30 MB to import, so a process that was not forked with it loads it
        # when first asked, and in a thread, so that other requests go on meanwhile.
        async with self._starting:
            if self._transport is None:
                module = await asyncio.to_thread(importlib.import_module, "api.mcp.transport")
                self._transport = await module.start(self, on_end=self._forget_transport)
            return self._transport

    def _forget_transport(self) -> None:
        self._transport = None


def _with_session_id(send: Send) -> Send:
    """Nothing is stored under the id. The client sends it back, which tells its request ids from another session's."""

    async def send_with_id(event: MutableMapping[str, Any]) -> None:
        if event["type"] == "http.response.start":
            event["headers"] = [*event["headers"], (_SESSION, secrets.token_hex(16).encode())]
        await send(event)

    return send_with_id


def refuse_other_sites(scope: Scope) -> None:
    """Keep web pages out, including one whose name has been pointed at this machine."""
    host, _ = split_domain_port(header(scope, b"host"))
    if not validate_host(host, settings.ALLOWED_HOSTS):
        raise Refused(421, "unknown_host", "This host name is not in DISPATCHER_HOSTS.")
    own = f"{scope['scheme']}://{header(scope, b'host')}"
    if header(scope, b"origin").lower() not in ("", own.lower(), settings.PUBLIC_URL.lower()):
        raise Refused(403, "foreign_origin", "Pages of other sites may not call this endpoint.")
