from typing import Any

from django import forms
from unfold import widgets

from boards.importers.importing import FORMATS
from console.forms.base import Choice, Line, Switch, Text
from core import limits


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
    restore_deleted = Switch(help_text="Bring back the file's cards that were deleted here.")
    path = Line(
        required=False, max_length=1000, help_text="Where the plan is in its repository, so that agents can read it."
    )
    map = Text(
        label="Meanings",
        rows=3,
        required=False,
        help_text="What words of the file mean, one to a line, such as Icebox=deferred. The board remembers them.",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.fields["board"].widget = widgets.UnfoldAdminTextInputWidget({"list": "boards", "autocomplete": "off"})
        self.fields["text"].widget.attrs["placeholder"] = "- [ ] Add the login page\n- [ ] Write its tests"

    def clean(self) -> Any:
        said = self.cleaned_data
        if "file" in said and bool(said["file"]) == bool(said.get("text", "").strip()):
            raise forms.ValidationError("Choose a file or paste a plan" + (", not both." if said["file"] else "."))
        return said
