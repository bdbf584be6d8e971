"""The web process's application."""

import asyncio
import os

import django

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "dispatcher_project.settings")
django.setup()

from django.urls import get_resolver  # noqa: E402

from api.asgi import AsgiApp, Receive, Scope, Send  # noqa: E402
from api.mcp import tools  # noqa: E402
from boards.lifecycle import uptime  # noqa: E402
from bus import endpoint  # noqa: E402
from core import meters, threads, wakes  # noqa: E402
from dispatcher_project.front import asgi_handler  # noqa: E402

#: Apps that take over every path whose first part is their key.
MOUNTS: dict[str, AsgiApp] = {"mcp": tools.endpoint, "bus": endpoint.serve}

# Loaded now, so that forked processes share the views and compiled routes, and no first request waits for them.
get_resolver().reverse_dict  # noqa: B018


async def application(scope: Scope, receive: Receive, send: Send) -> None:
    if scope["type"] == "http":
        threads.serving.set(None)  # A request can inherit the context of an earlier one on its connection.
        await MOUNTS.get(scope["path"][1:].partition("/")[0], asgi_handler.serve)(scope, receive, send)
    elif scope["type"] == "lifespan":
        await _lifespan(receive, send)


async def _lifespan(receive: Receive, send: Send) -> None:
    await receive()
    background = [asyncio.create_task(wakes.listener.run()), asyncio.create_task(uptime.keep_noting())]
    meters.start_sending()
    await send({"type": "lifespan.startup.complete"})
    await receive()
    for task in background:
        task.cancel()
    await send({"type": "lifespan.shutdown.complete"})
