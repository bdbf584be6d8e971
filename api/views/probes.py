"""Health checks. They run on the event loop, so they answer even while every thread waits for PostgreSQL."""

import asyncio
from typing import Any

from django.http import HttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request

from api.base import ApiView, Deferred, on_event_loop
from api.codec import respond
from core import threads
from core.errors import Unavailable
from dispatch_queue import health

PATIENCE_SECONDS = 5


@extend_schema(exclude=True)
class Alive(ApiView):
    authentication_classes = ()

    @on_event_loop
    def get(self, request: Request) -> HttpResponse:
        return respond({"status": "ok"})


@extend_schema(exclude=True)
class Ready(ApiView):
    authentication_classes = ()

    @on_event_loop
    def get(self, request: Request) -> HttpResponse:
        return Deferred(_readiness)


async def _readiness() -> dict[str, Any]:
    try:
        checks = await asyncio.wait_for(threads.api.run(health.check), PATIENCE_SECONDS)
    except TimeoutError:
        checks = {"database": False}
    if failing := [part for part, works in checks.items() if not works]:
        raise Unavailable("not_ready", f"Not working: {', '.join(failing)}.", checks=checks)
    return {"status": "ok", "checks": checks}
