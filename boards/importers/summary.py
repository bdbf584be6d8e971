"""What an import tells its caller."""

from collections.abc import Iterable
from itertools import chain
from operator import attrgetter, itemgetter
from typing import Any

from agents.models import Agent
from boards.eligibility import listed
from boards.importers.merging.comparing import Comparison
from boards.importers.reading.links import Links
from boards.importers.records import Plan, Record
from boards.models import CLOSED, WAITING, Board, Card, Grant
from core import sql

Summary = dict[str, Any]

_SHOWN = ("key", "title", "status", "priority", "labels", "position", "wave", "hold", "hold_reason")
# The config belongs to a package above this one.
_DISPATCH_IS_ON = "SELECT enabled FROM dispatch_queue_config WHERE owner_id = %(owner)s::int"


def still_held(board: Board, records: list[Record], new_keys: Iterable[str]) -> list[Record]:
    """A person may have resumed or closed a card that an earlier import held."""
    keys = {*new_keys, *board.cards.exclude(hold="").values_list("folded_key", flat=True)} if records else set()
    return [record for record in records if record.key.lower() in keys]


def warn_of_unknown_refs(plan: Plan, links: Links, prefix: str, known: set[str]) -> None:
    for at, refs in links.outside.items():
        record = plan.records[at]
        for ref in (prefix + ref for ref in dict.fromkeys(refs)):
            if ref.lower() not in known and record.status not in CLOSED:
                message = f"{record.where}: {record.key} waits for {ref}, which is unknown and so does not block it."
                plan.warnings.add("unknown refs", message)


def warn_of_cards(board: Board, plan: Plan, found: Comparison, outcomes: list[str]) -> None:
    new = [record for record, outcome in zip(plan.records, outcomes, strict=True) if outcome == "created"]
    for status in ("in_progress", "blocked"):
        if keys := [record.key for record in new if record.status == status]:
            plan.warnings.add(
                "cards that no agent is offered",
                f"No agent is offered a card that arrives {status}, and what follows it waits: {listed(keys)}. "
                f"To queue them: dispatcher rerun --board {board.slug} --status {status}",
            )
    if keys := [plan.records[at].key for at in sorted(found.deleted)]:
        message = f"Deleted here, and so left out: {listed(keys)}. To bring them back, pass --restore-deleted."
        plan.warnings.add("deleted cards", message)


def next_step(board: Board, *, dry_run: bool, claimable: bool) -> str:
    if dry_run:
        return "Nothing was stored. Import without --dry-run to store these cards."
    unfinished = board.cards.exclude(status__in=CLOSED)
    if not unfinished.exists():
        return "Every card of the board is finished, so there is nothing to start."
    if not claimable and unfinished.filter(claimable=False).exists():
        return "Agents are offered only claimable cards. To start these, import the file again with --claimable."
    if not unfinished.filter(status__in=WAITING, hold="").exists():
        return "No card can start: each unfinished one is held, blocked, under way or in review."
    steps = []
    if not Grant.objects.filter(board=board).exists():
        steps.append(f"an agent has this board (dispatcher add_agent NAME --board {board.slug})")
    if not any(row.enabled for row in sql.rows(_DISPATCH_IS_ON, owner=board.owner_id)):
        steps.append("dispatch is on (dispatcher dispatch --enable)")
    return (
        f"The cards start once {' and '.join(steps)}." if steps else "Dispatch is on, so the cards start in their turn."
    )


def preview(board: Board, plan: Plan, outcomes: list[str], unsaved: Iterable[Card]) -> list[Summary]:
    """The plan's cards, stored or `unsaved`, in the order that the board would consider them."""
    actions = {record.key.lower(): outcome for record, outcome in zip(plan.records, outcomes, strict=True)}
    agents = dict(Agent.objects.filter(owner_id=board.owner_id).values_list("id", "name"))
    columns = ("stage", "folded_key", "id", "pinned", "assignee_id", *_SHOWN)
    shown = []
    for stage, key, card_id, pinned, agent_id, *values in chain(
        board.cards.values_list(*columns), map(attrgetter(*columns), unsaved)
    ):
        if action := actions.get(key or card_id):
            card = {"action": action, **dict(zip(_SHOWN, values, strict=True))}
            card["assignee"] = agents.get(agent_id) if pinned else None
            shown.append(((stage, -card["priority"], card["position"], card["key"]), card))
    return [card for _, card in sorted(shown, key=itemgetter(0))]
