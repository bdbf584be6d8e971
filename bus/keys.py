"""What the bus's waits listen for (see core.wakes)."""


def project(board_id: int) -> str:
    """Wakes a project's `check_messages`."""
    return f"project:{board_id}"


def question(question_id: str) -> str:
    """Wakes an `ask_agent`. With a key each, one answer does not wake every call that waits."""
    return f"question:{question_id}"
