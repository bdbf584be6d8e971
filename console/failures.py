"""What a person sees when a request cannot be served. The settings name both of these."""

import logging

from django.db import InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.template.loader import render_to_string
from django.urls import reverse
from django.utils.deprecation import MiddlewareMixin

logger = logging.getLogger(__name__)


def _failure(status: int, title: str, text: str) -> HttpResponse:
    # The template does not get the request, whose session and user are in the database.
    html = render_to_string("console/failure.html", {"title": title, "text": text, "retries": status == 503})
    return HttpResponse(html, status=status, headers={"Cache-Control": "no-store", "X-Failure": title})


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    if request.path == reverse("admin:login") and request.user.is_authenticated:
        # Logging in from another tab has made this form's token stale, and its purpose is served.
        return redirect(request.get_full_path())
    text = f"Nothing was changed. Go back, reload the page and send it again. The cause: {reason}"
    return _failure(403, "This form is out of date", text)


class DatabaseDown(MiddlewareMixin):
    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if not isinstance(error, OperationalError | InterfaceError):
            return None
        logger.warning("A page could not be served: %s", error)
        return _failure(503, "The database is down", "Dispatcher cannot reach PostgreSQL. This page keeps trying.")
