"""The `dispatcher` command. It imports only what the chosen command needs."""

import gc
import os
import sys
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from dispatcher_project import __version__
from dispatcher_project.errors import OperatorError
from dispatcher_project.home import Home

# These come before Django: they decide its settings, or do without it. Each module has a `main(argv)`.
COMMANDS = {
    "up": ("dispatcher_project.running.up", "Run everything in the foreground. Add --demo to watch an example."),
    "serve": ("dispatcher_project.running.serve", "Run one part of a deployment."),
    "backup": ("dispatcher_project.data.commands", "Write the whole instance to a file, also while it runs."),
    "restore": ("dispatcher_project.data.commands", "Load a backup into an empty data folder or database."),
    "work": ("harness.cli", "Wait for cards as an agent, and run a command on each."),
    "connect": ("harness.cli", "Set up a coding client as an agent."),
}


def main() -> int:
    # At the default of 700, the collector takes a fifth of a start-up or a large import, and frees next to nothing.
    gc.set_threshold(50_000)
    argv = sys.argv[1:]
    os.environ["DJANGO_SETTINGS_MODULE"] = "dispatcher_project.settings"
    if len(argv) == 2 and argv[0] == "help":
        argv = [argv[1], "--help"] if argv[1] != "--commands" else argv
    try:
        if argv in ([], ["help"], ["-h"], ["--help"]):
            print(_overview())
        elif argv in (["version"], ["--version"]):
            print(__version__)
        elif argv[0] in COMMANDS:
            if COMMANDS[argv[0]][0] == "harness.cli":
                _default_to_local_instance()
            return import_module(COMMANDS[argv[0]][0]).main(argv)
        else:
            _manage(argv)
    except (OperatorError, PermissionError, FileExistsError, NotADirectoryError) as error:
        print(f"dispatcher: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
    return 0


def _default_to_local_instance() -> None:
    """Otherwise the token would go to whatever else has the default port."""
    # An agent's account need not have a data folder that it can read, or even a home.
    with suppress(OSError, RuntimeError):
        if not os.environ.get("DISPATCHER_URL") and (url := Home.find().environment().get("DISPATCHER_PUBLIC_URL")):
            os.environ["DISPATCHER_URL"] = url


def _manage(argv: list[str]) -> None:
    from django.core.management import execute_from_command_line

    from dispatcher_project.database import explaining_absence

    with explaining_absence():
        execute_from_command_line(["dispatcher", *argv])


def _overview() -> str:
    import django
    from django.apps import apps
    from django.core.management import find_commands, load_command_class

    django.setup()
    ours = [
        apps.get_app_config(name)
        for name in ("agents", "boards", "dispatch_queue", "webhooks", "api", "bus", "console")
    ]
    managing = {
        name: load_command_class(app.name, name).help.partition(". ")[0].rstrip(".") + "."
        for app in ours
        for name in find_commands(str(Path(app.path, "management")))
    }
    described = {name: text for name, (_, text) in COMMANDS.items()}
    on_agents = {name: described.pop(name) for name in ("work", "connect")}
    lines = ["usage: dispatcher COMMAND [options]"]
    for title, group in {
        "Run the server": described,
        "Manage it": managing,
        "On an agent's machine": on_agents,
    }.items():
        lines += ["", f"{title}:", *(f"  {name:<15}{text}" for name, text in group.items())]
    closing = "Each command takes --help. Django's own, such as changepassword, work too: dispatcher help --commands"
    return "\n".join([*lines, "", closing])
