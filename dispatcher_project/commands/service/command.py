"""A service is two files: the manager's, which holds no secret, and a private one with the line and its environment."""

import json
import os
import re
import shlex
import sys
from pathlib import Path

import click

import harness.cli
from dispatcher_project.commands.base import DISPATCHER, json_option
from dispatcher_project.commands.client import Json
from dispatcher_project.commands.connecting import default_url, noted
from dispatcher_project.commands.output import emit, say, table
from dispatcher_project.commands.service.managers import config_folder, manager_of
from dispatcher_project.errors import OperatorError
from dispatcher_project.home import Home, private_file
from harness.command import Command
from harness.settings import token_variable

_KEPT = r"PATH|LANG|LC_\w+|XDG_\w+_HOME|DISPATCHER_(?!OWNER_TOKEN)\w+|(?i:(https?|no|all)_proxy)|SSL_CERT_\w+"
_KEPT_FOR = {
    "up": "DATABASE_URL|REDIS_URL|SECRET_KEY",
    # How coding clients find their login and their model.
    "work": r"(ANTHROPIC|CLAUDE|OPENAI|CODEX|GEMINI|GOOGLE|CURSOR)_\w+",
}


def _file_of(name: str) -> Path:
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]{0,63}", name, re.ASCII):
        raise OperatorError(f"A service's name takes up to 64 letters, digits, '.', '_' and '-', unlike '{name}'.")
    return config_folder() / "dispatcher" / "services" / f"{name}.json"


def _saved(name: str) -> Json:
    if not (file := _file_of(name)).exists():
        raise OperatorError(f"There is no service '{name}'. `dispatcher service show` lists them.")
    return json.loads(file.read_text())


@click.group()
def service() -> None:
    """Keep `up` or a `work` line running, as a systemd user unit or, on macOS, a launchd agent."""


@service.command(context_settings={"allow_interspersed_args": False})
@click.option("--name", help="By default `up`, or `work-` and the folder's name.")
@click.option("--env", "variables", multiple=True, metavar="NAME", help="Also keep this variable. May be repeated.")
@click.option("--no-start", is_flag=True, help="Only write the files.")
@click.option("--replace", is_flag=True, help="Replace a service of that name.")
@json_option
@click.argument("line", nargs=-1, required=True, metavar="up|work [ARGUMENTS]...")
def install(name: str | None, variables: tuple[str, ...], no_start: bool, replace: bool, line: tuple[str, ...]) -> None:
    """Install and start a service that runs the line. A `work` line runs in the current folder.

    \b
    dispatcher service install up --port 8000
    DISPATCHER_TOKEN=... dispatcher service install work -- claude
    """
    if line[0] not in _KEPT_FOR:
        raise click.UsageError("A service runs `up` or `work`. This command's own options go before that word.")
    name = name or ("up" if line[0] == "up" else "-".join(["work", *re.findall(r"[A-Za-z0-9]+", Path.cwd().name)])[:64])
    if (file := _file_of(name)).exists() and not replace:
        raise OperatorError(f"There is already a service '{name}'. Add --replace, or give another --name.")
    if line[0] == "up" and not (no_start or file.exists()) and noted(Home.chosen()):
        raise OperatorError(f"Dispatcher is running on {Home.chosen().path}. Stop it first, or add --no-start.")
    variables += _variables_needed(line)
    if unset := [variable for variable in variables if not os.environ.get(variable)]:
        raise OperatorError(f"{unset[0]} is not set, and the service needs it.")
    kept = re.compile(f"{_KEPT}|{_KEPT_FOR[line[0]]}")
    environment = {key: value for key, value in os.environ.items() if kept.fullmatch(key) or key in variables}
    environment |= {"DISPATCHER_HOME": str(Home.chosen().path), "DISPATCHER_SERVICE": "1"}
    if line[0] == "work" and (url := os.environ.get("DISPATCHER_URL") or default_url()):
        environment["DISPATCHER_URL"] = url

    # The server must not depend on a folder that was only passed through.
    folder = Path.home() if line[0] == "up" else Path.cwd()
    file.parent.mkdir(0o700, parents=True, exist_ok=True)
    with private_file(file) as secret:
        secret.write(json.dumps({"line": line, "folder": str(folder), "environment": environment}, indent=2).encode())
    manager = manager_of(name)
    manager.file.parent.mkdir(parents=True, exist_ok=True)
    manager.file.write_bytes(manager.definition([*DISPATCHER, "service", "exec", str(file)], f"Dispatcher: {name}"))
    try:
        notes = [] if no_start else manager.start()
    except OperatorError as error:
        raise OperatorError(f"{manager.file} is written, but the service did not start. {error}") from None
    if line[0] == "up" and not Home.chosen().read("flower_password"):
        notes.append(f"The first start writes the admin's password and token to {Home.chosen().path / 'credentials'}.")
    emit(_describe(name) | {"notes": notes}, _show)


def _variables_needed(line: tuple[str, ...]) -> tuple[str, ...]:
    """Parses the line, so that a slip in it shows now rather than in a log after each restart."""
    if line[0] == "up":
        from dispatcher_project.running import up

        up.parser().parse_args(line[1:])
        return ()
    options = harness.cli.parser().parse_args(line)
    if options.command:
        Command.of(options.command)
        return ("DISPATCHER_TOKEN",)
    return tuple(token_variable(*agent) for agent in harness.cli.chosen_agents(options.agent).items())


@service.command()
@click.argument("name", required=False)
@json_option
def show(name: str | None) -> None:
    """Show one service, or list them all."""
    if name:
        emit(_describe(name), _show)
        return
    found = [_describe(file.stem) for file in sorted(_file_of("any").parent.glob("*.json"))]
    emit(found, lambda _: table(["name", "state", "runs"], ([one["name"], one["state"], one["runs"]] for one in found)))


@service.command()
@click.argument("name")
@json_option
def remove(name: str) -> None:
    """Stop a service, and delete its files. The data stays."""
    _saved(name)
    manager_of(name).remove()
    _file_of(name).unlink()
    emit({"removed": name}, f"Removed the service '{name}'.")


@service.command("exec", hidden=True)
@click.argument("file", type=Path)
def become(file: Path) -> None:
    """What the service manager runs. The token thus reaches neither its files nor its listings."""
    saved = json.loads(file.read_text())
    os.chdir(saved["folder"])
    os.execve(sys.executable, [*DISPATCHER, *saved["line"]], os.environ | saved["environment"])


def _describe(name: str) -> Json:
    saved, manager = _saved(name), manager_of(name)
    return {
        "name": name,
        "state": manager.state(),
        "runs": shlex.join(["dispatcher", *saved["line"]]),
        "folder": saved["folder"],
        "unit": str(manager.file),
        "settings": str(_file_of(name)),
        "variables": sorted(saved["environment"]),
        "log": manager.log,
    }


def _show(report: Json) -> None:
    for name, value in report.items():
        if name != "notes":
            say(f"{name + ':':<11}{', '.join(value) if isinstance(value, list) else value}")
    for note in report.get("notes", ()):
        say(note, fg="yellow")
