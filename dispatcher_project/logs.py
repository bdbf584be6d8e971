"""Log lines on stderr, as JSON or text, with secrets taken out."""

import json
import logging
import re
from datetime import UTC, datetime
from multiprocessing import current_process
from typing import Any

from dispatcher_project.errors import OperatorError

LEVELS = ("debug", "info", "warning", "error")
# These speak of every task, request or connection at the info level, and some of them quote URLs.
CHATTY = ("asyncio", "celery", "flower", "httpcore2", "httpx2", "kombu", "mcp", "psycopg", "tornado", "uvicorn")
# A token, by what comes before it, or the password in a URL. Source files under bus/ are no tokens.
_SECRETS = re.compile(
    r"(/bus/(?![\w/]+\.py\")|\bds[a-z]_|\bwhsec_|\b[Bb]earer |password=)[^\s'\"&]+|(://[^\s:/@]*:)[^\s/]+(?=@)"
)


def without_secrets(text: str) -> str:
    return _SECRETS.sub(r"\1\2***", text)


class TextLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        message = without_secrets(super().format(record))
        return f"{self.formatTime(record, '%H:%M:%S')} {record.levelname.lower()} {current_process().name}: {message}"


class JsonLines(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        line = {
            "at": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "process": current_process().name,
            "logger": record.name,
            "message": without_secrets(record.getMessage()),
        }
        if record.exc_info:
            line["exception"] = without_secrets(self.formatException(record.exc_info))
        return json.dumps(line)


def logging_settings(form: str, level: str) -> dict[str, Any]:
    formatters = {"json": JsonLines, "text": TextLines}
    if form.lower() not in formatters:
        raise OperatorError(f"DISPATCHER_LOG_FORMAT must be json or text, not '{form}'.")
    if level.lower() not in LEVELS:
        raise OperatorError(f"DISPATCHER_LOG_LEVEL must be one of {', '.join(LEVELS)}, not '{level}'.")
    return {
        "version": 1,
        "disable_existing_loggers": False,
        "formatters": {"lines": {"()": formatters[form.lower()]}},
        "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "lines", "level": level.upper()}},
        "root": {"handlers": ["stderr"], "level": level.upper()},
        "loggers": {
            **{name: {"level": "WARNING"} for name in CHATTY},
            "django": {"handlers": [], "level": "WARNING"},
            # Django logs each 4xx answer as a warning, though only the caller can act on it.
            "django.request": {"level": "ERROR"},
            # It warns whenever a worker takes over a second to describe itself, as one that is starting does.
            "flower.inspector": {"level": "ERROR"},
            # It warns as it puts back a message, such as a tick, that came while a worker was stopping.
            "kombu.transport.virtual.base": {"level": "ERROR"},
            "tornado.access": {"level": "ERROR"},
        },
    }
