"""Every error as an RFC 9457 problem document."""

import logging
from collections.abc import Iterator
from http.client import responses
from typing import Any

from django.core.exceptions import DisallowedHost, SuspiciousOperation, ValidationError
from django.db import InterfaceError, InternalError, OperationalError
from django.http import HttpResponse
from psycopg.errors import IdleInTransactionSessionTimeout, ReadOnlySqlTransaction
from rest_framework import exceptions

from api.codec import respond
from core.change import OwnerBusy
from core.errors import Invalid, Refusal, Unavailable, from_validation, invalid_fields

MEDIA_TYPE = "application/problem+json"

logger = logging.getLogger(__name__)


def refusal_of(error: Exception) -> Refusal:
    match error:
        case Refusal():
            return error
        case ValidationError():
            return from_validation(error)
        case exceptions.ValidationError():
            return invalid_fields(dict(_flat(error.detail)))
        case exceptions.APIException():
            refusal = Refusal(error.default_code, str(error.detail))
            refusal.status = error.status_code
            return refusal
        case DisallowedHost():
            return Invalid("This host name is not in DISPATCHER_HOSTS.", "unknown_host")
        case SuspiciousOperation():
            return Invalid(str(error))
        case (
            OperationalError()
            | InterfaceError()
            | InternalError(__cause__=IdleInTransactionSessionTimeout() | ReadOnlySqlTransaction())
        ):
            logger.warning("PostgreSQL did not answer: %s", str(error).partition("\n")[0])
            return Unavailable("database_unavailable", "The database did not answer. Repeat the call shortly.")
    logger.error("A call failed", exc_info=error)
    fault = Refusal("server_error", "The server failed. Its log has the cause.")
    fault.status = 500
    return fault


def document(error: Exception) -> dict[str, Any]:
    refusal = refusal_of(error)
    title = responses.get(refusal.status, "Error")
    head = {"type": "about:blank", "title": title, "status": refusal.status, "code": refusal.code}
    return {**head, "detail": refusal.detail, **refusal.extra}


def response(error: Exception) -> HttpResponse:
    problem = document(error)
    answer = respond(problem, problem["status"], MEDIA_TYPE)
    if answer.status_code == 401:
        answer["WWW-Authenticate"] = "Bearer"
    if answer.status_code in (429, 503):
        answer["Retry-After"] = "1"
    return answer


def handle(error: Exception, context: Any) -> HttpResponse | None:
    # A busy owner is no error: the thread pool runs the call again.
    return None if isinstance(error, OwnerBusy) else response(error)


def _flat(detail: Any, path: str = "") -> Iterator[tuple[str, list[str]]]:
    if isinstance(detail, list) and all(isinstance(fault, str) for fault in detail):
        if detail:
            yield path, [str(fault)[:300] for fault in detail]
        return
    for name, inner in list(detail.items() if isinstance(detail, dict) else enumerate(detail))[:100]:
        yield from _flat(inner, f"{path}.{name}".strip(".")[:100])
