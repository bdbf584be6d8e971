"""JSON in and out."""

from collections.abc import Iterable, Mapping
from typing import IO, Any

import orjson
from django.http import HttpResponse
from rest_framework.negotiation import DefaultContentNegotiation
from rest_framework.parsers import BaseParser
from rest_framework.renderers import BaseRenderer

from core import limits
from core.errors import Invalid


def encode(value: Any) -> bytes:
    return orjson.dumps(value, option=orjson.OPT_UTC_Z)


def respond(value: Any, status: int = 200, content_type: str = "application/json") -> HttpResponse:
    if value is None:
        empty = HttpResponse(status=204)
        del empty["Content-Type"]
        return empty
    return HttpResponse(encode(value), status=status, content_type=content_type)


def refuse_deep_nesting(value: Any) -> None:
    level = [value]
    for _ in range(limits.NESTING + 1):
        nested = [one for one in level if isinstance(one, dict | list)]
        if not nested:
            return
        level = [inner for one in nested for inner in (one.values() if isinstance(one, dict) else one)]
    raise Invalid(f"The JSON is nested deeper than the limit of {limits.NESTING} levels.", "too_deep")


class JsonParser(BaseParser):
    media_type = "application/json"

    def parse(self, stream: IO[Any], media_type: str | None = None, parser_context: Any = None) -> Any:
        try:
            return orjson.loads(stream.read())
        except orjson.JSONDecodeError as error:
            raise Invalid(f"The body is not valid JSON: {error}.", "bad_json") from None


class JsonRenderer(BaseRenderer):
    media_type = "application/json"
    format = "json"
    charset = None

    def render(
        self, data: Any, accepted_media_type: Any = None, renderer_context: Mapping[str, Any] | None = None
    ) -> bytes:
        return b"" if data is None else encode(data)


class OneFormat(DefaultContentNegotiation):
    """Each route reads and writes one format, so `curl -d` works without further headers."""

    def select_parser(self, request: Any, parsers: Iterable[BaseParser]) -> BaseParser:
        return next(iter(parsers))

    def select_renderer(self, request: Any, renderers: Iterable[BaseRenderer], format_suffix: Any = None) -> Any:
        renderer = next(iter(renderers))
        return renderer, renderer.media_type
