"""The floor: a DRF view with no middleware that does one look-up, then commits one claim with its audit row."""

import os

import django
from django.conf import settings
from psycopg.conninfo import conninfo_to_dict

_given = conninfo_to_dict(os.environ["DATABASE_URL"])
settings.configure(
    ALLOWED_HOSTS=["127.0.0.1"],
    ROOT_URLCONF=__name__,
    DATABASES={
        "default": {
            "ENGINE": "django.db.backends.postgresql",
            "NAME": _given.pop("dbname"),
            "OPTIONS": _given,
            "CONN_MAX_AGE": None,
        }
    },
    REST_FRAMEWORK={
        "DEFAULT_AUTHENTICATION_CLASSES": [],
        "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
        "UNAUTHENTICATED_USER": None,
    },
)
django.setup()

from django.core.handlers.wsgi import WSGIHandler  # noqa: E402
from django.db import connection  # noqa: E402
from django.urls import path  # noqa: E402
from rest_framework.decorators import api_view  # noqa: E402
from rest_framework.request import Request  # noqa: E402
from rest_framework.response import Response  # noqa: E402

_CLAIM = """
WITH taken AS (
    UPDATE floor.card SET agent = %s
    WHERE id = (SELECT id FROM floor.card WHERE agent IS NULL ORDER BY id LIMIT 1 FOR UPDATE SKIP LOCKED) RETURNING *)
INSERT INTO floor.audit SELECT id, agent FROM taken RETURNING card
"""


@api_view(["POST"])
def claim(request: Request) -> Response:
    with connection.cursor() as cursor:
        cursor.execute("SELECT id FROM floor.agent WHERE token = %s", [request.META["HTTP_AUTHORIZATION"]])
        cursor.execute(_CLAIM, cursor.fetchone())
        return Response({"card": cursor.fetchone()[0]})


urlpatterns = [path("api/claim", claim)]
application = WSGIHandler()
