"""The `dispatcher` command. It imports only what the chosen command needs."""

import gc
import os
import sys
from contextlib import suppress
from importlib import import_module

from dispatcher_project import __version__
from dispatcher_project.commands.catalog import COMMANDS, overview
from dispatcher_project.errors import OperatorError
from harness.errors import HarnessError


def main() -> int:
    # At the default of 700, the collector takes a fifth of a start-up or a large import, and frees next to nothing.
    gc.set_threshold(50_000)
    os.environ["DJANGO_SETTINGS_MODULE"] = "dispatcher_project.settings"
    return run(sys.argv[1:])


def run(argv: list[str]) -> int:
    """Gives the exit status. What the person can put right is said with no traceback."""
    try:
        return _run(argv)
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:
        # The reader, such as `head`, has had enough. Python would complain as it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except (OperatorError, HarnessError) as error:
        return _fail(str(error))
    except OSError as error:
        return _fail(f"{error.filename}: {error.strerror}." if error.filename else str(error))


def _run(argv: list[str]) -> int:
    for number, word in enumerate(argv, 1):
        if word != word.encode(errors="replace").decode():
            raise OperatorError(f"Argument {number} is not UTF-8 text: {os.fsencode(word)[:80]!r}.")
    if len(argv) == 2 and argv[0] == "help" and argv[1] != "--commands":
        argv = [argv[1], "--help"]
    if "_DISPATCHER_COMPLETE" in os.environ:
        from dispatcher_project.commands.completion import complete

        return complete()
    if argv in ([], ["help"], ["-h"], ["--help"]):
        print(overview())
    elif argv in (["version"], ["--version"]):
        print(__version__)
    elif argv[0] == "runserver":
        raise OperatorError(
            "Django's development server cannot hold the API's long polls. "
            "Run `dispatcher up`, or `dispatcher serve web` beside your own PostgreSQL and Redis."
        )
    elif argv[0] not in COMMANDS:
        _manage(argv)
    elif COMMANDS[argv[0]].attribute == "main":
        if COMMANDS[argv[0]].module == "harness.cli":
            _default_to_known_server()
        return import_module(COMMANDS[argv[0]].module).main(argv)
    else:
        from dispatcher_project.commands.base import invoke

        return invoke(argv)
    return 0


def _fail(message: str) -> int:
    from dispatcher_project.commands.output import paragraph

    paragraph(f"dispatcher: {message}", "", err=True)
    return 1


def _default_to_known_server() -> None:
    """Otherwise the token would go to whatever else has the default port."""
    from dispatcher_project.commands.connecting import default_url

    # An agent's account need not have a data folder that it can read, or even a home.
    with suppress(OSError, RuntimeError):
        if not os.environ.get("DISPATCHER_URL") and (url := default_url()):
            os.environ["DISPATCHER_URL"] = url


def _manage(argv: list[str]) -> None:
    """Runs one of Django's own commands, such as changepassword."""
    from difflib import get_close_matches

    import django
    from django.core.management import execute_from_command_line, get_commands

    from dispatcher_project.database import explaining_absence

    django.setup()
    if argv[0] != "help" and argv[0] not in get_commands():
        guesses = get_close_matches(argv[0], [*COMMANDS, *get_commands()], 1)
        hint = f"Did you mean {guesses[0]}?" if guesses else "`dispatcher --help` lists them."
        raise OperatorError(f"There is no command '{argv[0]}'. {hint}")
    with explaining_absence():
        execute_from_command_line(["dispatcher", *argv])
