"""Runs the check before any agent starts, so that a failure later is a card's own."""

import asyncio
import os
from pathlib import Path

from dispatcher_project.commands.client import Client, route
from dispatcher_project.commands.output import paragraph, say, warn
from dispatcher_project.errors import OperatorError
from harness.jobs.evidence import of_check
from harness.project import Project
from harness.secrets import Masker
from harness.settings import Settings
from harness.shell import Shell, Verdict, environment

_OUTPUT_LINES = 30


def check_first(api: Client, board: str, project: Project | None, settings: Settings) -> Verdict | None:
    if project:
        say(f"Checking {project.branch.name} before any agent starts.", err=True)
    else:
        warn("This is not a git repository with a commit, so cards work in the folder itself.")
    verdict = asyncio.run(project.check_tip()) if project else check_in_place(settings)
    if verdict is None:
        warn("There is no check, so nothing tests the cards' work. Give one with --check.")
    elif verdict.passed:
        say(f"`{verdict.command}` passes.", err=True)
    elif _left_failing(api, board):
        warn(f"`{verdict.command}` fails, as earlier cards left it. Later ones may mend it.")
    else:
        paragraph("\n".join(verdict.output.splitlines()[-_OUTPUT_LINES:]), err=True)
        cure = (
            "It sees only what is committed: commit a fix, install what it needs with --setup"
            if project
            else "Mend that"
        )
        raise OperatorError(
            f"`{verdict.command}` fails before any card has started, so it could not judge their work. "
            f"{cure}, or give another --check."
        )
    return verdict


def check_in_place(settings: Settings) -> Verdict | None:
    shell = Shell(environment([]), Masker(os.environ, Path.cwd()), settings.check_timeout)
    return asyncio.run(shell.run(settings.check, Path.cwd())) if settings.check else None


def record(api: Client, board: str, project: Project | None, verdict: Verdict | None) -> None:
    """Tells the server how the work stands. A person may have mended the branch since the last card."""
    tip = {"branch": project.branch.name, "commit": project.branch.sync().commit} if project else {}
    api.post(route("boards", board, "branch"), **tip, **of_check(verdict))


def _left_failing(api: Client, board: str) -> bool:
    tip = api.find(route("boards", board, "branch"))
    return bool(tip and tip["check"] and not tip["check"]["passed"])
