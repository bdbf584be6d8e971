"""`dispatcher work`: start each agent, and keep them all going until the process is told to stop."""

import asyncio
import logging
import os
import signal
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AsyncExitStack, suppress
from datetime import UTC, datetime

from harness.command import Command
from harness.errors import HarnessError, Stopped
from harness.folders import Folders
from harness.jobs import evidence, history, killed
from harness.jobs.agent import Agent
from harness.options import AgentSpec, Options
from harness.secrets import Masker
from harness.server import Json, Server
from harness.shell import Shell, environment
from harness.slots import Slots
from harness.waiting import unless

log = logging.getLogger(__name__)


def work(options: Options, specs: Sequence[AgentSpec]) -> int:
    verbose, quota_text = options.verbose, options.quota_text
    commands = [Command.of(spec.command, spec.client, verbose=verbose, quota_text=quota_text) for spec in specs]
    folders = Folders(options)
    history.forget_old_cards()
    asyncio.run(_work(options, specs, commands, folders))
    return 0


async def _work(options: Options, specs: Sequence[AgentSpec], commands: list[Command], folders: Folders) -> None:
    loop, interrupted = asyncio.get_running_loop(), asyncio.Event()
    for signum in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        # `nohup` asks for SIGHUP to be ignored.
        if signum != signal.SIGHUP or signal.getsignal(signum) != signal.SIG_IGN:
            loop.add_signal_handler(signum, interrupted.set)
    # Each job may have a thread in git, and a heartbeat needs one to look up the server's name.
    loop.set_default_executor(ThreadPoolExecutor(2 * sum(spec.concurrency for spec in specs) + 4))

    async with AsyncExitStack() as stack:
        servers = [await stack.enter_async_context(Server(options.url, spec.token)) for spec in specs]
        profiles = await unless(asyncio.gather(*map(_greet, servers, specs)), interrupted)
        if profiles is None:
            return
        folders.check(sorted({board for me in profiles for board in me["boards"]}))
        tokens = [spec.token for spec in specs]
        agents = [
            Agent(me["name"], server, command, options, folders, interrupted, token, tokens)
            for me, server, command, token in zip(profiles, servers, commands, tokens, strict=True)
        ]
        # One agent's trouble, such as a revoked token, does not stop the others.
        serving = (_serve(*one, alone=len(agents) == 1) for one in zip(agents, specs, profiles, strict=True))
        for ending in await asyncio.gather(*serving, return_exceptions=True):
            if ending is not None:
                raise ending


async def _greet(server: Server, spec: AgentSpec) -> Json:
    if spec.model:
        return await server.insist("PATCH", "/api/me", {"model": spec.model})
    return await server.insist("GET", "/api/me")


async def _serve(agent: Agent, spec: AgentSpec, me: Json, alone: bool) -> None:
    slots = 1 if agent.options.once else spec.concurrency
    if slots > me["max_concurrent"]:
        log.warning("The server gives %s only %s at a time: see max_concurrent.", agent.name, me["max_concurrent"])
    for step in (
        agent.command.preflight(),
        killed.report_spending(agent),
        *(_look_at_branch(agent, board) for board in me["boards"]),
    ):
        try:
            await step
        except HarnessError as error:
            # If it is still so when a card comes, the agent pauses, and "needs a person" says why.
            log.warning("%s", error)
    log.info("%s is waiting for cards from: %s.", agent.name, ", ".join(me["boards"]) or "no board yet")
    try:
        await Slots(agent).run(slots)
    except HarnessError as error:
        if not alone:
            log.error("%s has stopped: %s", agent.name, error)
        raise


async def _look_at_branch(agent: Agent, board: str) -> None:
    """A branch that was left failing may have been mended by hand since. Only a harness can tell the server so."""
    folder, settings, project = agent.folders.of(board)
    if project is None:
        return
    log.info("Cards of %s will land on the branch %s of %s.", board, project.branch.name, project.repo.top)
    await killed.report_work(agent, board, project)
    await asyncio.to_thread(project.branch.tip)  # This complains if the branch is checked out.
    path = f"/api/boards/{board}/branch"
    known = await agent.server.call("GET", path)
    if known["check"] and known["check"]["passed"] is False:
        masker = Masker(os.environ, folder, project.repo.top, also=agent.all_tokens)
        shell = Shell(environment(agent.all_tokens), masker, settings.check_timeout, agent.interrupted)
        with suppress(Stopped):
            at = datetime.now(UTC).isoformat()
            verdict = await project.check_tip(shell)
            commit = verdict.commit if verdict else (await asyncio.to_thread(project.branch.sync)).commit
            tip = {"branch": project.branch.name, "commit": commit, "landed_at": at}
            await agent.server.call("POST", path, tip | evidence.of_check(verdict))
