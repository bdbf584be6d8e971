"""How a run ends, and whose fault that is. Only `fail` costs the card an attempt."""

from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Literal, NamedTuple

from harness.command import Turn
from harness.options import Options
from harness.server import Json


class Verb(NamedTuple):
    text_field: str
    past_tense: str


VERBS = {
    "complete": Verb("result", "completed"),
    "fail": Verb("reason", "failed"),
    "release": Verb("reason", "released"),
    "ask": Verb("question", "asked a question"),
    "split": Verb("markdown", "split"),
    "approve": Verb("comment", "approved"),
    "reject": Verb("comment", "rejected"),
}


class Pause(NamedTuple):
    until: datetime
    reason: str
    blocked: bool = False  # it needs a person


@dataclass(frozen=True)
class Ending:
    verb: Literal["complete", "fail", "release", "ask", "split", "approve", "reject"]
    text: str
    review: str = ""
    evidence: Json = field(default_factory=dict)
    # The agent pauses first, so that the release is not counted and the card is not offered straight back.
    pause: Pause | None = None


def after(seconds: float) -> datetime:
    return datetime.now(UTC) + timedelta(seconds=seconds)


def blocked(reason: str, seconds: float) -> Ending:
    return Ending("release", reason, pause=Pause(after(seconds), reason, blocked=True))


def unfinished(turn: Turn, options: Options) -> Ending:
    """The ending for a turn that did not say `done`."""
    match turn.outcome:
        case "question":
            return Ending("ask", turn.text.strip() or "The command has a question, but did not say what it is.")
        case "split":
            return Ending("split", turn.text)
        case "parked":
            return Ending("release", f"It waits for an answer from a linked project.\n\n{turn.text}")
        case "quota":
            known = turn.resets_at and turn.resets_at > after(0)
            until = turn.resets_at if turn.resets_at and known else after(options.quota_pause)
            reason = f"Out of quota: pausing until {until.astimezone():%Y-%m-%d %H:%M %Z}."
            return Ending("release", reason, pause=Pause(until, turn.text))
        case "blocked":
            return blocked(turn.text, options.quota_pause)
        case "budget":
            return Ending("release", turn.text)
    return Ending("fail", turn.text)
