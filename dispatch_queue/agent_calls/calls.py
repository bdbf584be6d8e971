"""What a long poll puts into a batch, and what it gets back."""

from dataclasses import dataclass, field
from typing import Literal

from agents.tokens import Caller
from boards.lifecycle.completions import Completion
from boards.representations import Representation
from core.errors import Refusal
from dispatch_queue.agent_calls.new_cards import NewCard


@dataclass(eq=False)
class Call:
    """One call. A long poll is the same call made again, at each wake and when its time is up."""

    agent: Caller
    wants: Literal["claim", "inbox", ""] = ""
    completion: Completion | None = None
    lease_seconds: int | None = None
    key: str = ""
    #: How much longer it will wait if there is nothing for it.
    stays: float = 0
    #: Set while it has a row among the waits.
    wait_id: str = ""
    #: A claim made for a caller who had already hung up.
    abandons: str = ""
    #: This is the one call that a person makes too.
    creates: NewCard | None = None
    #: It has a batch to itself, which may therefore wait for a long job.
    alone: bool = False


@dataclass
class Answer:
    refusal: Refusal | None = None
    run_id: str = ""
    claim: Representation | None = None
    #: The card that was created or completed.
    card: Representation | None = None
    offers: list[Representation] = field(default_factory=list)
    claims: list[Representation] = field(default_factory=list)
    wait_id: str = ""
