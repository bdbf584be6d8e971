from typing import Any

from django import forms
from django.utils.text import slugify

from agents.models import Agent
from boards.models import Board
from console.forms.base import Line, OwnedForm, Text, Ticks
from core import limits


class BoardForm(OwnedForm):
    slug = Line(
        label="Short name",
        required=False,
        max_length=limits.NAME,
        help_text="What commands, the API and other projects call it. It cannot change. Empty: made from the name.",
    )
    context = Text(
        label="Instructions", rows=6, required=False, help_text="Every agent gets these with each card of this board."
    )
    agents = forms.ModelMultipleChoiceField(
        Agent.objects.all(), required=False, widget=Ticks, help_text="These may take its cards."
    )
    reviewers = forms.MultipleChoiceField(
        required=False,
        widget=Ticks,
        help_text="These review in a person's place, but never their own work. After two rejections a person decides.",
    )

    class Meta:
        model = Board
        fields = (
            "name",
            "order",
            "advance_on",
            "review",
            "reviewers",
            "answers_questions",
            "context",
            "agent_cards_claimable",
            "max_running",
            "max_in_review",
        )
        labels = {
            "advance_on": "Move on at",
            "review": "Review",
            "agent_cards_claimable": "Agents can start work",
            "answers_questions": "Answer linked projects",
            "max_running": "Most running",
            "max_in_review": "Most in review",
        }

    def prepare(self) -> None:
        names = {*self.own(Agent.objects.all()).values_list("name", flat=True), *self.instance.reviewers}
        self.fields["reviewers"].choices = [(name, name) for name in sorted(names)]  # type: ignore[attr-defined]
        if not self.is_new:
            del self.fields["slug"], self.fields["agents"]

    def clean(self) -> Any:
        values = super().clean()
        if self.is_new and "slug" in values:
            values["slug"] = values["slug"] or slugify(values.get("name", ""))[: limits.NAME]
            if not values["slug"]:
                self.add_error("slug" if values.get("name") else "name", "This field is required.")
        return values
