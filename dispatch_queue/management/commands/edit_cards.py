from argparse import ArgumentParser
from collections.abc import Iterable
from typing import Any

from boards import access, fields
from boards.lifecycle import operator_actions
from boards.models import Card, Status
from core.change import Change
from dispatch_queue.management.choosing import BulkCommand


class Command(BulkCommand):
    help = "Edit cards alike."

    def add_arguments(self, parser: ArgumentParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("--add-label", action="append", default=[], metavar="LABEL")
        parser.add_argument("--remove-label", action="append", default=[], metavar="LABEL")
        parser.add_argument("--set-status", choices=Status.values, metavar="STATUS")
        parser.add_argument("--set-priority", metavar="PRIORITY")
        parser.add_argument("--set-assignee", metavar="AGENT", help="@any pools the cards")

    def apply(self, change: Change, chosen: Iterable[Card]) -> int:
        given = self.options
        wanted: dict[str, Any] = {"status": given["set_status"]} if given["set_status"] else {}
        if given["set_priority"] is not None:
            wanted["priority"] = fields.read_priority(given["set_priority"])
        if given["set_assignee"] is not None:
            wanted["assignee_id"] = access.assignee_id(self.owner.pk, given["set_assignee"])
        return operator_actions.edit_alike(change, chosen, wanted, given["add_label"], given["remove_label"])
