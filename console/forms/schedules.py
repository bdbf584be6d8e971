from zoneinfo import available_timezones

from console.forms.base import OwnedForm, Text, Words
from console.forms.cards import Priority
from dispatch_queue.schedules.models import Schedule

ZONES = sorted(available_timezones())


class ScheduleForm(OwnedForm):
    body = Text(label="Description", rows=6, required=False, strip=False, help_text="The task of each card.")
    labels = Words(help_text="With commas between them. Its cards are also made claimable.")
    priority = Priority(required=False, help_text="Larger goes first: a number, or urgent, high, medium or low.")

    class Meta:
        model = Schedule
        fields = ("board", "title", "body", "labels", "priority", "cron", "timezone", "enabled")
        labels = {"cron": "Cron expression", "timezone": "Time zone", "enabled": "On"}

    def prepare(self) -> None:
        self.initial["labels"] = Words.written(self.instance.labels)
        self.fields["timezone"].widget.attrs["list"] = "zones"

    def clean_priority(self) -> int:
        return self.cleaned_data["priority"] or 0
