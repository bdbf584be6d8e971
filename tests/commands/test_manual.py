"""The commands that the docs and the product's own messages name in passing. check_docs.py runs the docs' blocks."""

import re
from functools import cache

import click
from django.core.management import get_commands

from dispatcher_project.commands.base import load
from dispatcher_project.commands.catalog import COMMANDS
from tests.commands.manual import PAGES
from tests.support.instance import ROOT


@cache
def options_of(name, second):
    """None for a command with a parser of its own."""
    if name not in COMMANDS or COMMANDS[name].attribute == "main":
        return None
    command = load(name)
    if isinstance(command, click.Group) and second:
        command = command.commands[second]
    return {"--help", *(option for one in command.params for option in (*one.opts, *one.secondary_opts))}


def faults_in(text):
    for name, rest in re.findall(r"`dispatcher ([a-z][\w-]*)([^`]*)`", text):
        words = re.split(r" (?:--|up|work)(?: |$)", rest)[0].split()
        if name not in (*COMMANDS, *get_commands(), "help"):
            yield name
        elif (known := options_of(name, words[0] if words else "")) is not None:
            yield from (f"{name} {word}" for word in words if re.fullmatch(r"--[\w-]+", word) and word not in known)


def test_each_named_command_and_option_exists():
    sources = [file for folder in ROOT.glob("*/__init__.py") for file in folder.parent.rglob("*.py")]
    files = [*PAGES, *(file for file in sources if ROOT / "tests" not in file.parents)]
    assert [(file.name, fault) for file in files for fault in faults_in(file.read_text())] == []
    assert list(faults_in("`dispatcher lst` and `dispatcher list --bord B`")) == ["lst", "list --bord"]


def test_the_reference_names_every_command():
    reference = (ROOT / "docs/commands.md").read_text()
    assert [name for name in COMMANDS if not re.search(rf"(`|dispatcher ){name}\b", reference)] == []
