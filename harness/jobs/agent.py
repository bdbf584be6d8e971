"""What all of one agent's jobs share."""

import asyncio
from dataclasses import dataclass, field

from harness.command import Command
from harness.folders import Folders
from harness.options import Options
from harness.server import Server


@dataclass(frozen=True)
class Agent:
    name: str
    server: Server
    command: Command
    options: Options
    folders: Folders
    interrupted: asyncio.Event
    token: str = field(repr=False)
    # Of every agent in this process. No command may see another's.
    all_tokens: list[str] = field(repr=False)
