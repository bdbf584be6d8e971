"""The only module that imports the MCP SDK. `serving.Endpoint` loads it on its first request."""

import asyncio
import contextvars
import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from typing import Any, Literal

import mcp_types as types
import orjson
from django.conf import settings
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.shared.exceptions import MCPError
from mcp_types.version import HANDSHAKE_PROTOCOL_VERSIONS

from api import problems
from api.asgi import Receive, Scope, Send, header, replaying, send_response
from api.codec import encode, respond
from api.mcp import cancelling, long_results
from api.mcp.serving import CALLER, Endpoint, Json, Tool, Transport, credentials
from core import limits, threads
from core.hangups import unless_hung_up

# The event loop holds its tasks weakly.
_managers: set[asyncio.Task[None]] = set()


async def start(endpoint: Endpoint, on_end: Callable[[], None]) -> Transport:
    """Run the SDK's transport for as long as the event loop lives."""
    manager = StreamableHTTPSessionManager(
        _server(endpoint), stateless=True, json_response=True, max_request_body_size=limits.REQUEST_BYTES
    )
    running = asyncio.Event()

    async def run() -> None:
        async with manager.run():
            running.set()
            await asyncio.Future()

    task = asyncio.create_task(run(), context=contextvars.Context())
    task.add_done_callback(lambda _: on_end())
    _managers.add(task)
    await running.wait()

    async def serve(scope: Scope, receive: Receive, send: Send, body: bytes) -> None:
        call = _handshake_era_call(scope, body)
        if call and (tool := endpoint.tools.get(call.params.name)):
            result = await _call(endpoint, tool, call.params, call.id, scope, receive)
            content = result.model_dump(by_alias=True, exclude_unset=True, exclude_none=True)
            # Orjson takes no number above 64 bits.
            await send_response(
                send, respond({"jsonrpc": "2.0", "id": orjson.Fragment(json.dumps(call.id)), "result": content})
            )
            return
        await manager.handle_request(scope, replaying(body, receive), send)

    return serve


class _Call(types.JSONRPCRequest):
    method: Literal["tools/call"]
    params: types.CallToolRequestParams  # type: ignore[assignment]


def _handshake_era_call(scope: Scope, body: bytes) -> _Call | None:
    """The request, if it is a faultless tool call from such a client.

    For each of these the SDK would set up and tear down a whole session, and draining a board over MCP would take
    1.6 times the processor time.
    """
    if (
        scope["method"] == "POST"
        and header(scope, b"mcp-protocol-version") in HANDSHAKE_PROTOCOL_VERSIONS
        and header(scope, b"content-type") == "application/json"
        and "application/json" in header(scope, b"accept")
    ):
        with suppress(ValueError):
            return _Call.model_validate_json(body)
    return None


def _server(endpoint: Endpoint) -> Server[Any]:
    listing = [
        types.Tool(
            name=tool.name,
            description=tool.description,
            input_schema=tool.input_schema,
            annotations=types.ToolAnnotations(
                read_only_hint=tool.read_only, destructive_hint=False, open_world_hint=False
            ),
        )
        for tool in endpoint.tools.values()
    ]

    async def list_tools(context: ServerRequestContext[Any], params: Any) -> types.ListToolsResult:
        return types.ListToolsResult(tools=listing)

    async def call_tool(
        context: ServerRequestContext[Any], params: types.CallToolRequestParams
    ) -> types.CallToolResult:
        tool = endpoint.tools.get(params.name)
        if tool is None:
            raise MCPError(types.INVALID_PARAMS, f"No such tool. The tools are: {', '.join(endpoint.tools)}.")
        request = context.request
        assert request is not None
        return await _call(endpoint, tool, params, context.request_id, request.scope, request.receive)

    server: Server[Any] = Server(
        endpoint.name,
        version=str(settings.SPECTACULAR_SETTINGS.get("VERSION", "1")),
        instructions=endpoint.instructions,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        # No tool takes arguments from headers. Without this, the SDK lists every tool on each call to find out.
        get_tool_input_schema=lambda name: None,
    )
    # The default middleware is tracing, which nothing here collects and which doubles the SDK's time per call.
    server.middleware.clear()
    return server


async def _call(
    endpoint: Endpoint, tool: Tool, params: types.CallToolRequestParams, request_id: Any, scope: Scope, receive: Receive
) -> types.CallToolResult:
    left: Callable[[], Awaitable[Any]] = receive
    if tool.waits:
        left = partial(_hung_up_or_cancelled, receive, cancelling.key_of(credentials(scope), request_id))
    caller = scope[CALLER]
    threads.serving.set(getattr(caller, "owner_id", None))
    try:
        result = await unless_hung_up(tool.run(caller, params.arguments or {}), left)
        return _result(await long_results.fitted(caller, result, endpoint.reader))
    except Exception as error:
        return _result(problems.document(error), is_error=True)


async def _hung_up_or_cancelled(receive: Receive, key: str) -> None:
    endings = [asyncio.ensure_future(receive()), asyncio.ensure_future(cancelling.cancelled(key))]
    try:
        await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for ending in endings:
            ending.cancel()


def _result(value: Json, is_error: bool = False) -> types.CallToolResult:
    text = encode(value)
    return types.CallToolResult(
        content=[types.TextContent(type="text", text=text.decode())],
        structured_content=orjson.loads(text),
        is_error=is_error,
    )
