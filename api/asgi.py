"""Reading a request's headers and body, and sending a response, for everything that is served over ASGI."""

import io
from collections.abc import Awaitable, Callable, MutableMapping
from typing import IO, Any

from django.http import FileResponse, HttpResponse

from core import limits, threads
from core.errors import TooLarge
from core.hangups import HungUp

Scope = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[MutableMapping[str, Any]]]
Send = Callable[[MutableMapping[str, Any]], Awaitable[None]]
AsgiApp = Callable[[Scope, Receive, Send], Awaitable[None]]

_CHUNK = 256 * 1024


def header(scope: Scope, name: bytes) -> str:
    return next((value.decode("latin-1") for key, value in scope["headers"] if key == name), "")


def declared_length(scope: Scope) -> int:
    return int(header(scope, b"content-length") or 0)


def too_large(most: int) -> TooLarge:
    size = f"{most // 2**20} MB" if most >= 2**20 else f"{most // 1024} KB for a caller who has not signed in"
    return TooLarge(f"The request is over the limit of {size}.")


async def read_body(
    scope: Scope,
    receive: Receive,
    most: int,
    leeway: int = 0,
    make_room: Callable[[], Awaitable[IO[bytes]]] | None = None,
) -> IO[bytes]:
    """The body, at its end. It is refused as soon as it is known to be over `most` bytes by more than `leeway`.

    One that outgrows an ordinary request moves to the file that `make_room` gives.
    """
    declared = declared_length(scope)
    body: IO[bytes] = io.BytesIO()
    more = True
    while (size := max(declared, body.tell())) <= most + leeway:
        if not more:
            return body
        if make_room and size > limits.REQUEST_BYTES and isinstance(body, io.BytesIO):
            start, body = body.getvalue(), await make_room()
            body.write(start)
        message = await receive()
        if message["type"] == "http.disconnect":
            raise HungUp
        body.write(message.get("body", b""))
        more = message.get("more_body", False)
    raise too_large(most)


def replaying(body: bytes, receive: Receive) -> Receive:
    """For handing on a request whose body has been read."""
    unread: list[MutableMapping[str, Any]] = [{"type": "http.request", "body": body}]

    async def replay() -> MutableMapping[str, Any]:
        return unread.pop() if unread else await receive()

    return replay


async def send_response(send: Send, response: Any) -> None:
    headers = [(name.encode(), value.encode("latin-1")) for name, value in response.items()]
    headers += [(b"set-cookie", cookie.OutputString().encode()) for cookie in response.cookies.values()]
    if isinstance(response, HttpResponse) and "Content-Length" not in response and response.status_code != 204:
        headers.append((b"content-length", b"%d" % len(response.content)))
    await send({"type": "http.response.start", "status": response.status_code, "headers": headers})
    if not response.streaming:
        await send({"type": "http.response.body", "body": response.content})
        return
    if isinstance(response, FileResponse):
        response.block_size = _CHUNK
    chunks = iter(response)
    try:
        while (chunk := await threads.pages.run(next, chunks, None)) is not None:
            await send({"type": "http.response.body", "body": chunk, "more_body": True})
        await send({"type": "http.response.body"})
    finally:
        await threads.pages.run(response.close)
