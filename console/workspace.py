"""Which workspace a browser is in. The session holds the choice, and each request checks it again."""

from collections.abc import Iterable
from datetime import timedelta
from typing import Any, cast

from django.conf import settings
from django.contrib import messages
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse

from agents.members import workspaces
from agents.members.models import Member, Role
from agents.tokens import Caller

_CHOICE = "workspace"


def at_home(request: HttpRequest) -> Caller:
    user = cast(User, request.user)
    return Caller(user.pk, user.username, is_admin=user.is_superuser)


def choose(request: HttpRequest, owner_id: int) -> None:
    request.session[_CHOICE] = owner_id


def switch(request: HttpRequest, owner_id: int) -> HttpResponse:
    """A cookie carries the choice past the session's end, so that a new login leads back to the same page."""
    choose(request, owner_id)
    response, secure = redirect("admin:index"), settings.SESSION_COOKIE_SECURE
    response.set_cookie(_CHOICE, str(owner_id), timedelta(days=365), secure=secure, httponly=True, samesite="Lax")
    return response


def choose_at_login(request: HttpRequest) -> None:
    """The one that this browser was last in. Else, somebody with nothing of their own has come for another's."""
    user: Any = request.user
    joined = {str(member.owner_id): member for member in workspaces.memberships(user.pk)}
    if (last := request.COOKIES.get(_CHOICE, "")) in joined:
        choose(request, int(last))
    elif (member := _safe_to_open(joined.values())) and last != str(user.pk) and _has_nothing(user):
        choose(request, member.owner_id)
        messages.info(request, f"You are in the workspace of {member.owner}, as a {member.role}.")


def _has_nothing(user: Any) -> bool:
    return not (user.boards.exists() or user.agents.exists())


def _safe_to_open(joined: Iterable[Member]) -> Member | None:
    """Any owner can make a stranger a manager, who might then import a private plan there. An admin is trusted."""
    return next((one for one in joined if one.role != Role.MANAGER or one.owner.is_superuser), None)


def mark(caller: Caller) -> str:
    """A page sends this back with its forms and polls, to say for whom it was drawn."""
    return f"{caller.owner_id}.{caller.role}"


def enter(request: Any) -> HttpResponse | None:
    """Sets `request.caller`, or turns away a request that was meant for another workspace than the present one."""
    request.caller = person = at_home(request)
    if (chosen := request.session.get(_CHOICE, person.owner_id)) != person.owner_id:
        if not (member := workspaces.memberships(person.owner_id).filter(owner=chosen).first()):
            choose(request, person.owner_id)
            return _turn_away(request, "Your access to that workspace has ended. This one is your own.")
        request.caller = workspaces.as_member(person, member)
    drawn_for = request.headers.get("X-Workspace") or request.POST.get("drawn_for") or mark(request.caller)
    if drawn_for.partition(".")[0] != str(chosen):
        return _turn_away(request, "That page was of another workspace than the one that you are in now.")
    if drawn_for != mark(request.caller) and "HX-Request" in request.headers:
        return HttpResponse(status=204, headers={"HX-Refresh": "true"})
    return None


def _turn_away(request: HttpRequest, why: str) -> HttpResponse:
    messages.error(request, f"{why} Nothing was changed." if request.method == "POST" else why)
    if "HX-Request" in request.headers:
        return HttpResponse(status=204, headers={"HX-Redirect": reverse("admin:index")})
    return redirect("admin:index")
