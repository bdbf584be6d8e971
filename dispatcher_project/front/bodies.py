"""Reads a request's body before any thread is given to it, so a slow sender holds none."""

from tempfile import TemporaryFile
from typing import IO

from agents.tokens import identify
from api.asgi import Receive, Scope, declared_length, header, read_body, too_large
from core import limits, threads
from dispatcher_project.front.callers import signed_in_owner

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
    if not signed_in_owner(scope) and identify(header(scope, b"authorization")).agent_id:
        raise too_large(limits.REQUEST_BYTES)
