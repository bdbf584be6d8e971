from typing import Any

from django import forms
from django.utils.text import slugify
from unfold import widgets

from agents.models import Agent
from boards.importers.formats import FORMATS
from boards.models import Board
from console.forms.base import Choice, Line, OwnedForm, Switch, Text, Ticks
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

    class Meta:
        model = Board
        fields = (
            "name",
            "order",
            "advance_on",
            "review",
            "context",
            "agent_cards_claimable",
            "max_running",
            "max_in_review",
        )
        labels = {
            "advance_on": "Move on at",
            "review": "Review",
            "agent_cards_claimable": "Agents can start work",
            "max_running": "Most running",
            "max_in_review": "Most in review",
        }

    def prepare(self) -> None:
        if not self.is_new:
            del self.fields["slug"], self.fields["agents"]

    def clean(self) -> Any:
        said = super().clean()
        if self.is_new and "slug" in said:
            said["slug"] = said["slug"] or slugify(said.get("name", ""))[: limits.NAME]
            if not said["slug"]:
                self.add_error("slug" if said.get("name") else "name", "This field is required.")
        return said


class ImportForm(forms.Form):
    file = forms.FileField(required=False)
    text = Text(label="Or paste it", rows=5, required=False, strip=False)
    board = Line(max_length=limits.NAME, help_text="A board's short name. A new name makes a new board.")
    claimable = Switch(initial=True, help_text="Dispatch may offer the cards to agents.")
    order = Choice(
        required=False,
        choices=[
            ("", "As the file suggests"),
            ("priority", "By priority"),
            ("sequential", "One at a time"),
            ("phases", "Phase by phase"),
            ("plan", "As the plan lays out, parallel tasks together"),
        ],
    )
    format = Choice(required=False, choices=[("", "Work it out"), *((name, name) for name in FORMATS)])
    prefix = Line(  # type: ignore[assignment]
        required=False, max_length=limits.KEY, help_text="Put before each key, to keep two plans apart on one board."
    )
    same_plan = Switch(help_text="This is a new version of the plan on that board, however much it has changed.")

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["board"].widget = widgets.UnfoldAdminTextInputWidget({"list": "boards", "autocomplete": "off"})
        self.fields["text"].widget.attrs["placeholder"] = "- [ ] Add the login page\n- [ ] Write its tests"

    def clean(self) -> Any:
        said = self.cleaned_data
        if "file" in said and bool(said["file"]) == bool(said.get("text", "").strip()):
            raise forms.ValidationError("Choose a file or paste a plan" + (", not both." if said["file"] else "."))
        return said
