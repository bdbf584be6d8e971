import asyncio
import resource
import socket
import sys
from contextlib import suppress

import uvicorn
import uvloop

from core import wakes
from dispatcher_project.asgi import application
from dispatcher_project.front.connections import LimitedConnection
from dispatcher_project.processes import return_free_memory
from dispatcher_project.running.ports import BACKLOG

# Longer than proxies and clients keep an idle connection, so that we never close one as they reuse it.
KEEP_ALIVE_SECONDS = 125
OPEN_FILES = 65536
#: The kernel drops a client that takes none of its answer for this long.
UNREAD_SECONDS = 60


class Server(uvicorn.Server):
    async def main_loop(self) -> None:
        # Uvicorn's own loop wakes ten times a second. A tick that is numbered 0 also renews the Date header.
        while not await self.on_tick(0):
            return_free_memory()
            await asyncio.sleep(0.5)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        wakes.listener.close()
        await super().shutdown(sockets)


def run(listener: socket.socket) -> None:
    _allow_many_connections()
    if sys.platform == "linux":
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_USER_TIMEOUT, UNREAD_SECONDS * 1000)
    config = uvicorn.Config(
        application,
        http=LimitedConnection,
        ws="none",
        lifespan="on",
        log_config=None,
        access_log=False,  # Bus tokens are in URLs.
        server_header=False,
        backlog=BACKLOG,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=3,
    )
    uvloop.run(Server(config).serve([listener]))


def _allow_many_connections() -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    wanted = OPEN_FILES if hard == resource.RLIM_INFINITY else hard
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
