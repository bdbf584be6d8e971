"""JSON-RPC batches, which MCP's version 2025-03-26 requires and later ones forbid. The SDK does not read them."""

import asyncio
import json
from collections.abc import MutableMapping
from typing import Any

from django.http import HttpResponse

from api.asgi import AsgiApp, Receive, Scope, header, replaying
from api.codec import respond

MOST_MESSAGES = 50
_INVALID_REQUEST = -32600


def messages_in(scope: Scope, body: bytes) -> list[Any] | None:
    """None unless the body is a batch from a client that may send one. That version sends no header of its own."""
    if not body.lstrip().startswith(b"[") or header(scope, b"mcp-protocol-version") not in ("", "2025-03-26"):
        return None
    try:
        return json.loads(body)  # Not orjson, which would turn an id above 64 bits into a float.
    except (ValueError, RecursionError):
        return None


async def serve(endpoint: AsgiApp, scope: Scope, receive: Receive, messages: list[Any]) -> HttpResponse:
    """Serves each message as a request of its own, side by side."""
    if not 0 < len(messages) <= MOST_MESSAGES:
        return respond(_error(None, f"A batch holds from 1 to {MOST_MESSAGES} messages."), 400)
    hang_up = asyncio.ensure_future(receive())
    try:
        answers = await asyncio.gather(*(_answer(endpoint, scope, hang_up, message) for message in messages))
    finally:
        hang_up.cancel()
    if not any(answers):
        return HttpResponse(status=202)
    return HttpResponse(b"[%s]" % b",".join(filter(None, answers)), content_type="application/json")


async def _answer(endpoint: AsgiApp, scope: Scope, hang_up: asyncio.Future[Any], message: Any) -> bytes:
    """Empty for a notification."""
    if not isinstance(message, dict):
        return json.dumps(_error(None, "Each message of a batch is an object.")).encode()
    sent: list[MutableMapping[str, Any]] = []

    async def keep(event: MutableMapping[str, Any]) -> None:
        sent.append(event)

    headers = [pair for pair in scope["headers"] if pair[0] != b"content-length"]
    receive = replaying(json.dumps(message).encode(), lambda: asyncio.shield(hang_up))
    await endpoint({**scope, "headers": headers}, receive, keep)
    body = b"".join(event.get("body", b"") for event in sent)
    if "id" not in message:
        return b""
    if sent and sent[0]["status"] >= 400:
        return json.dumps(_error(message["id"], body.decode())).encode()
    return body


def _error(request_id: Any, message: str) -> dict[str, Any]:
    return {"jsonrpc": "2.0", "id": request_id, "error": {"code": _INVALID_REQUEST, "message": message}}
