from django.http import HttpResponse
from drf_spectacular.utils import extend_schema
from rest_framework.request import Request

from api import problems
from api.base import ApiView
from api.codec import respond
from core.errors import Unavailable
from dispatch_queue import health


@extend_schema(exclude=True)
class Alive(ApiView):
    authentication_classes = ()

    def get(self, request: Request) -> HttpResponse:
        return respond({"status": "ok"})


@extend_schema(exclude=True)
class Ready(ApiView):
    authentication_classes = ()

    def get(self, request: Request) -> HttpResponse:
        checks = health.check()
        if failing := [part for part, works in checks.items() if not works]:
            return problems.response(Unavailable("not_ready", f"Not working: {', '.join(failing)}.", checks=checks))
        return respond({"status": "ok", "checks": checks})
