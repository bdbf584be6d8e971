from typing import Any

from django.contrib import admin
from django.http import HttpRequest
from django.template.loader import render_to_string
from django.utils.html import format_html

from boards.models import Board, Card
from console.admin.base import Screen, column
from console.admin.filters import name_filter, only_board
from console.columns import BRIEF
from console.forms.schedules import ZONES, ScheduleForm
from console.templatetags import console as show
from core.change import Change
from dispatch_queue.schedules import lifecycle
from dispatch_queue.schedules.models import Schedule


@admin.register(Schedule)
class ScheduleScreen(Screen):
    about = "A schedule makes a card at set times, unless its last one is unfinished."
    symbol = "event_repeat"
    on_removal = "It makes no more cards. Those that it has made stay."
    form = ScheduleForm
    remove = staticmethod(lifecycle.delete_schedule)
    zones = ZONES
    change_form_template = "console/schedule.html"
    fieldsets = (
        (None, {"fields": ("board", "title", "body", "labels", "priority")}),
        ("When", {"fields": ("cron", "timezone", "enabled")}),
    )
    list_display = ("schedule", "next_times", "on_board", "last_card_made")
    on_board = column("Board", "board", show.board_link)
    list_filter = (name_filter("board", Board, "board"),)
    list_select_related = ("board",)
    search_fields = ("title",)
    ordering = ("next_at", "id")

    def get_changeform_initial_data(self, request: HttpRequest) -> dict[str, Any]:
        return only_board(request)

    def decorate(self, request: HttpRequest, rows: list[Any]) -> None:
        cards = Card.objects.only(*BRIEF).in_bulk({schedule.last_card for schedule in rows})
        for schedule in rows:
            schedule.card = cards.get(schedule.last_card)

    def schedule(self, schedule: Schedule) -> str:
        title = show.edit_link(schedule, schedule.title)
        return format_html('{}<p class="muted" title="{}">{}</p>', title, schedule.cron, schedule.description)

    @admin.display(description="Next")
    def next_times(self, schedule: Schedule) -> str:
        if not schedule.enabled:
            return show.badge("off")
        return render_to_string("console/parts/next_times.html", {"times": schedule.next_times})

    @admin.display(description="Last card")
    def last_card_made(self, schedule: Any) -> str:
        card = show.card_link(schedule.card) if schedule.last_card else "None yet"
        return format_html('{}<p class="warned">{}</p>', card, schedule.note or "")

    def create(self, change: Change, form: ScheduleForm) -> Schedule:
        return lifecycle.create_schedule(change, **form.edits)

    def edit(self, change: Change, schedule: Schedule, form: ScheduleForm) -> None:
        lifecycle.edit_schedule(change, schedule, **form.edits)
