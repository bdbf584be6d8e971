"""Follows a run's board for as long as it can move without a person."""

import re
import time
from collections.abc import Collection, Iterator
from datetime import UTC, datetime, timedelta
from heapq import nlargest
from itertools import islice

from boards.terms import WAITING
from dispatcher_project.commands.client import Client, Json, Unreachable, route
from dispatcher_project.commands.run.agents import Harnesses
from dispatcher_project.commands.run.display import Display
from dispatcher_project.commands.status import unfinished
from dispatcher_project.errors import OperatorError
from harness.clients.errors import kind_of_error

_POLL_SECONDS = 0.3
# One look is several calls, between which a card may move. So a board must look stuck, and the same, twice.
_SETTLE_SECONDS = 1.5
# A breaker's rest doubles with each failure. Past this, the agent is taken to be broken.
_LONGEST_REST = timedelta(minutes=5)
# The server lists at most this many items of a kind.
_LISTED = 100
_ASKED_ABOUT = 100
# Reasons for waiting that time puts right, or that concern one agent among several.
_PASSING = {
    *("claimed", "offered", "not_before", "retry_backoff", "reserved", "unknown_ref", "board_limit", "owner_limit"),
    *("at_capacity", "paused", "tripped", "silent", "run_budget", "cost_budget", "agent_not_in_config"),
}
# A git remote that does not answer may be back by morning. One that turns us away will not.
_REMOTE_FAILS = re.compile(r"Could not fetch from |`git (fetch|push)` took over")
_REMOTE_REFUSES = re.compile(r"denied|authenticat|read (username|password)|not found|host key|error: 40[13]", re.I)
_LISTENING = ("waiting", "offered", "working")


def follow(api: Client, slug: str, harnesses: Harnesses, display: Display) -> None:
    """Returns when the board is finished or stuck, or every harness has ended."""
    stuck: Json | None = None
    took = 0.0
    while alive := [name for name, harness in harnesses.items() if harness.poll() is None]:
        # Looking takes longer on large boards, and must not keep the server from the agents.
        time.sleep(max(_SETTLE_SECONDS if stuck else _POLL_SECONDS, 4 * took))
        began = time.monotonic()
        try:
            status = api.get("dispatcher/status")
            board = next((one for one in status["boards"] if one["slug"] == slug), None)
            if board is None:
                raise OperatorError(f"The board '{slug}' was deleted.")
            display.update(status, board)
            if not unfinished(board):
                return
            before, stuck = stuck, None if _can_move(api, status, board, alive) else board
            if stuck and stuck == before:
                return
        except Unreachable as error:
            display.note(f"{error} Trying again.")
            stuck = None
        took = min(time.monotonic() - began, 1)
    display.note("Every agent has stopped.")


def _can_move(api: Client, status: Json, board: Json, ours: Collection[str]) -> bool:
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
    if _left_to_agents(api, board, needs, "question", hold="question"):
        return True
    takers = {None, *able, *(name for name, agent in agents.items() if agent["state"] in _LISTENING)}
    if any(
        _gets_a_review(api, card, takers) for card in _left_to_agents(api, board, needs, "review", status="in_review")
    ):
        return True
    untaken = {item["card"] for item in needs if item["kind"] in ("no_agent", "no_listener") and item["card"]}
    for card in _likeliest(api, board["slug"]):
        if card["id"] not in untaken and (card["assignee"] if card["pinned"] else None) in takers:
            reasons = api.get(route("cards", card["id"], "why"))["reasons"]
            if all(reason["code"] in _PASSING for reason in reasons):
                return True
    return False


def _likeliest(api: Client, board: str) -> Iterator[Json]:
    """The cards that are ready, then those that may be waiting for a time. Asking about all would take minutes."""
    yield from islice(api.each("cards", _ASKED_ABOUT, board=board, ready=True), _ASKED_ABOUT)
    waiting = (card for card in api.each("cards", board=board, status=WAITING) if not card["hold"])
    yield from nlargest(
        _ASKED_ABOUT, waiting, lambda card: (bool(card["attempts"] or card["not_before"]), card["updated_at"])
    )


def _left_to_agents(api: Client, board: Json, needs: list[Json], kind: str, **which: str) -> list[Json]:
    """The cards with a review or a question that the server does not put to a person."""
    listed = {item["card"] for item in needs if item["kind"] == kind}
    cards = api.get("cards", board=board["slug"], **which)["results"] if len(listed) < _LISTED else []
    return [card for card in cards if card["id"] not in listed]


def _gets_a_review(api: Client, card: Json, takers: set[str | None]) -> bool:
    """The server would wait for days for a reviewer that is logged out or over its budget."""
    runs = api.each(route("cards", card["id"], "runs"))
    authors = {run["agent"] for run in runs if run["kind"] == "work" and run["state"] in ("completed", "rejected")}
    return bool(takers.intersection(api.get(route("boards", card["board"]))["reviewers"]) - authors)


def _recovers_alone(api: Client, agent: Json, needs: list[Json]) -> bool:
    """A quota, a short rest and an outage end by themselves. A missing login and a spent budget do not."""
    if agent["state"] not in ("paused", "tripped"):
        return agent["state"] in ("idle", "silent", *_LISTENING)
    details = api.get(route("agents", agent["name"]))
    if agent["state"] == "tripped":
        until = details["tripped_until"]
        return not until or datetime.fromisoformat(until) < datetime.now(UTC) + _LONGEST_REST
    if any(item["kind"] == "agent_blocked" and item["agent"] == agent["name"] for item in needs):
        return _is_an_outage(details["pause_reason"])
    return bool(details["paused_until"]) or not details["paused"]


def _is_an_outage(reason: str) -> bool:
    if _REMOTE_FAILS.match(reason):
        return not _REMOTE_REFUSES.search(reason)
    return kind_of_error(reason) == "server"
