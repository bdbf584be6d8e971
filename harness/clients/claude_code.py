"""Claude Code, through `claude -p --output-format stream-json`."""

import json
import tempfile
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from harness.clients.adapter import Adapter, Event, allowed_commands, tool_call, tool_output
from harness.clients.configs import BUS_NAME, SERVER_NAME
from harness.clients.usage import NOTHING, Request, Usage, count

_TROUBLES = {
    "rate_limit": "quota",
    "billing_error": "blocked",
    "authentication_failed": "blocked",
    "overloaded": "server",
    "server_error": "server",
}
_INPUT = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")
_TOTALS = ("inputTokens", "outputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")


class ClaudeCode(Adapter):
    name = "claude-code"
    title = "Claude Code"
    programs = ("claude", "claude-code")
    how_to_install = "npm install -g @anthropic-ai/claude-code"
    how_to_log_in = "claude auth login"

    _error_code = ""
    _streaming: Event = {}

    def argv(self) -> list[str]:
        launch = self.launch
        self.take("--output-format", "--input-format")
        allowed = [f"Bash({command}{more})" for command in allowed_commands(launch.allow) for more in ("", " *")]
        # All worktrees share the user's stash. Many users' settings allow every git command.
        denied = [f"mcp__{SERVER_NAME}", "Bash(git stash)", "Bash(git stash *)"]
        if launch.read_only:
            self.take("--permission-mode")
            self.take("--dangerously-skip-permissions", valued=False)
            denied += ["Edit", "Write", "NotebookEdit"]
        mode = "dontAsk" if launch.read_only else "acceptEdits"
        ours = [
            *self.unless_given("-p", or_any_of=["--print"]),
            *self.unless_given("--verbose"),
            *("--output-format", "stream-json"),
            # Only these events count a message's output, and show that a long one is still being written.
            *self.unless_given("--include-partial-messages"),
            # Otherwise the model is told to take and report cards, even with the tools for that denied.
            *self.unless_given("--settings", json.dumps({"deniedMcpServers": [{"serverName": SERVER_NAME}]})),
            *self.unless_given("--permission-mode", mode, or_any_of=["--dangerously-skip-permissions"]),
        ]
        if launch.budget is not None:
            ours += self.unless_given("--max-budget-usd", f"{launch.budget:.6f}")
        if launch.session:
            self.take("--session-id", "--resume", "-r")
            self.take("--continue", "-c", "--fork-session", valued=False)
            ours += ["--resume", launch.session]
        if launch.bus_url:
            servers = {"mcpServers": {BUS_NAME: {"type": "http", "url": launch.bus_url, "headers": launch.bus_headers}}}
            # The address holds a token, which every user of the machine could read on a command line.
            file = Path(self.cleanup.enter_context(tempfile.TemporaryDirectory()), "mcp.json")
            file.write_text(json.dumps(servers))
            ours += ["--mcp-config", str(file)]
            allowed.append(f"mcp__{BUS_NAME}")
        if allowed:
            ours += ["--allowedTools", *allowed]
        # Ours come last, since a flag that takes a list would swallow a prompt of the user's.
        return [*launch.program, *self.flags, *ours, "--disallowedTools", *denied]

    def login_check(self) -> list[str]:
        return [*self.launch.program, "auth", "status"]

    def is_logged_out(self, check_output: str) -> bool:
        # These flags can bring a key helper that the check does not see.
        return '"loggedIn": false' in check_output and not self.has("--settings")

    def read(self, event: Event) -> Iterator[str]:
        match event:
            case {"type": "system", "subtype": "init", "session_id": str(session)}:
                self.session, self.finished = session, False
            case {"type": "system", "subtype": "api_retry"}:
                yield f"Trying the model again: {event.get('error')}"
            case {"type": "rate_limit_event", "rate_limit_info": {"status": "rejected", "resetsAt": int(moment)}}:
                self.resets_at = datetime.fromtimestamp(moment, UTC)
            case {"type": "stream_event", "event": {"type": "message_start", "message": dict(message)}}:
                self._streaming = message
            case {"type": "stream_event", "event": {"type": "message_delta", "usage": dict(used)}}:
                self._count({**self._streaming, "usage": {**self._streaming["usage"], **used}})
            case {"type": "assistant", "error": str(code)}:
                self._error_code = code
            case {"type": "assistant", "message": dict(message)}:
                self.began, self._error_code = True, ""
                self.finished = self.finished and bool(event.get("parent_tool_use_id"))
                self._count(message)
                for block in message["content"]:
                    if block["type"] == "text":
                        yield block["text"]
                    elif block["type"] == "tool_use":
                        yield tool_call(block["name"], block["input"])
            case {"type": "user", "message": {"content": list(blocks)}}:
                for content in (block.get("content") for block in blocks if block["type"] == "tool_result"):
                    parts = content if isinstance(content, list) else [{"text": content}]
                    yield tool_output("\n".join(part.get("text") or "" for part in parts))
            case {"type": "result"}:
                self._conclude(event)

    def _count(self, message: Event) -> None:
        used = message.get("usage") or {}
        tokens = (count(used, *_INPUT), count(used, "output_tokens"), count(used, _INPUT[1]), count(used, _INPUT[2]))
        usage = Request(str(message.get("model")), *tokens).priced()
        # Each block of a message repeats its usage so far.
        if usage.tokens > self.requests.get(message["id"], NOTHING).tokens:
            self.requests[message["id"]] = usage
        # If it is stopped, it gives no total, but still goes on from that total when it is resumed.
        self.counted = self.launch.counted.plus(self.usage())

    def _conclude(self, result: Event) -> None:
        self.finished, self.error, self.trouble = True, None, None
        self.answer = str(result.get("result") or "")
        if result.get("subtype") == "error_max_budget_usd":
            self.fail("It reached its limit of cost.", "budget")
        elif result.get("is_error"):
            message = self.answer or "\n".join(result.get("errors") or [str(result.get("subtype"))])
            self.fail(message, _TROUBLES.get(self._error_code))
        tokens = sum(count(used, *_TOTALS) for used in result["modelUsage"].values())
        total = Usage(tokens, float(result["total_cost_usd"]))
        # These include requests that it does not show. They run on over a resumed session, unless that was killed
        # before it could save them.
        if (used := total.minus(self.launch.counted)).tokens >= self.usage().tokens:
            self.requests = {"so far": used}
        self.counted = total
