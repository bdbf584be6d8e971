import asyncio
from dataclasses import dataclass, field
from pathlib import Path

import pytest

from harness.clients import conversation
from harness.command import Command, Limits
from tests.clients.model import Model, require
from tests.clients.team import Team


@pytest.fixture
def model():
    with Model() as running:
        yield running


@dataclass
class Bench:
    """Takes turns with a real client, with no server."""

    model: Model
    folder: Path
    env: dict
    lines: list = field(default_factory=list)

    def turn(self, command, script, prompt="The card.", folder=None, limits=None, **options):
        argv = command.split() if isinstance(command, str) else command
        require(argv[0])
        self.model.script = script if callable(script) else lambda call: script
        limits, folder = limits or Limits(120), folder or self.folder
        return asyncio.run(
            Command.of(argv).turn(prompt, folder, self.env, limits, on_line=self.lines.append, **options)
        )


@pytest.fixture
def bench(model, tmp_path, monkeypatch):
    monkeypatch.setattr(conversation, "SERVER_ERROR_PAUSE_SECONDS", 0)
    (folder := tmp_path / "work").mkdir()
    return Bench(model, folder, model.environment(tmp_path / "home"))


@pytest.fixture
def team(instance, model, tmp_path):
    with Team(instance.new_owner(), model, tmp_path) as made:
        yield made
