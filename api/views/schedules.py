from typing import Any

from rest_framework import serializers

from api.base import ApiView, operation
from api.card_calls import Priority, labels
from api.paging import PageQuery, page_of
from api.serializers import Fields, StrictModel, TextOrNull, name, show, text
from boards import access
from core import limits
from core.change import Change
from dispatch_queue.schedules import lifecycle, models


class ShownPriority(Priority):
    def to_representation(self, value: int) -> int:
        return value


class Schedule(StrictModel):
    board = name(source="board.slug")
    body = text(limits.BODY)
    labels = labels()
    priority = ShownPriority(required=False, help_text="Larger goes first.")
    description = serializers.CharField(read_only=True, help_text="The cron expression in words.")
    next_times = serializers.ListField(child=serializers.DateTimeField(), read_only=True, help_text="The next three.")
    last_card = TextOrNull()
    note = serializers.CharField(read_only=True, allow_null=True, help_text="Why its latest times made no card.")

    class Meta:
        model = models.Schedule
        fields = (
            *("id", "board", "cron", "timezone", "enabled", "title", "body", "labels", "priority", "description"),
            *("next_at", "next_times", "last_card", "last_at", "skipped", "skipped_at", "note", "created_at"),
        )


class ScheduleQuery(PageQuery):
    board = name(required=False)


class _ScheduleView(ApiView):
    def with_board(self, given: Fields) -> Fields:
        return given | {"board": access.find_board(self.caller, given["board"]["slug"])} if "board" in given else given


class Schedules(_ScheduleView):
    @operation(page_of(Schedule), query=ScheduleQuery)
    def get(self, given: Fields) -> Any:
        """List schedules"""
        found = access.visible(self.caller, models.Schedule).select_related("board")
        if "board" in given:
            found = found.filter(board=access.find_board(self.caller, given["board"]))
        return self.page(found, ["id"], given, Schedule)

    @operation(Schedule, body=Schedule, status=201)
    def post(self, given: Fields) -> Any:
        """Make a card at each time of a cron expression"""

        def make(change: Change) -> Fields:
            return show(Schedule, lifecycle.create_schedule(change, **self.with_board(given)))

        return self.create(make)


class OneSchedule(_ScheduleView):
    @operation(Schedule)
    def get(self, given: Fields, id: int) -> Any:
        """Read a schedule"""
        return show(Schedule, access.find(self.caller, models.Schedule, id))

    @operation(Schedule, body=Schedule)
    def patch(self, given: Fields, id: int) -> Any:
        """Edit a schedule, or switch it on or off"""
        with self.change() as change:
            schedule = access.find(self.caller, models.Schedule, id)
            lifecycle.edit_schedule(change, schedule, **self.with_board(given))
        return show(Schedule, schedule)

    @operation()
    def delete(self, given: Fields, id: int) -> None:
        """Delete a schedule, and keep its cards"""
        with self.change() as change:
            lifecycle.delete_schedule(change, access.find(self.caller, models.Schedule, id))
