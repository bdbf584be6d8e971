"""The agents as a tree of reporting lines, in the order in which it is drawn from top to bottom."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

from agents.models import Agent, Record, Score
from agents.tokens import Caller
from boards.access import visible
from boards.models import Board, Grant
from dispatch_queue import status

MOST_AGENTS = 500
#: Deeper agents are drawn at this depth, and say whom they report to.
MOST_LEVELS = 6


@dataclass
class Merit:
    role: str
    score: float | None = None
    record: Record | None = None

    @property
    def runs(self) -> int:
        return self.record.completed + self.record.failed if self.record else 0


@dataclass
class Row:
    agent: Agent
    manager: Agent | None
    depth: int
    #: For each level down to its own, whether that level's line goes on below this row.
    lines: list[bool]
    has_reports: bool = False
    now: dict[str, Any] = field(default_factory=dict)
    merits: list[Merit] = field(default_factory=list)
    reviews: list[str] = field(default_factory=list)
    #: Its boards on which its manager has no grant, so that its questions there go straight to a person.
    unshared: list[str] = field(default_factory=list)

    @property
    def is_too_deep(self) -> bool:
        return self.depth > MOST_LEVELS


def rows(caller: Caller) -> tuple[list[Row], int]:
    """The first of them, and how many agents there are."""
    agents = list(visible(caller, Agent).only("name", "title", "model", "reports_to").order_by("name"))
    shown = list(_walk(agents))[:MOST_AGENTS]
    states = {one["name"]: one for one in status.of_agents(caller.owner_id)}
    merits, reviews, boards = _merits(caller, [row.agent for row in shown]), defaultdict(list), defaultdict(set)
    for slug, names in visible(caller, Board).order_by("slug").values_list("slug", "reviewers"):
        for name in names:
            reviews[name].append(slug)
    for agent_id, slug in visible(caller, Grant).values_list("agent", "board__slug"):
        boards[agent_id].add(slug)
    for row in shown:
        row.now, row.reviews = states.get(row.agent.name, {}), reviews[row.agent.name]
        row.merits = sorted(merits[row.agent.pk].values(), key=lambda one: (-one.runs, one.role))
        row.unshared = sorted(boards[row.agent.pk] - boards[row.manager.pk]) if row.manager else []
    return shown, len(agents)


def _walk(agents: list[Agent]) -> Iterator[Row]:
    """Not recursive, since a line may be as long as the team is large. Those who lead others come first."""
    reports = defaultdict(list)
    for agent in agents:
        reports[agent.reports_to_id].append(agent)
    heads = sorted(reports[None], key=lambda agent: agent.pk not in reports)
    ahead = [Row(agent, None, 0, []) for agent in reversed(heads)]
    while ahead:
        row = ahead.pop()
        below = reports.get(row.agent.pk, [])
        row.has_reports = bool(below)
        yield row
        for agent in reversed(below):
            is_followed = agent is not below[-1]
            if row.depth >= MOST_LEVELS:
                lines = [*row.lines[:-1], row.lines[-1] or is_followed]
            else:
                lines = [*row.lines, is_followed]
            ahead.append(Row(agent, row.agent, row.depth + 1, lines))


def _merits(caller: Caller, agents: list[Agent]) -> dict[int, dict[str, Merit]]:
    found: dict[int, dict[str, Merit]] = {agent.pk: {} for agent in agents}
    running = defaultdict(list)
    for agent in agents:
        running[agent.model.lower()].append(agent.pk)
    for model, role, score in visible(caller, Score).filter(model__in=running).values_list("model", "role", "score"):
        for agent_id in running[model]:
            found[agent_id][role] = Merit(role, score)
    for record in Record.objects.filter(agent__in=found):
        found[record.agent_id].setdefault(record.role, Merit(record.role)).record = record
    return found
