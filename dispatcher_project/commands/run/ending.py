"""Whether a run's board can still move without a person."""

from collections.abc import Collection

from dispatcher_project.commands.client import Client, Json, route
from dispatcher_project.commands.status import WAITING
from harness.clients.errors import kind_of_error

# Reasons for waiting that time puts right, or that concern one agent among several.
_PASSING = {
    *("claimed", "offered", "not_before", "retry_backoff", "unknown_ref", "board_limit", "owner_limit"),
    *("at_capacity", "paused", "tripped", "silent", "run_budget", "cost_budget", "agent_not_in_config"),
}
_LISTENING = ("waiting", "offered", "working")


def unfinished(board: Json) -> int:
    return sum(count for status, count in board["cards"].items() if status not in ("done", "cancelled"))


def can_move(api: Client, status: Json, board: Json, ours: Collection[str]) -> bool:
    """`ours` are the agents whose harnesses run."""
    agents = {agent["name"]: agent for agent in status["agents"]}
    if board["claimed"] or any(agents[name]["cards"] for name in ours if name in agents):
        return True
    needs = status["needs_a_person"]
    able = [name for name in ours if name in agents and _recovers_alone(api, agents[name], needs)]
    if not (able and status["enabled"] and board["in_config"]):
        return False
    others_work = any(other["claimed"] or other["offered"] for other in status["boards"] if other is not board)
    if others_work and not any(item["board"] == board["slug"] for item in needs):
        return True  # It waits for a card or an answer from there.
    takers = {None, *able, *(name for name, agent in agents.items() if agent["state"] in _LISTENING)}
    untaken = {item["card"] for item in needs if item["kind"] in ("no_agent", "no_listener") and item["card"]}
    for card in api.each("cards", board=board["slug"], status=WAITING):
        if not card["hold"] and card["id"] not in untaken and (card["assignee"] if card["pinned"] else None) in takers:
            reasons = api.get(route("cards", card["id"], "why"))["reasons"]
            if all(reason["code"] in _PASSING for reason in reasons):
                return True
    return False


def _recovers_alone(api: Client, agent: Json, needs: list[Json]) -> bool:
    """A quota or a model's outage ends by itself. A missing login, a spent budget or a run of failures does not."""
    if agent["state"] in ("idle", *_LISTENING):
        return True
    is_listed = any(item["agent"] == agent["name"] for item in needs)
    if agent["state"] != "paused":
        return not is_listed
    pause = api.get(route("agents", agent["name"]))
    return bool(pause["paused_until"]) and (not is_listed or kind_of_error(pause["pause_reason"]) == "server")
