"""Shell completion, by click."""

import os

import click
from click.shell_completion import shell_complete

from dispatcher_project.commands.base import load
from dispatcher_project.commands.catalog import COMMANDS

_VARIABLE = "_DISPATCHER_COMPLETE"


class _Everything(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if not (entry := COMMANDS.get(cmd_name)):
            return None
        # While only names are listed, importing each command would make the tab key slow.
        is_named = cmd_name in os.environ.get("COMP_WORDS", "").split()
        return load(cmd_name) if is_named and entry.attribute != "main" else click.Command(cmd_name, help=entry.summary)


def complete(instruction: str = "") -> int:
    return shell_complete(_Everything(), {}, "dispatcher", _VARIABLE, instruction or os.environ[_VARIABLE])


@click.command()
@click.argument("shell", type=click.Choice(["bash", "zsh", "fish"]))
def completion(shell: str) -> None:
    """Print the script that completes commands, options, boards and cards.

    \b
    In ~/.bashrc:  eval "$(dispatcher completion bash)"
    In ~/.zshrc:   eval "$(dispatcher completion zsh)"
    For fish:      dispatcher completion fish | source
    """
    complete(f"{shell}_source")
