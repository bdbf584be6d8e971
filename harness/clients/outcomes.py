"""How a turn ended, and the line by which a command says so."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

RESULT_CHARACTERS = 65_536
# Under the server's limit for a reason, with room for the lines that say how the run ended.
REASON_CHARACTERS = 8_000
WORK_OUTCOMES = ("done", "question", "failed")
OUTCOMES = (*WORK_OUTCOMES, "split", "approve", "reject")
NO_REASON = "The command said that it failed, and gave no reason."

# Models like to dress the line in Markdown. A quotation mark or other words make it someone else's line.
_LINE = re.compile(r"[*_`#\s]*DISPATCHER[*_`]*:[*_`\s]*([a-z]+)[*_`.\s]*", re.IGNORECASE)


@dataclass(frozen=True)
class Turn:
    # What the command said (done, question, failed, approve, reject, split), or else what befell it (failed, quota,
    # blocked, budget, timeout, stopped).
    outcome: str
    # The result, question or reason: masked, and short enough for the server.
    text: str
    # Pass it to a later turn to go on where this one ended. It is plain text, and can be stored.
    session: str | None = None
    # Of this turn alone, and None where unknown.
    tokens: int | None = None
    cost: float | None = None
    # When a usage limit ends, if the client said.
    resets_at: datetime | None = None
    # Whether the answer ended with an outcome line.
    said: bool = False


def split_outcome(answer: str, outcomes: Sequence[str]) -> tuple[str | None, str]:
    """The outcome that the answer's last line gives, if any, and the text before that line."""
    before, _, last = answer.rstrip().rpartition("\n")
    found = _LINE.fullmatch(last) if len(last) < 80 else None
    return (found[1].lower(), before.rstrip()) if found and found[1].lower() in outcomes else (None, answer)


def reminder(outcomes: Sequence[str]) -> str:
    lines = "\n".join(f"DISPATCHER: {outcome}" for outcome in outcomes)
    return (
        "Your answer did not end with an outcome line. Nobody is reading along, so finish whatever you still can. "
        "Then give your whole final answer again, and make its last line the one of these that is true:\n\n"
        f"{lines}\n\nDo not say that the work is done unless it is.\n"
    )
