from django import forms

from agents.models import Agent, Score
from boards.models import Board, Grant
from console.forms.base import OwnedForm, Ticks, WholeNumber
from console.forms.cards import NoteForm
from core import limits


class AgentForm(OwnedForm):
    boards = forms.ModelMultipleChoiceField(
        Board.objects.all(), required=False, widget=Ticks, help_text="It may take the cards of these boards."
    )

    class Meta:
        model = Agent
        fields = (
            "name",
            "model",
            "title",
            "reports_to",
            "max_concurrent",
            "max_runs_per_day",
            "max_cost_per_day",
            "webhook_url",
        )
        labels = {
            "max_concurrent": "Cards at once",
            "max_runs_per_day": "Runs per day",
            "max_cost_per_day": "Cost per day",
            "webhook_url": "Webhook URL",
        }
        help_texts = {
            "name": "Letters, digits, '.', '_' and '-'. It cannot change.",
            "reports_to": "That agent gets its questions first, on boards where both have a grant.",
        }

    def prepare(self) -> None:
        self.fields["reports_to"].empty_label = "A person"  # type: ignore[attr-defined]
        if not self.is_new:
            del self.fields["boards"]
        elif len(boards := self.own(Board.objects.all()).values_list("id", flat=True)[:2]) == 1:
            self.initial.setdefault("boards", list(boards))


class PauseForm(NoteForm):
    minutes = WholeNumber(required=False, min_value=1, max_value=limits.SECONDS // 60)


class GrantForm(OwnedForm):
    class Meta:
        model = Grant
        fields = ("agent", "board", "scope")
        labels = {"scope": "May"}


class ScoreForm(OwnedForm):
    class Meta:
        model = Score
        fields = ("model", "role", "score")
        help_texts = {
            "model": "As agents name the model that they run.",
            "role": "Cards with the label role:NAME.",
            "score": "On any scale where larger is better. It only breaks ties between free agents.",
        }
