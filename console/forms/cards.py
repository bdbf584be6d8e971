from typing import Any

from django import forms
from django.db.models import QuerySet
from unfold import widgets

from agents.models import Agent
from boards import fields, terms
from boards.models import Card, Status
from console.forms.base import Choice, Line, Moment, OwnedForm, Switch, Text, Words
from console.templatetags.console import plain_labels
from core import limits
from core.errors import Invalid

ANY_AGENT = "@any"


class Priority(Line):
    def clean(self, value: Any) -> int | None:
        try:
            return fields.read_priority(text) if (text := super().clean(value)) else None
        except Invalid as refusal:
            raise forms.ValidationError(refusal.detail) from None


def _refs(labels: list[str]) -> list[str]:
    return list(filter(None, map(terms.ref_of, labels)))


class CardForm(OwnedForm):
    body = Text(
        label="Description", rows=10, required=False, strip=False, help_text="Markdown. The agent gets it as its task."
    )
    start = Switch(label="Claimable", initial=True, help_text="Dispatch may offer it to an agent.")
    priority = Priority(required=False, help_text="Larger goes first: a number, or urgent, high, medium or low.")
    tags = Words(label="Labels", help_text="With commas between them. role:NAME prefers the agent that is best at it.")
    waits_for = Words(help_text="Keys or ids of cards that must be done first. For one on another board: BOARD#KEY.")
    pinned_to = forms.ModelChoiceField(
        Agent.objects.all(),
        required=False,
        empty_label="Any agent",
        label="Assignee",
        help_text="Only this agent may take it. Another that is at work on it is stopped.",
        widget=widgets.UnfoldAdminSelectWidget,
    )
    not_before = Moment(help_text="It does not start before this time (UTC).")

    class Meta:
        model = Card
        fields = ("board", "title", "body", "key", "status", "priority", "position", "wave", "not_before")
        help_texts = {"wave": "On a board that runs in waves, lower waves go first."}

    def prepare(self) -> None:
        card = self.instance
        if not self.is_new:
            self.initial = {
                **self.initial,
                "start": card.claimable,
                "tags": Words.written(plain_labels(card.labels)),
                "waits_for": Words.written(_refs(card.labels)),
                "pinned_to": card.assignee_id if card.pinned else None,
            }

    def _post_clean(self) -> None:
        """The lifecycle checks a card."""

    def values_for(self, card: Card) -> dict[str, Any]:
        """The edits as the lifecycle takes them. Three fields stand for labels, and each replaces only its own."""
        wanted = self.edits
        if wanted.keys() & {"start", "tags", "waits_for"}:
            marks = [label for label in card.labels if label.lower() in fields.CLAIMABLE]
            wanted["labels"] = [
                *wanted.pop("tags", plain_labels(card.labels)),
                *((marks or ["claimable"]) if wanted.pop("start", bool(marks)) else ()),
                *(terms.BLOCKED_ON + ref for ref in wanted.pop("waits_for", _refs(card.labels))),
            ]
        if "pinned_to" in wanted:
            wanted["assignee_id"] = getattr(wanted.pop("pinned_to"), "pk", None)
        if wanted.get("priority", 0) is None:
            wanted["priority"] = 0
        if wanted.get("position", 0) is None:
            del wanted["position"]
        return wanted


class BulkEditForm(forms.Form):
    status = Choice(choices=[("", "Keep"), *Status.choices], required=False)
    priority = Priority(required=False, help_text="Empty keeps each card's own.")
    assignee = Choice(required=False)
    add_labels = Words()
    remove_labels = Words()

    def __init__(self, agents: QuerySet[Agent], data: Any = None) -> None:
        super().__init__(data)
        names = agents.order_by("name").values_list("id", "name")
        self.fields["assignee"].choices = [("", "Keep"), (ANY_AGENT, "Any agent"), *names]  # type: ignore[attr-defined]

    @property
    def wanted(self) -> dict[str, Any]:
        values = self.cleaned_data
        wanted = {name: values[name] for name in ("status", "priority") if values[name] not in ("", None)}
        if values["assignee"]:
            wanted["assignee_id"] = None if values["assignee"] == ANY_AGENT else int(values["assignee"])
        return wanted


class NoteForm(forms.Form):
    """The words that go with a hold, a rejection or a pause."""

    reason = Text(required=False, max_length=limits.REASON)


class CommentForm(forms.Form):
    comment = Text(max_length=limits.COMMENT)


class AnswerForm(forms.Form):
    answer = Text(max_length=limits.COMMENT)
