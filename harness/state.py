"""Small JSON files in which harnesses remember things between cards. Losing one costs time, and never work."""

import json
import os
import uuid
from pathlib import Path
from typing import Any


def home() -> Path:
    """Where worktrees and clients' session ids are kept."""
    if chosen := os.environ.get("DISPATCHER_WORKTREES"):
        return Path(chosen).expanduser().resolve()
    return (Path(os.environ.get("XDG_STATE_HOME") or Path.home() / ".local/state") / "dispatcher/worktrees").resolve()


def read(path: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(path.read_bytes()))
    except (FileNotFoundError, ValueError):
        return {}


def write(path: Path, content: dict[str, Any]) -> None:
    """A reader sees the old content or the new, whenever the writer is killed."""
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}")
    draft.write_text(json.dumps(content))
    draft.replace(path)
