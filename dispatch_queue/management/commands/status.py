from typing import Any

from django.utils.timesince import timesince

from agents.commanding import OwnerCommand
from boards.eligibility import listed, moment
from boards.models import WAITING
from dispatch_queue.status import status


class Command(OwnerCommand):
    help = "Show what is going on, per board and agent, and what needs a person."

    def run(self, **options: Any) -> Any:
        return status(self.owner.pk)

    def show(self, report: Any) -> None:
        last = f" Last pass: {moment(report['last_pass']['at'])}." if report["last_pass"] else ""
        self.say(f"Dispatch is {'on' if report['enabled'] else 'off'}.{last}")
        self.say()
        headings = ["board", "order", "waiting", "ready", "held", "offered", "claimed", "in review", "done"]
        self.table(headings, [_board(board) for board in report["boards"]])
        self.say()
        self.table(
            ["agent", "state", "cards", "runs today", "cost today"], [_agent(agent) for agent in report["agents"]]
        )
        if report["needs_a_person"]:
            self.say()
            self.say("Needs a person:")
        for item in report["needs_a_person"]:
            self.say(f"  {item['detail']}")


def _board(board: dict[str, Any]) -> list[Any]:
    cards = board["cards"]
    counts = [board[name] for name in ("ready", "held", "offered", "claimed")]
    return [board["slug"], board["order"], sum(cards[s] for s in WAITING), *counts, cards["in_review"], cards["done"]]


def _agent(agent: dict[str, Any]) -> list[Any]:
    cards = [f"{run['key'] or run['card']} ({timesince(run['since'], depth=1)})" for run in agent["cards"]]
    return [agent["name"], agent["state"], listed(cards, 3), agent["runs_today"], f"{agent['cost_today']:g}"]
