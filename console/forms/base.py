"""What the console's forms share."""

import csv
import io
import re
from collections.abc import Iterable
from typing import Any

from django import forms
from django.core.exceptions import ValidationError
from django.db.models import QuerySet
from django.forms.utils import flatatt
from django.utils.html import format_html, format_html_join
from django.utils.safestring import SafeString
from unfold import widgets

from agents.tokens import Caller
from boards import access
from core.errors import Refusal

_TICK = '<div><label><input type="checkbox" name="{}" value="{}"{}> {}</label></div>'


class Switch(forms.BooleanField):
    widget = widgets.UnfoldBooleanSwitchWidget

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(required=False, **kwargs)


class Line(forms.CharField):
    widget = widgets.UnfoldAdminTextInputWidget


class Text(forms.CharField):
    """Browsers send each line break as two characters, which would count against the limit and be stored."""

    def __init__(self, *, rows: int = 4, **kwargs: Any) -> None:
        # Unfold's own widget would lose a line break at the start of the text.
        super().__init__(widget=forms.Textarea({"rows": rows}), **kwargs)

    def to_python(self, value: Any) -> str:
        return (super().to_python(value) or "").replace("\r\n", "\n")


class WholeNumber(forms.IntegerField):
    """In a text box, since a browser's number box drops what it cannot read and sends the rest."""

    def __init__(self, **kwargs: Any) -> None:
        kwargs["widget"] = forms.TextInput({"inputmode": "numeric"})
        super().__init__(**kwargs)

    def to_python(self, value: Any) -> int | None:
        text = "" if value is None else str(value).strip()
        return super().to_python(re.sub("[, ]", "", text) if re.fullmatch(r"\d{1,3}([, ]\d{3})+", text) else text)


class Amount(forms.FloatField):
    def __init__(self, **kwargs: Any) -> None:
        kwargs["widget"] = forms.TextInput({"inputmode": "decimal"})
        super().__init__(**kwargs)

    def to_python(self, value: Any) -> Any:
        text = "" if value is None else str(value).strip()
        if re.fullmatch(r"[1-9]\d{0,2},\d{3}", text):
            whole, fraction = text.replace(",", ""), text.replace(",", ".")
            raise ValidationError(f"“{text}” could mean {whole} or {fraction}. Type one of those.")
        return super().to_python(text.replace(",", "."))


class Choice(forms.ChoiceField):
    widget = widgets.UnfoldAdminSelectWidget


class Ticks(forms.CheckboxSelectMultiple):
    def __init__(self) -> None:
        super().__init__({"class": "ticks"})

    def render(self, name: str, value: Any, attrs: Any = None, renderer: Any = None) -> SafeString:
        """Django draws each box with three templates, which takes half a second for a thousand agents."""
        ticked = set(self.format_value(value) or ())
        boxes = ((name, one, " checked" * (str(one) in ticked), label) for one, label in self.choices)
        return format_html(
            "<div{}>{}</div>", flatatt(self.build_attrs(self.attrs, attrs)), format_html_join("", _TICK, boxes)
        )


class Moment(forms.DateTimeField):
    def __init__(self, **kwargs: Any) -> None:
        attrs = {"type": "datetime-local", "step": 1}
        super().__init__(required=False, widget=forms.DateTimeInput(attrs, "%Y-%m-%dT%H:%M:%S"), **kwargs)


class Words(Line):
    """A list, typed with commas. An item that holds a comma goes in double quotes."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(required=False, **kwargs)

    def clean(self, value: Any) -> list[str]:
        try:
            rows = list(csv.reader(io.StringIO(super().clean(value), newline=""), skipinitialspace=True))
        except csv.Error as error:
            raise ValidationError(f"This cannot be read as a list: {error}.") from None
        return [word.strip() for row in rows for word in row if word.strip()]

    @staticmethod
    def written(words: Iterable[str]) -> str:
        return ", ".join('"' + word.replace('"', '""') + '"' if {",", '"'} & set(word) else word for word in words)


class OwnedForm(forms.ModelForm):
    """A model screen's form. It never saves: its screen hands `edits` to a lifecycle verb."""

    #: The screen sets these on the class that it makes for each request.
    caller: Caller
    refusal: Refusal | ValidationError | None = None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.is_new = self.instance._state.adding
        self.fields = access.without_secrets(self.caller, self.fields)
        self.prepare()
        for name, field in self.fields.items():
            if isinstance(field, forms.ModelChoiceField) and field.queryset is not None:
                field.queryset = self.own(field.queryset)
            # A browser would cut pasted text in silence, where the form can say that it is too long.
            field.widget.attrs.pop("maxlength", None)
            # Edits are measured against what the person saw, so that saving a title does not undo a claim made since.
            sent_back = not self.is_bound or self.add_initial_prefix(name) in self.data
            field.show_hidden_initial = sent_back and not self.is_new

    def prepare(self) -> None:
        """Sets choices and initial values."""

    def own(self, rows: QuerySet[Any]) -> QuerySet[Any]:
        return access.visible(self.caller, rows.model).order_by("name")

    @property
    def edits(self) -> dict[str, Any]:
        return {name: value for name, value in self.cleaned_data.items() if self.is_new or name in self.changed_data}

    def validate_unique(self) -> None:
        """Left to the verbs, which know what may be repeated."""

    def clean(self) -> Any:
        if isinstance(self.refusal, Refusal):
            by_field = self.refusal.extra.get("errors") or {None: self.refusal.detail}
        else:
            by_field = getattr(self.refusal, "error_dict", {None: self.refusal} if self.refusal else {})
        for name, errors in by_field.items():
            self.add_error(name if name in self.fields else None, errors)
        return super().clean()
