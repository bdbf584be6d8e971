"""Refusals: errors that a caller can act on. Each interface renders them its own way."""

from typing import Any, TypeVar

from django.core.exceptions import ValidationError
from django.db.models import Model, QuerySet

Row = TypeVar("Row", bound=Model)


class Refusal(Exception):
    status = 400

    def __init__(self, code: str, detail: str, **extra: Any) -> None:
        super().__init__(detail)
        self.code = code
        self.detail = detail
        self.extra = extra


class Invalid(Refusal):
    def __init__(self, detail: str, code: str = "invalid", **extra: Any) -> None:
        super().__init__(code, detail, **extra)


class Forbidden(Refusal):
    status = 403

    def __init__(self, detail: str) -> None:
        super().__init__("forbidden", detail)


class Unauthorized(Refusal):
    status = 401

    def __init__(self, detail: str = "This token is unknown, or was revoked.") -> None:
        super().__init__("unauthorized", detail)


class NotFound(Refusal):
    """Also the answer for what exists but is not the caller's to see."""

    status = 404

    def __init__(self, what: str) -> None:
        super().__init__("not_found", f"There is no {what}.")


class Conflict(Refusal):
    status = 409


class TooLarge(Refusal):
    status = 413

    def __init__(self, detail: str) -> None:
        super().__init__("too_large", detail)


class TooMany(Refusal):
    status = 429


class Unavailable(Refusal):
    status = 503


def first(rows: QuerySet[Row], what: str) -> Row:
    if found := rows.first():
        return found
    raise NotFound(what)


def invalid_fields(errors: dict[str, list[str]]) -> Invalid:
    said = (f"{name}: {' '.join(faults)}" if name else " ".join(faults) for name, faults in list(errors.items())[:10])
    return Invalid(" ".join(said), errors=errors)


def from_validation(error: ValidationError) -> Invalid:
    return invalid_fields(error.message_dict if hasattr(error, "error_dict") else {"": error.messages})
