"""Codex, through `codex exec --json`."""

import json
import sys
from collections.abc import Iterator
from contextlib import suppress

from harness.clients.adapter import Adapter, Event, Launch, tool_call, tool_output
from harness.clients.configs import BUS_NAME, SERVER_NAME
from harness.clients.transcripts import Transcript
from harness.clients.usage import Request, count
from harness.config_files import ConfigError, Table, read_toml

_NO_SANDBOX = ("--dangerously-bypass-approvals-and-sandbox", "--yolo")
_CHOOSE_SANDBOX = ("-s", "--full-auto", "--approve-for-me", *_NO_SANDBOX)


class Codex(Adapter):
    name = "codex"
    title = "Codex"
    programs = ("codex",)
    how_to_install = "npm install -g @openai/codex"
    how_to_log_in = "codex login"

    def __init__(self, launch: Launch) -> None:
        super().__init__(launch)
        self._home = self.home("CODEX_HOME", ".codex")
        self._config: Table = {}
        with suppress(ConfigError):
            self._config = read_toml(self._home / "config.toml")
        self._transcript = self._follow(launch.session, from_start=False) if launch.session else None
        self._subagents: dict[str, Transcript] = {}
        self._model = ""

    def _follow(self, session: str, from_start: bool) -> Transcript:
        return Transcript(self._home / "sessions", f"*/*/*/rollout-*{session}.jsonl", from_start)

    def argv(self) -> list[str]:
        launch = self.launch
        self.take("exec", "e", "-", "--json", valued=False)
        if launch.read_only:
            self.take("--sandbox", "-s")
            self.take(*_CHOOSE_SANDBOX, valued=False)
        # Codex refuses even to disable a server that has no address.
        settings = [f"mcp_servers.{SERVER_NAME}.enabled=false"]
        if SERVER_NAME not in self._config.get("mcp_servers", {}):
            settings.append(f'mcp_servers.{SERVER_NAME}.url="http://dispatcher.invalid"')
        if launch.bus_url:
            # Every user of the machine can read a command line, so the token goes by the environment.
            address, _, self.env["DISPATCHER_BUS_TOKEN"] = launch.bus_url.rpartition("/")
            settings += [
                f"mcp_servers.{BUS_NAME}.url={json.dumps(f'{address}/-')}",
                f'mcp_servers.{BUS_NAME}.bearer_token_env_var="DISPATCHER_BUS_TOKEN"',
                f'mcp_servers.{BUS_NAME}.default_tools_approval_mode="approve"',
                *(f'mcp_servers.{BUS_NAME}.http_headers.{name}="{run}"' for name, run in launch.bus_headers.items()),
            ]
        if not (self.has("--approve-for-me") or "approvals_reviewer" in self._config):
            # Nobody is there to ask, so a command that wants to leave the sandbox is refused.
            settings.append('approval_policy="never"')
        ours = ["--json", *self.unless_given("--skip-git-repo-check")]
        # A resumed session would otherwise work in its old folder, which may be another card's by now.
        ours += self.unless_given("--cd", str(launch.folder), or_any_of=["-C"])
        if launch.read_only or not any("sandbox_mode=" in flag for flag in self.flags):
            mode = "read-only" if launch.read_only else "workspace-write"
            ours += self.unless_given("--sandbox", mode, or_any_of=_CHOOSE_SANDBOX)
        # Of two settings with one name, the later wins.
        ours += [word for setting in settings for word in ("-c", setting)]
        resume = ["resume", launch.session, "-"] if launch.session else []
        return [*launch.program, "exec", *ours, *self.flags, *resume]

    def login_check(self) -> list[str] | None:
        # Another provider, or a key in the environment, needs no login.
        elsewhere = self.has("--oss", "--profile", "-p", "--remote") or "model_provider" in " ".join(self.flags)
        if elsewhere or self._config.get("model_provider", "openai") != "openai" or self.env.get("CODEX_API_KEY"):
            return None
        return [*self.launch.program, "login", "status"]

    def sandbox_check(self) -> list[str] | None:
        unsandboxed = self.has(*_NO_SANDBOX) or "danger-full-access" in " ".join(self.flags)
        return [*self.launch.program, "sandbox", "--", "true"] if sys.platform == "linux" and not unsandboxed else None

    def read(self, event: Event) -> Iterator[str]:
        match event:
            case {"type": "thread.started", "thread_id": str(session)}:
                self.session = session
                if session != self.launch.session:
                    self._transcript = self._follow(session, from_start=True)
            case {"type": "item.started", "item": {"type": "command_execution", "command": command}}:
                self.began = True
                yield f"> {command}"
            case {"type": "item.completed", "item": dict(item)}:
                yield from self._item(item)
            case {"type": "error", "message": str(message)}:
                yield message
            case {"type": "turn.failed", "error": {"message": str(message)}}:
                self.finished = True
                self.fail(message)
            case {"type": "turn.completed"}:
                self.finished = True
                self.poll()
                if not self.requests:
                    # With `--ephemeral` there is no transcript, and so no earlier turn in this total either.
                    self._model = "".join(self.take("--model", "-m")[-1:]) or self._config.get("model", "")
                    self._count("total", event.get("usage") or {})

    def _item(self, item: Event) -> Iterator[str]:
        self.began = self.began or item["type"] != "error"
        match item:
            case {"type": "agent_message", "text": str(text)}:
                self.answer = text
                yield text
            case {"type": "command_execution"}:
                self.answer = ""
                yield tool_output(item.get("aggregated_output"))
            case {"type": "file_change", "changes": list(changes)}:
                self.answer = ""
                yield from (tool_call(change["kind"], change) for change in changes)
            case {"type": "mcp_tool_call", "tool": tool}:
                yield tool_call(tool, item.get("arguments"))
            case {"type": "collab_tool_call", "tool": tool, "receiver_thread_ids": list(threads)}:
                for thread in set(threads) - set(self._subagents):
                    self._subagents[thread] = self._follow(thread, from_start=tool == "spawn_agent")
                yield tool_call(tool, item.get("prompt"))
            case {"type": "error", "message": str(message)}:
                yield message

    def poll(self) -> None:
        for record in self._transcript.news(b'"token_count"', b'"turn_context"') if self._transcript else ():
            match record:
                case {"type": "turn_context", "payload": {"model": str(model)}}:
                    self._model = model
                case {"payload": {"info": {"total_token_usage": dict(total), "last_token_usage": dict(last)}}}:
                    # A count is written again when only the rate limits have changed.
                    self._count(total.get("total_tokens"), last)
        for thread, transcript in self._subagents.items():
            for record in transcript.news(b'"token_usage_record"'):
                match record:
                    # A subagent's transcript may begin with a copy of its parent's.
                    case {"payload": {"usage": dict(used), "thread_id": owner} as request} if owner == thread:
                        self._count(request.get("response_id"), used, request.get("model"))

    def _count(self, key: object, used: Event, model: str | None = None) -> None:
        tokens = (count(used, name) for name in ("input_tokens", "output_tokens", "cached_input_tokens"))
        self.requests[key] = Request(model or self._model, *tokens).priced()
