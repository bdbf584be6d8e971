"""Reads a request's body before any thread is given to it, so a slow sender holds none."""

import io
from importlib import import_module
from tempfile import TemporaryFile
from typing import IO, Any

from django.conf import settings
from django.contrib.auth import get_user
from django.core.handlers.asgi import ASGIRequest

from agents.tokens import identify
from api.asgi import Receive, Scope, declared_length, read_body, too_large
from core import limits, threads

# Room for the multipart wrapping around a file of the largest size.
_WRAPPING = 64 * 1024


async def read(scope: Scope, receive: Receive, most: int) -> IO[bytes]:
    async def make_room() -> IO[bytes]:
        await threads.api.run(_admit_upload, scope)
        return TemporaryFile()

    body = await read_body(scope, receive, most, _WRAPPING if most > limits.REQUEST_BYTES else 0, make_room)
    if body.tell() and not declared_length(scope):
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
        raise too_large(limits.REQUEST_BYTES)
