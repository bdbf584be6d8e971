"""The person behind a request: what they can see, and the one way in which they change anything."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import wraps
from typing import Any, cast

from django.contrib import messages
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.forms import BaseForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.http import url_has_allowed_host_and_scheme
from django.utils.text import capfirst
from django.views.decorators.http import require_POST

from agents.members import workspaces
from agents.tokens import Caller
from boards import access
from boards.access import Right
from core.change import Change, OwnerBusy, change, may_wait
from core.errors import Conflict, NotFound, Refusal

#: What the lifecycle raises at input that it will not take.
REFUSALS = (Refusal, ValidationError)


def caller_of(request: Any) -> Caller:
    """The site has set it, through `console.workspace.enter`."""
    return cast(Caller, request.caller)


def visible(request: HttpRequest, model: type[access.Row]) -> QuerySet[access.Row]:
    return access.visible(caller_of(request), model)


def may(request: HttpRequest, right: Right) -> bool:
    return access.may(caller_of(request), right)


def require(request: HttpRequest, right: Right) -> None:
    access.require(caller_of(request), right)


def rights(request: HttpRequest) -> dict[str, Any]:
    """A context processor: templates ask `may.review`, `may.manage` and `may.own`."""
    if not getattr(request, "caller", None):
        return {}
    return {"may": {right.name.lower(): may(request, right) for right in Right}}


@contextmanager
def without_queueing() -> Iterator[None]:
    """Refuses to wait behind an owner's long job: all owners' pages share two threads."""
    before = may_wait.set(False)
    try:
        yield
    except OwnerBusy:
        raise Conflict("busy", "An import or a bulk edit is running. Nothing was changed; try again shortly.") from None
    finally:
        may_wait.reset(before)


@contextmanager
def writing(
    request: HttpRequest, right: Right = Right.MANAGE, *, long: bool = False, owner_id: int | None = None
) -> Iterator[Change]:
    require(request, right)
    caller = caller_of(request)
    with without_queueing(), change(owner_id or caller.owner_id, caller.actor, long=long) as current:
        workspaces.confirm(caller)
        yield current


def explain(error: Refusal | ValidationError) -> str:
    if isinstance(error, Refusal):
        return error.detail
    if not hasattr(error, "error_dict"):
        return " ".join(error.messages)
    named = {capfirst(name.replace("_", " ").strip()): texts for name, texts in error.message_dict.items()}
    return " ".join(" ".join(texts if name == "All" else [f"{name}:", *texts]) for name, texts in named.items())


def cleaned(form: BaseForm) -> dict[str, Any]:
    if not form.is_valid():
        raise ValidationError(form.errors.as_data())
    return form.cleaned_data


def came_from(request: HttpRequest) -> str:
    referer = request.headers.get("Referer", "")
    return referer if url_has_allowed_host_and_scheme(referer, request.get_host()) else reverse("admin:index")


def button(view: Callable[..., str | HttpResponse]) -> Callable[..., HttpResponse]:
    """A POST that returns to its page, with the view's words or a refusal's as the message."""

    @require_POST
    @wraps(view)
    def pressed(request: HttpRequest, **kwargs: Any) -> HttpResponse:
        try:
            outcome = view(request, **kwargs)
        except NotFound:
            raise
        except REFUSALS as error:
            messages.error(request, explain(error))
        else:
            if not isinstance(outcome, str):
                return outcome
            messages.success(request, outcome)
        return redirect(came_from(request))

    return pressed
