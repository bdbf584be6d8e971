"""The Claude Code hooks that run `hook_script`, in a repo's personal settings."""

import shlex
import sys
from pathlib import Path
from typing import Any

from harness import git
from harness.config_files import Table, edit_json, table_at

FILE = ".claude/settings.local.json"
EVENTS = ("SessionStart", "UserPromptSubmit", "PostToolUse", "Stop")
# How our hooks are told from the user's own, wherever Dispatcher was installed at the time.
_MARK = " # dispatcher-bus"


def install(folder: Path) -> None:
    script = Path(__file__).with_name("hook_script.py")
    # Python exits with 2 if the script is gone, and to Claude Code 2 means "block this prompt".
    command = shlex.join([sys.executable, "-I", "-S", str(script), str(folder)]) + " || true" + _MARK
    group = {"hooks": [{"type": "command", "command": command, "timeout": 5}]}

    def add(settings: Table) -> None:
        _strip(settings)
        hooks = table_at(settings, "hooks")
        for event in EVENTS:
            if not isinstance(hooks.setdefault(event, []), list):
                raise ValueError(f'"hooks.{event}" is not a list')
            hooks[event].append(group)

    # The command holds this machine's paths.
    if not git.is_tracked(folder / FILE):
        git.exclude(folder / FILE)
    edit_json(folder / FILE, add)


def remove(folder: Path) -> None:
    if (folder / FILE).is_file() and _MARK.encode() in (folder / FILE).read_bytes():
        edit_json(folder / FILE, _strip)


def _strip(settings: Table) -> None:
    """Takes out our hooks, and the containers that held nothing else."""
    hooks = settings.get("hooks")
    if not (isinstance(hooks, dict) and hooks):
        return
    for event in EVENTS:
        groups = hooks.get(event)
        if isinstance(groups, list) and groups:
            hooks[event] = [group for group in groups if not _emptied(group)]
            if not hooks[event]:
                del hooks[event]
    if not hooks:
        del settings["hooks"]


def _emptied(group: Any) -> bool:
    match group:
        case {"hooks": [_, *_] as handlers}:
            group["hooks"] = [handler for handler in handlers if not _is_ours(handler)]
            return not group["hooks"]
    return False


def _is_ours(handler: Any) -> bool:
    return isinstance(handler, dict) and str(handler.get("command")).endswith(_MARK)
