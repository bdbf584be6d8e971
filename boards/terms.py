"""What statuses and `blocked-on:` labels mean. Commands use this too, so it needs no Django."""

WAITING = ("backlog", "open", "todo", "ready")
CLOSED = ("done", "cancelled")
#: No agent has anything more to do on these.
HANDED_IN = (*CLOSED, "in_review")
BLOCKED_ON = "blocked-on:"


def ref_of(label: str) -> str | None:
    """The id or key, as it was written, that a `blocked-on:` label names. None for any other label."""
    return label[len(BLOCKED_ON) :].strip() if label[: len(BLOCKED_ON)].lower() == BLOCKED_ON else None
