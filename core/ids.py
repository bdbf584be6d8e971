import secrets


def new_id(prefix: str) -> str:
    return f"{prefix}-{secrets.token_hex(7)}"


def new_ids(prefix: str, count: int) -> list[str]:
    """Rising from a random start, so that a batch fills a few pages of each index rather than touching all."""
    step = 1_000_003  # a mistyped digit should not name a neighbour
    start = secrets.randbelow(16**14 - count * step)
    return [f"{prefix}-{number:014x}" for number in range(start, start + count * step, step)]
