"""What is going on, per board and agent."""

from collections import defaultdict
from typing import Any

from django.db.models import Count
from django.utils import timezone

from boards.models import Card, Run, Status
from dispatch_queue import attention
from dispatch_queue.models import Config
from dispatch_queue.scheduler import snapshot


def status(owner_id: int) -> dict[str, Any]:
    config = Config.of(owner_id)
    runs = _live_runs(owner_id=owner_id)
    last_pass = {"at": config.last_pass_at, "seconds": config.last_pass_seconds, "assigned": config.last_pass_assigned}
    return {
        "enabled": config.enabled,
        "last_pass": last_pass if config.last_pass_at else None,
        "boards": _boards(config, runs),
        "agents": _agents(snapshot.agents(config, timezone.now()), runs),
        "needs_a_person": attention.needs_a_person(config),
    }


def of_agents(owner_id: int, ids: list[int] | None = None) -> list[dict[str, Any]]:
    """By default, of all."""
    config, now = Config.of(owner_id), timezone.now()
    if ids is None:
        return _agents(snapshot.agents(config, now), _live_runs(owner_id=owner_id))
    return _agents(snapshot.some_agents(config, ids, now), _live_runs(agent__in=ids))


def _live_runs(**which: Any) -> list[Any]:
    live = Run.objects.filter(ended_at=None, **which).order_by("started_at")
    return list(live.values("agent_id", "board_id", "card_id", "card__key", "card__title", "claimed_at", "started_at"))


def _boards(config: Config, runs: list[Any]) -> list[dict[str, Any]]:
    boards = sorted(snapshot.boards(config), key=lambda board: board.slug)
    cards = Card.objects.filter(board__in=[board.id for board in boards])
    counts = {(board, state): n for board, state, n in cards.values_list("board", "status").annotate(n=Count("*"))}
    ready = dict(Card.objects.filter(snapshot.ready(config, boards)).values_list("board").annotate(n=Count("*")))
    held = dict(
        Card.objects.filter(owner_id=config.owner_id).exclude(hold="").values_list("board").annotate(n=Count("*"))
    )
    offered: defaultdict[int, int] = defaultdict(int)
    for run in runs:
        offered[run["board_id"]] += run["claimed_at"] is None
    return [
        {
            "slug": board.slug,
            "order": board.order,
            "in_config": snapshot.in_config(config, board),
            "stage": board.gate,
            "ready": ready.get(board.id, 0),
            "offered": offered[board.id],
            "claimed": board.runs - offered[board.id],
            "held": held.get(board.id, 0),
            "cards": {state: counts.get((board.id, state), 0) for state in Status.values},
        }
        for board in boards
    ]


def _agents(agents: list[snapshot.AgentState], runs: list[Any]) -> list[dict[str, Any]]:
    cards = defaultdict(list)
    for run in runs:
        cards[run["agent_id"]].append(
            {
                "card": run["card_id"],
                "key": run["card__key"] or None,
                "title": run["card__title"],
                "state": "claimed" if run["claimed_at"] else "offered",
                "since": run["claimed_at"] or run["started_at"],
            }
        )
    return [
        {
            "name": agent.name,
            "model": agent.model,
            "state": _state(agent),
            "detail": snapshot.why_unavailable(agent).detail if agent.unavailable else "",
            "max_concurrent": agent.cap,
            "cards": cards[agent.id],
            "runs_today": agent.runs_today,
            "cost_today": agent.cost_today,
            "last_seen": agent.last_seen,
        }
        for agent in agents
    ]


def _state(agent: snapshot.AgentState) -> str:
    if agent.unavailable and agent.unavailable != "at_capacity":
        return agent.unavailable
    if agent.runs:
        return "working" if agent.runs > agent.offers else "offered"
    return "waiting" if agent.waits else "idle"
