"""`up --demo`: a small plan, and example agents that work through it over HTTP as any agent would."""

import shutil

from dispatcher_project.errors import OperatorError
from dispatcher_project.home import Home

#: In the demo's data folder. It holds the repository and its worktrees.
REPOSITORY_FOLDER = "repository"
_MARK = "this-is-a-demo"


def claim_folder(home: Home) -> None:
    """The demo erases its folder, so it takes only one that it made itself."""
    if home.path.exists() and any(home.path.iterdir()) and not home.read(_MARK):
        raise OperatorError(f"{home.path} is not the demo's. Move it, or set DISPATCHER_HOME to another folder.")
    home.make()
    (home.path / _MARK).write_text("`dispatcher up --demo` erases the data here each time that it starts.\n")


def erase(home: Home) -> None:
    shutil.rmtree(home.path / REPOSITORY_FOLDER, ignore_errors=True)
    if (data := home.path / "postgres").exists():
        # Renamed first: half a database must never be taken for a whole one.
        shutil.rmtree(home.path / "erasing", ignore_errors=True)
        shutil.rmtree(data.rename(home.path / "erasing"))
