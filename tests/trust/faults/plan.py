"""Who works on what. The checker holds the run to this."""

from dataclasses import dataclass

BOARDS = {"pool": "priority", "private": "priority", "waves": "waves", "line": "sequential"}
PROJECTS = ("pool", "waves", "line")
CONFIG = {
    "enabled": True,
    "offer_seconds": 3,
    "lease_seconds": 3,
    "retry_seconds": 1,
    "breaker_seconds": 1,
}


@dataclass(frozen=True)
class Agent:
    name: str
    #: How it gets its cards: by "next", from its "inbox", or over "mcp".
    style: str
    cap: int = 1
    #: More hands than its cap allows try to break the cap.
    hands: int = 1
    boards: tuple = PROJECTS


AGENTS = (
    Agent("ada", "next", cap=2, hands=3, boards=tuple(BOARDS)),
    Agent("bob", "next", hands=2),
    Agent("cyd", "inbox", cap=2, boards=tuple(BOARDS)),
    Agent("dot", "mcp"),
    Agent("eli", "next"),
    Agent("fay", "next", boards=("pool",)),
)
#: The agents that a fault freezes, and breaks.
SLEEPER, BREAKABLE = "ada", "fay"
#: The grant that the owner keeps revoking and giving again.
WAVERING = {"agent": "eli", "board": "pool"}


def cards(count, dice):
    """As they are posted. A card waits only for earlier ones, and waves and positions only rise."""
    keys = {board: [] for board in BOARDS}
    for number in range(count):
        [board] = dice.choices(list(BOARDS), weights=(60, 12, 20, 8))
        earlier = keys[board]
        recent = earlier[-12:]
        blockers = dice.sample(recent, min(len(recent), dice.choice((0, 0, 1, 2))))
        card = {
            "board": board,
            "key": f"c{number}",
            "title": f"Card {number}",
            "priority": dice.randrange(4),
            "labels": ["claimable", *(f"blocked-on:{key}" for key in blockers)],
            "position": len(earlier),
        }
        if board == "waves":
            card["wave"] = len(earlier) // 6
        if dice.random() < 0.05:
            card["assignee"] = dice.choice(("ada", "cyd"))
        earlier.append(card["key"])
        yield card


def blockers_of(card):
    return [label.removeprefix("blocked-on:") for label in card["labels"] if label.startswith("blocked-on:")]


def answer_to(question):
    return f"Yes to {question}"
