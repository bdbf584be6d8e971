"""Reads a request's body before any thread is given to it, so a slow sender holds none."""

import io
from importlib import import_module
from tempfile import TemporaryFile
from typing import IO, Any

from django.conf import settings
from django.contrib.auth import get_user
from django.core.handlers.asgi import ASGIRequest

from agents.tokens import identify
from api.mcp.serving import Receive, Scope, header
from core import limits, threads
from core.errors import TooLarge
from core.hangups import HungUp

# Room for the multipart wrapping around a file of the largest size.
_WRAPPING = 64 * 1024


async def read(scope: Scope, receive: Receive, most: int) -> IO[bytes]:
    allowed = most if most <= limits.REQUEST_BYTES else most + _WRAPPING
    declared = int(header(scope, b"content-length") or 0)
    body: IO[bytes] = io.BytesIO()
    more = True
    while more:
        size = max(declared, body.tell())
        if size > allowed:
            raise _too_large(most)
        if size > limits.REQUEST_BYTES and isinstance(body, io.BytesIO):
            await threads.api.run(_admit_upload, scope)
            start, body = body.getvalue(), TemporaryFile()  # noqa: SIM115
            body.write(start)
        message = await receive()
        if message["type"] == "http.disconnect":
            raise HungUp
        body.write(message.get("body", b""))
        more = message.get("more_body", False)
    if body.tell() > allowed:
        raise _too_large(most)
    if not declared and body.tell():
        # Django takes a chunked body for an empty one.
        others = [pair for pair in scope["headers"] if pair[0] != b"content-length"]
        scope["headers"] = [*others, (b"content-length", b"%d" % body.tell())]
    return body


def _admit_upload(scope: Scope) -> None:
    """Only an owner gets to fill the disk."""
    request: Any = ASGIRequest(scope, io.BytesIO())
    session_key = request.COOKIES.get(settings.SESSION_COOKIE_NAME)
    request.session = import_module(settings.SESSION_ENGINE).SessionStore(session_key)
    if not get_user(request).is_authenticated and identify(request.headers.get("Authorization", "")).agent_id:
        raise _too_large(limits.REQUEST_BYTES)


def _too_large(most: int) -> TooLarge:
    return TooLarge(f"The request is over the limit of {most // 2**20} MB.")
