from pathlib import Path
from typing import Any

from bus import installing
from bus.management.repo_command import RepoCommand
from bus.repos import State


class Command(RepoCommand):
    help = "Take the bus's entry and hooks out of a repo. The project keeps its token and its links."

    def run_on(self, folder: Path, **options: Any) -> dict[str, Any]:
        installing.uninstall(folder)
        return {"state": State.ABSENT}
