"""Run by Claude Code's hooks, with the repo's path: tells the model when something waits on the bus.

It runs after every tool call, so it uses the standard library alone. It passes on counts, never another project's text.
"""

import hashlib
import http.client
import json
import os
import re
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

_TIMEOUT = 2
_REMEMBERED = 50


def pending(repo: str) -> dict[str, Any]:
    # Read afresh each time, so that the hook holds no token and follows a rotation.
    url = json.loads(Path(repo, ".mcp.json").read_bytes())["mcpServers"]["dispatch"]["url"]
    parts = urlsplit(re.sub(r"\$\{(DISPATCHER_BUS_TOKEN_\w+)\}", lambda found: os.environ[found[1]], url))
    connect = http.client.HTTPSConnection if parts.scheme == "https" else http.client.HTTPConnection
    connection = connect(parts.netloc, timeout=_TIMEOUT)
    connection.request("GET", f"{parts.path}/pending")
    return json.load(connection.getresponse())


def is_news(repo: str, listener: str, latest: str) -> bool:
    """True once for each listener and arrival, so that a question that the model cannot answer does not nag it."""
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "dispatcher", "hooks")
    file = cache / hashlib.sha256(os.fsencode(repo)).hexdigest()[:32]
    told: dict[str, str] = {}
    with suppress(OSError, ValueError):
        told = json.loads(file.read_bytes())
    if told.pop(listener, "") >= latest:
        return False
    cache.mkdir(parents=True, exist_ok=True)
    file.write_text(json.dumps(dict([*told.items(), (listener, latest)][-_REMEMBERED:])))
    return True


def reply(repo: str, event: dict[str, Any]) -> dict[str, Any] | None:
    # In a harness's run, a blocked Stop would replace the card's result, and a notice would lead away from the card.
    if os.environ.get("DISPATCHER_RUN"):
        return None
    name = event["hook_event_name"]
    waiting = pending(repo)
    questions, answers = int(waiting["count"]), int(waiting["answers"])
    if not (questions or answers) or event.get("stop_hook_active"):
        return None
    if name in ("PostToolUse", "Stop") and not is_news(repo, f"{name}:{event['session_id']}", waiting["latest"]):
        return None
    text = (
        f"Dispatcher has {questions} open question(s) from linked projects, and {answers} outcome(s) of this "
        "project's own questions. The check_messages tool of the dispatch MCP server shows them."
    )
    if name == "Stop":
        return {"decision": "block", "reason": text}
    return {"hookSpecificOutput": {"hookEventName": name, "additionalContext": text}}


if __name__ == "__main__":
    # A server that is down or a token that is dead must not disturb the session.
    with suppress(OSError, ValueError, KeyError, TypeError, http.client.HTTPException):
        if output := reply(sys.argv[1], json.load(sys.stdin.buffer)):
            print(json.dumps(output))
