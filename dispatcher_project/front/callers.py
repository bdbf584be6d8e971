"""Finds out whose request it is, before its body is read or a thread is given to it."""

import io
from importlib import import_module
from typing import Any

from django.conf import settings
from django.contrib.auth import get_user
from django.core.handlers.asgi import ASGIRequest
from django.http import parse_cookie

from agents.members import workspaces
from agents.tokens import Caller, digest, identify_soon
from api.asgi import Scope, header
from core import threads

_MOST_REMEMBERED = 10_000
# By the digest of a token or session key. This decides only whose share of the threads a request counts against:
# the view still checks that the token or session is valid.
_owners: dict[str, int] = {}


async def note_token(scope: Scope, *, caller_needed: bool, checked_again: bool) -> Caller | None:
    """Gives the caller if it had to be looked up, which spares the view from doing so again."""
    authorization, workspace = header(scope, b"authorization"), header(scope, b"dispatcher-workspace")
    key = digest(f"token {authorization}\n{workspace}")
    if key in _owners and not caller_needed:
        threads.serving.set(_owners[key])
        return None
    caller = await identify_soon(authorization, checked_again=checked_again and not workspace)
    if workspace:
        caller = await threads.api.run(workspaces.enter, caller, workspace)
    _serve(key, caller.owner_id)
    # A member may be removed while their body is read, so the view asks again where it can.
    return caller if caller_needed or not caller.member_id else None


async def note_session(scope: Scope) -> bool:
    """Whether the browser has signed in."""
    if not (session_key := _session_key(scope)):
        return False
    key = digest(f"session {session_key}")
    if owner_id := _owners.get(key) or await threads.api.run(signed_in_owner, scope):
        _serve(key, owner_id)
    return bool(owner_id)


def signed_in_owner(scope: Scope) -> int | None:
    request: Any = ASGIRequest(scope, io.BytesIO())
    request.session = import_module(settings.SESSION_ENGINE).SessionStore(_session_key(scope))
    return get_user(request).pk


def _session_key(scope: Scope) -> str | None:
    return parse_cookie(header(scope, b"cookie")).get(settings.SESSION_COOKIE_NAME)


def _serve(key: str, owner_id: int) -> None:
    if len(_owners) >= _MOST_REMEMBERED:
        _owners.clear()
    _owners[key] = owner_id
    threads.serving.set(owner_id)
