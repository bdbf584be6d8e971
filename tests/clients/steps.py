"""What a scripted model is asked, and what it can do in reply."""

from dataclasses import dataclass, field


@dataclass
class Call:
    client: str  # claude, codex or gemini
    model: str
    body: dict
    tools: list
    # What the user has said in this session, and the results of the tools called since the last of that.
    messages: list = field(default_factory=list)
    results: list = field(default_factory=list)

    @property
    def prompt(self):
        return self.messages[-1]

    @property
    def history(self):
        return "\n".join(self.messages)


@dataclass
class Say:
    text: str


@dataclass
class Write:
    path: str
    content: str


@dataclass
class Shell:
    command: str


@dataclass
class Mcp:
    server: str
    tool: str
    arguments: dict


@dataclass
class Delegate:
    """Starts a subagent of Claude Code or Codex."""

    prompt: str


@dataclass
class Error:
    kind: str  # quota, login, billing, server or request
    resets_at: int = 0


def done(text="Did it."):
    return Say(f"{text}\n\nDISPATCHER: done")
