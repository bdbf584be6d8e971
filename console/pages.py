"""Rendering a page, and keeping it up to date by polling."""

import time
from collections.abc import Callable
from functools import wraps
from typing import Any

from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.template.response import TemplateResponse
from django.views.decorators.http import require_safe

from audit.models import Entry
from console.owner import visible
from core import limits

# Presence and health change without an audit entry, so a page is also drawn again this often.
_REDRAW_SECONDS = 10


def is_poll(request: HttpRequest) -> bool:
    return "HX-Request" in request.headers


def page(request: HttpRequest, template: str, **context: Any) -> TemplateResponse:
    """The whole page, or for htmx only its live part."""
    frame = {"layout": "console/fragment.html"} if is_poll(request) else admin.site.each_context(request)
    return TemplateResponse(request, f"console/{template}.html", frame | {"limits": limits} | context)


def latest_entry(request: HttpRequest) -> int:
    """An owner's changes commit in the order of their audit entries, so this id says which of them a page has seen."""
    entries = visible(request, Entry).order_by("-id")
    return entries.values_list("id", flat=True).first() or 0


def live(view: Callable[..., TemplateResponse]) -> Callable[..., HttpResponse]:
    """Answers a poll with 204, after one index look-up, unless something has happened since the stamp that it sends."""

    @require_safe
    @wraps(view)
    def polled(request: HttpRequest, **kwargs: Any) -> HttpResponse:
        stamp = f"{latest_entry(request)}.{int(time.time() / _REDRAW_SECONDS)}"
        if request.headers.get("X-Stamp") == stamp:
            return HttpResponse(status=204)
        response = view(request, **kwargs)
        response.context_data = (response.context_data or {}) | {"stamp": stamp}
        response["X-Stamp"] = stamp
        return response

    return polled
