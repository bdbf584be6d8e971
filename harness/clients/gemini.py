"""Gemini CLI, through `gemini --output-format stream-json`."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from harness.clients.adapter import Adapter, Event, Launch, allowed_commands, tool_call, tool_output
from harness.clients.configs import BUS_NAME
from harness.clients.transcripts import Transcript
from harness.clients.usage import Request, count


class Gemini(Adapter):
    name = "gemini"
    title = "Gemini CLI"
    programs = ("gemini", "gemini-cli")
    how_to_install = "npm install -g @google/gemini-cli"
    how_to_log_in = "gemini"
    # On SIGTERM it erases the turn from its session, and deletes a session that has no other.
    grace = False

    def __init__(self, launch: Launch) -> None:
        super().__init__(launch)
        self._home = self.home("GEMINI_CLI_HOME", "") / ".gemini"
        self._transcript = self._follow(launch.session, from_start=False) if launch.session else None
        self._seen: dict[str, Request] = {}
        self._last_error = "It ended with an error."

    def _follow(self, session: str, from_start: bool) -> Transcript:
        return Transcript(self._home / "tmp", f"*/chats/session-*{session[:8]}.jsonl", from_start)

    def argv(self) -> list[str]:
        launch = self.launch
        self.take("--output-format", "-o")
        if launch.read_only:
            self.take("--approval-mode")
            self.take("--yolo", "-y", valued=False)
        mode = "default" if launch.read_only else "auto_edit"
        ours = [
            *("--output-format", "stream-json"),
            *self.unless_given("--skip-trust"),
            *self.unless_given("--approval-mode", mode, or_any_of=["--yolo", "-y"]),
        ]
        for command in allowed_commands(launch.allow):
            ours += ["--allowed-tools", f"run_shell_command({command})"]
        if launch.session:
            self.take("--session-id", "--resume", "-r")
            ours += ["--resume", launch.session]
        if launch.bus_url:
            self.env["DISPATCHER_BUS_URL"] = launch.bus_url
            # It reads the folder's settings before it gets to `--skip-trust`.
            self.env.setdefault("GEMINI_CLI_TRUST_WORKSPACE", "true")
            self.cleanup.enter_context(_bus_settings(launch.folder / ".gemini/settings.json", launch.bus_headers))
            ours += ["--allowed-tools", f"mcp_{BUS_NAME}_*"]
        return [*launch.program, *self.flags, *ours]

    def login_check(self) -> list[str]:
        return [*self.launch.program, "--list-sessions"]

    def is_logged_out(self, check_output: str) -> bool:
        return "Please set an Auth method" in check_output or "you must specify the GEMINI_API_KEY" in check_output

    def read(self, event: Event) -> Iterator[str]:
        match event:
            case {"type": "init", "session_id": str(session)}:
                self.session = session
                self._transcript = self._transcript or self._follow(session, from_start=True)
            case {"type": "message", "role": "assistant", "content": str(delta)}:
                self.began = True
                self.answer += delta
                yield self.whole_lines(delta)
            case {"type": "tool_use", "tool_name": name}:
                self.began, self.answer = True, ""
                yield self.whole_lines("\n")
                yield tool_call(name, event.get("parameters"))
            case {"type": "tool_result"}:
                yield tool_output(event.get("output"))
            case {"type": "error", "message": str(message)}:
                self._last_error = message
                yield message
            case {"type": "result", "status": status}:
                self.finished = True
                yield self.whole_lines("\n")
                if status != "success":
                    self.fail((event.get("error") or {}).get("message") or self._last_error)
                self._count_the_rest(event["stats"]["models"])

    def _count_the_rest(self, totals: Event) -> None:
        """The transcript leaves out the requests of subagents and of the client itself."""
        self.poll()
        for model, total in totals.items():
            seen = [request for request in self._seen.values() if request.model == model]
            tokens_in = count(total, "input_tokens") - sum(request.input for request in seen)
            tokens = count(total, "total_tokens") - sum(request.input + request.output for request in seen)
            cached = count(total, "cached") - sum(request.cache_read for request in seen)
            if tokens >= tokens_in > 0:
                self.requests[model] = Request(model, tokens_in, tokens - tokens_in, max(cached, 0)).priced()

    def poll(self) -> None:
        for record in self._transcript.news(b'"tokens"') if self._transcript else ():
            match record:
                case {"id": key, "model": str(model), "tokens": dict(used)}:
                    tokens = (count(used, "input", "tool"), count(used, "output", "thoughts"), count(used, "cached"))
                    self._seen[key] = Request(model, *tokens)
                    self.requests[key] = self._seen[key].priced()


@contextmanager
def _bus_settings(file: Path, headers: dict[str, str]) -> Iterator[None]:
    """No flag adds a server, so the folder gets settings for this start, unless it has its own."""
    entry = {"type": "http", "url": "${DISPATCHER_BUS_URL}", "headers": dict.fromkeys(headers, "${DISPATCHER_RUN}")}
    ours = json.dumps({"mcpServers": {BUS_NAME: entry}}).encode()
    file.parent.mkdir(exist_ok=True)
    with suppress(FileExistsError), file.open("xb") as new:
        new.write(ours)
    try:
        yield
    finally:
        with suppress(OSError):
            if file.read_bytes() == ours:
                file.unlink()
                file.parent.rmdir()
