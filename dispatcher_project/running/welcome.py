"""What `up` tells the person who started it. This goes to stdout, apart from the log."""

import logging
import os
import sys
import time
from collections.abc import Mapping
from contextlib import closing
from http.client import HTTPConnection, HTTPException

from django.conf import settings
from django.contrib.auth.models import User
from django.db import transaction

from agents.owners import add_owner
from dispatcher_project.home import Home
from dispatcher_project.running.flower import USERNAME

_PATIENCE_SECONDS = 15

logger = logging.getLogger(__name__)


def make_first_admin(home: Home, flower_password: str) -> str:
    """Returns its token, or nothing if there are owners already."""
    if User.objects.exists():
        return ""
    # An admin whose credentials could not be handed over is not made.
    with transaction.atomic():
        admin = add_owner("admin", admin=True)
        credentials = admin | {"Flower login": f"{USERNAME}:{flower_password}"}
        if _under_a_service():
            home.write("credentials", "\n".join(_lines(credentials)))
            _say(
                "Made the first admin. Keep its credentials, and delete their file.",
                {"file": home.path / "credentials"},
            )
        else:
            _say("Made the first admin. Keep these: the password and the token are not shown again.", credentials)
    return admin["token"]


def _under_a_service() -> bool:
    """Whether stdout goes to a log that is kept, and that others may read. Systemd names the stream to its journal."""
    stdout = os.fstat(sys.stdout.fileno())
    to_journal = os.environ.get("JOURNAL_STREAM") == f"{stdout.st_dev}:{stdout.st_ino}"
    return to_journal or bool(os.environ.get("DISPATCHER_SERVICE"))


def announce(home: Home) -> None:
    _say(
        "Dispatcher is ready. Ctrl-C stops it.",
        {
            "console": f"{settings.PUBLIC_URL}/admin/",
            "API": f"{settings.PUBLIC_URL}/api/docs",
            "Flower": settings.FLOWER_URL,
            "data": str(home.path),
        },
    )


def _say(headline: str, facts: Mapping[str, object]) -> None:
    print(headline, *_lines(facts), "", sep="\n", flush=True)


def _lines(facts: Mapping[str, object]) -> list[str]:
    return [f"  {name + ':':<14}{value}" for name, value in facts.items()]


class Readiness:
    """Asks /readyz, and says what it answers if that takes long."""

    def __init__(self, url: str) -> None:
        self._host = url.removeprefix("http://")
        self._complain_at = time.monotonic() + _PATIENCE_SECONDS

    def __call__(self) -> bool:
        try:
            with closing(HTTPConnection(self._host, timeout=2)) as connection:
                connection.request("GET", "/readyz", headers={"Host": "localhost"})
                response = connection.getresponse()
                if response.status == 200:
                    return True
                answer = response.read().decode()
        except (OSError, HTTPException) as error:
            answer = str(error)
        if time.monotonic() > self._complain_at:
            self._complain_at += _PATIENCE_SECONDS
            logger.warning("Not ready yet: %s", answer)
        return False
