"""Commands that a page gives a person to paste."""

import os
import shlex
import sys
from pathlib import Path

from django.http import HttpRequest
from django.http.request import split_domain_port


def _is_on_this_machine(request: HttpRequest) -> bool:
    """The name alone would also be true of a container's published port, and the address alone of a proxy."""
    names = ("127.0.0.1", "localhost", "[::1]")
    return split_domain_port(request.get_host())[0] in names and request.META.get("REMOTE_ADDR") in ("127.0.0.1", "::1")


def _program(request: HttpRequest) -> list[str]:
    """By its path where that is known, since bin/start installs it in a virtual environment that is not on PATH."""
    installed, checkout = Path(sys.executable).with_name("dispatcher"), Path(__file__).parents[1] / "manage.py"
    if _is_on_this_machine(request):
        if installed.exists():
            return [str(installed)]
        if checkout.exists():
            return [sys.executable, str(checkout)]
    return ["dispatcher"]


def as_agent(request: HttpRequest, token: str, *arguments: str) -> str:
    return f"DISPATCHER_TOKEN={token} {shlex.join([*_program(request), *arguments])}"


def on_the_server(request: HttpRequest, *arguments: str) -> str:
    command = shlex.join([*_program(request), *arguments])
    home = os.environ.get("DISPATCHER_HOME")
    return f"DISPATCHER_HOME={shlex.quote(home)} {command}" if home and _is_on_this_machine(request) else command
