"""`dispatcher work`: wait for cards, and hand each to a `Job`."""

import asyncio
import logging
import os
import shutil
import signal
import time
import uuid
from argparse import Namespace

from harness.errors import HarnessError
from harness.folders import Folders
from harness.job import Job, Setup, unless
from harness.server import Server

log = logging.getLogger(__name__)

WAIT_SECONDS = 45


def work(options: Namespace, token: str) -> int:
    program = shutil.which(options.command[0])
    if program is None:
        raise HarnessError(f"There is no program called {options.command[0]!r}. For shell syntax, use: sh -c '...'")
    # Cards run in other folders, where a relative path would mean something else.
    options.command[0] = os.path.abspath(program)
    asyncio.run(_work(options, token, Folders(options.dir)))
    return 0


async def _work(options: Namespace, token: str, folders: Folders) -> None:
    interrupted = asyncio.Event()
    for signum in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        # `nohup` asks for SIGHUP to be ignored.
        if signum != signal.SIGHUP or signal.getsignal(signum) != signal.SIG_IGN:
            asyncio.get_running_loop().add_signal_handler(signum, interrupted.set)

    async with Server(options.url, token) as server:
        greeting = ("PATCH", "/api/me", {"model": options.model}) if options.model else ("GET", "/api/me", None)
        me = await unless(server.insist(*greeting), interrupted)
        if me is None:
            return
        folders.check(me["boards"])
        slots = 1 if options.once else options.concurrency
        if slots > me["max_concurrent"]:
            log.warning("The server gives %s only %s at a time: see max_concurrent.", me["name"], me["max_concurrent"])
        log.info("%s is waiting for cards from: %s.", me["name"], ", ".join(me["boards"]) or "no board yet")

        setup = Setup(options, server, token, me["name"], folders, interrupted)
        broken = asyncio.Event()
        endings = await asyncio.gather(*(_slot(setup, broken) for _ in range(slots)), return_exceptions=True)
        for ending in endings:
            if ending is not None:
                raise ending


async def _slot(setup: Setup, broken: asyncio.Event) -> None:
    """Work one card after another. If this slot breaks, the others finish their cards and take no more."""
    body = {"wait": WAIT_SECONDS, "lease_seconds": setup.options.lease}
    try:
        while not (setup.interrupted.is_set() or broken.is_set()):
            asked_at = time.monotonic()
            # With the key, a repeat gets the claim whose reply was lost.
            asking = setup.server.insist("POST", "/api/me/next", body, key=uuid.uuid4().hex)
            claim = await unless(asking, setup.interrupted, broken)
            if claim:
                await Job(setup, claim).run()
                if setup.options.once:
                    return
            else:
                # A server that is shutting down ends each wait at once.
                await unless(asyncio.sleep(asked_at + 1 - time.monotonic()), setup.interrupted, broken)
    finally:
        broken.set()
