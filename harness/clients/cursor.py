"""Cursor, through `agent -p --output-format stream-json`. It was written from published descriptions alone."""

from collections.abc import Iterator

from harness.clients.adapter import Adapter, Event, tool_call
from harness.clients.usage import Request, count, model_id


class Cursor(Adapter):
    name = "cursor"
    title = "Cursor"
    programs = ("cursor-agent", "agent")
    how_to_install = "the installer at https://cursor.com/install"
    how_to_log_in = "agent login"

    _model = ""

    def argv(self) -> list[str]:
        launch = self.launch
        self.take("--output-format")
        # Without a prompt on its command line, it reads the card from its standard input.
        self.take("--stream-partial-output", "Do the piped card.", valued=False)
        if launch.read_only:
            self.take("--mode")
            self.take("--force", "-f", "--yolo", valued=False)
        ours = [
            *self.unless_given("-p", or_any_of=["--print"]),
            *("--output-format", "stream-json"),
            *self.unless_given("--trust"),
            # No flag allows a single command, but it runs commands unasked inside its sandbox.
            *self.unless_given("--sandbox", "enabled", or_any_of=["--force", "-f", "--yolo"]),
            *(["--mode", "ask"] if launch.read_only else []),
        ]
        if launch.session:
            self.take("--resume")
            ours += ["--resume", launch.session]
        return [*launch.program, *self.flags, *ours]

    def login_check(self) -> list[str] | None:
        return None if self.has("--api-key") or self.env.get("CURSOR_API_KEY") else [*self.launch.program, "status"]

    def read(self, event: Event) -> Iterator[str]:
        match event:
            case {"type": "system", "subtype": "init", "session_id": str(session)}:
                self.session, self._model = session, model_id(event.get("model") or "")
            case {"type": "assistant", "message": {"content": list(blocks)}}:
                self.began = True
                self.answer = "".join(block.get("text", "") for block in blocks)
                yield self.answer
            case {"type": "tool_call", "subtype": "started", "tool_call": dict(calls)}:
                self.began = True
                for name, call in calls.items():
                    if name.endswith("ToolCall"):
                        yield tool_call(name.removesuffix("ToolCall"), call.get("args"))
            case {"type": "result"}:
                self.finished = True
                # The result joins all that the model said, of which only the last message is the answer.
                self.answer = self.answer or event.get("result") or ""
                if event.get("is_error"):
                    self.fail(str(event.get("result") or event.get("subtype")))
                if used := event.get("usage"):
                    read, written = count(used, "cacheReadTokens"), count(used, "cacheWriteTokens")
                    tokens = (count(used, "inputTokens") + read + written, count(used, "outputTokens"), read, written)
                    self.requests["total"] = Request(self._model, *tokens).priced()
