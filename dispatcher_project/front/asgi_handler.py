"""Django's own ASGI handler starts a thread, and so a database connection, for each request. This one does not."""

import asyncio
from collections.abc import Callable
from functools import cache, partial
from typing import IO, Any

from django.core.handlers.asgi import ASGIRequest
from django.core.handlers.base import BaseHandler
from django.http import HttpRequest, HttpResponseBase
from django.urls import Resolver404, ResolverMatch, resolve

from agents.tokens import Caller
from api import problems
from api.asgi import Receive, Scope, Send, send_response
from api.base import ApiView, Deferred
from core import limits, threads
from core.errors import NotFound, Unavailable
from core.hangups import unless_hung_up
from dispatcher_project.front import bodies, callers

# Enough for the login form.
_ANONYMOUS_BYTES = 64 * 1024


async def serve(scope: Scope, receive: Receive, send: Send) -> None:
    try:
        response = await _answer(scope, receive)
    except asyncio.CancelledError:
        await send_response(
            send, problems.response(Unavailable("stopping", "The server is stopping. Repeat the call shortly."))
        )
        return
    except Exception as error:
        response = problems.response(error)
    await send_response(send, response)


async def _answer(scope: Scope, receive: Receive) -> HttpResponseBase:
    if not (match := _api_route(scope)):
        signed_in = await callers.note_session(scope)
        with await bodies.read(scope, receive, limits.IMPORT_BYTES if signed_in else _ANONYMOUS_BYTES) as body:
            return await threads.pages.run(_call, _pages().get_response, scope, body)
    view_class: Any = match.func.view_class  # type: ignore[attr-defined]
    name = "get" if scope["method"] == "HEAD" else scope["method"].lower()
    method, view = getattr(view_class, name, None), partial(match.func, **match.kwargs)
    on_event_loop, needs_token = getattr(method, "on_event_loop", False), view_class.authentication_classes
    batched = getattr(method, "batched", False)
    caller = (
        await callers.note_token(scope, caller_needed=on_event_loop, checked_again=batched) if needs_token else None
    )
    with await bodies.read(scope, receive, view_class.max_bytes if needs_token else _ANONYMOUS_BYTES) as body:
        if not on_event_loop:
            pool = threads.bulk if getattr(method, "bulk", False) else threads.api
            return await pool.run(_call, view, scope, body, caller)
        response = _call(view, scope, body, caller)
    return await unless_hung_up(response.finish(), receive) if isinstance(response, Deferred) else response


def _api_route(scope: Scope) -> ResolverMatch | None:
    """The route, if it is one of the token API's. They need no browser middleware, and no trailing slash."""
    if "\0" in scope["path"]:
        raise NotFound("such page")
    if scope["path"].startswith(("/admin/", "/static/")):
        return None
    try:
        match = resolve(scope["path"].removesuffix("/") or "/")
    except Resolver404:
        raise NotFound("such route; /api/docs lists them") from None
    scope["path"] = scope["path"].removesuffix("/") or "/"
    return match if issubclass(getattr(match.func, "view_class", object), ApiView) else None


@cache
def _pages() -> BaseHandler:
    handler = BaseHandler()
    handler.load_middleware()
    return handler


def _call(view: Callable[..., Any], scope: Scope, body: IO[bytes], caller: Caller | None = None) -> HttpResponseBase:
    body.seek(0)
    request: Any = ASGIRequest(scope, body)
    request.caller = caller
    try:
        response = view(request)
        return response.render() if hasattr(response, "render") else response
    finally:
        HttpRequest.close(request)  # This closes only the uploads: a call that met a busy owner reads the body again.
