"""The only module that imports the MCP SDK. `serving.Endpoint` loads it on its first request."""

import asyncio
import contextvars
from collections.abc import Callable
from functools import partial
from typing import Any

import mcp_types as types
import orjson
from django.conf import settings
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.shared.exceptions import MCPError

from api import problems
from api.codec import encode
from api.mcp import cancelling
from api.mcp.serving import CALLER, AsgiApp, Endpoint, Json, Receive, credentials
from core import limits
from core.hangups import unless_hung_up

# The event loop holds its tasks weakly.
_managers: set[asyncio.Task[None]] = set()


async def start(endpoint: Endpoint, on_end: Callable[[], None]) -> AsgiApp:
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
    return manager.handle_request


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
        # The SDK notices a hang-up for current clients only; this does for all.
        left = request.receive
        if tool.waits:
            left = partial(
                _hung_up_or_cancelled, left, cancelling.key_of(credentials(request.scope), context.request_id)
            )
        try:
            return _result(await unless_hung_up(tool.run(request.scope[CALLER], params.arguments or {}), left))
        except Exception as error:
            return _result(problems.document(error), is_error=True)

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
        content=[types.TextContent(text=text.decode())], structured_content=orjson.loads(text), is_error=is_error
    )
