"""Antigravity CLI, through `agy --output-format stream-json`. It was written from published descriptions alone."""

import json
from collections.abc import Iterator

from harness.clients.adapter import Adapter, Event, allowed_commands, tool_call, tool_output
from harness.clients.configs import BUS_NAME, SERVER_NAME
from harness.clients.usage import Request, count, model_id


class Antigravity(Adapter):
    name = "antigravity"
    title = "Antigravity"
    programs = ("agy", "antigravity-cli")
    how_to_install = "the installer at https://antigravity.google/docs/cli/install"
    how_to_log_in = "agy"

    _model = ""

    def argv(self) -> list[str]:
        launch = self.launch
        # With a prompt on its command line, it would ignore the card on its standard input.
        self.take("--output-format", "--input-format", "-p", "--print", "--prompt")
        if launch.read_only:
            self.take("--mode")
            self.take("--dangerously-skip-permissions", valued=False)
        allowed = [f"command({command})" for command in allowed_commands(launch.allow)] + [f"mcp({BUS_NAME}/*)"]
        settings = {"permissions": {"allow": allowed, "deny": [f"mcp({SERVER_NAME}/*)"]}}
        ours = [
            *("--input-format", "stream-json", "--output-format", "stream-json", "--add-dir", str(launch.folder)),
            *self.unless_given("--mode", "plan" if launch.read_only else "accept-edits"),
            *self.unless_given("--settings", json.dumps(settings)),
            # Its own limit is five minutes. The harness keeps the time.
            *self.unless_given("--print-timeout", "168h"),
        ]
        if launch.session:
            self.take("--conversation")
            ours += ["--conversation", launch.session]
        return [*launch.program, *self.flags, *ours]

    def stdin(self, prompt: str) -> str:
        return json.dumps({"event": "user", "message": {"role": "user", "content": prompt}}) + "\n"

    def read(self, event: Event) -> Iterator[str]:
        match event:
            case {"event": "init", "conversation_id": str(session)}:
                self.session = session
                self._model = model_id(event.get("init", {}).get("model") or "".join(self.take("--model")[-1:]))
            case {"event": "step_update", "step_update": dict(step)}:
                yield from self._step(step)
            case {"event": "result", "result": {"status": status} as result}:
                self.finished = True
                self.answer = result.get("response") or ""
                yield self.whole_lines("\n")
                if status != "SUCCESS":
                    self.fail(str(result.get("error") or status))

    def _step(self, step: Event) -> Iterator[str]:
        # The result's usage runs on over a resumed conversation, so the steps are added up instead.
        if used := step.get("usage"):
            tokens_in, cached = count(used, "input_tokens", "cache_read_tokens"), count(used, "cache_read_tokens")
            request = Request(self._model, tokens_in, count(used, "output_tokens"), cached)
            self.requests[step.get("step_index")] = request.priced()
        match step:
            case {"step_type": "agent_response", "text_delta": str(delta)}:
                self.began = True
                yield self.whole_lines(delta)
            case {"step_type": "tool", "state": "DONE" | "ERROR", "tool_info": dict(tool)}:
                self.began = True
                yield self.whole_lines("\n")
                yield tool_call(tool.get("name"), tool.get("parameters"))
                yield tool_output(tool.get("output") or tool.get("error"))
