from typing import Any

from django import forms

from agents.models import Agent
from boards.models import Board
from console.forms.base import OwnedForm, Ticks
from dispatch_queue.configuring import SETTINGS
from dispatch_queue.models import Config

EVERY = "*"


class SomeOrAll(forms.MultipleChoiceField):
    """Names, or None for all of them."""

    def __init__(self, **kwargs: Any) -> None:
        super().__init__(required=False, widget=Ticks, **kwargs)

    def clean(self, value: Any) -> list[str] | None:
        names = super().clean(value)
        return None if EVERY in names else names


class ConfigForm(OwnedForm):
    boards = SomeOrAll(help_text="Cards on other boards wait.")
    agents = SomeOrAll(help_text="Other agents are offered nothing, but may still claim cards themselves.")

    class Meta:
        model = Config
        fields = SETTINGS
        labels = {
            "enabled": "Dispatch",
            "max_concurrent_per_agent": "Cards per agent",
            "poll_seconds": "Poll (seconds)",
            "offer_seconds": "Offer (seconds)",
            "lease_seconds": "Lease (seconds)",
            "max_attempts": "Attempts per card",
            "retry_seconds": "Retry after (seconds)",
            "breaker_failures": "Failures in a row",
            "breaker_seconds": "First pause (seconds)",
            "max_running": "Cards in all",
            "max_runs_per_agent_per_day": "Runs per agent per day",
            "max_cost_per_agent_per_day": "Cost per agent per day",
            "ageing_seconds": "Ageing (seconds)",
            "audit_retention_days": "Keep the audit log (days)",
            "notify_url": "Notification URL",
        }

    def prepare(self) -> None:
        config = self.instance
        for name, model, column in (("boards", Board, "slug"), ("agents", Agent, "name")):
            chosen = getattr(config, name)
            known = model._default_manager.filter(owner_id=config.owner_id).values_list(column, flat=True)
            choices = [(EVERY, f"All {name}, new ones too"), *((one, one) for one in sorted({*known, *(chosen or ())}))]
            self.fields[name].choices = choices  # type: ignore[attr-defined]
            self.initial[name] = [EVERY] if chosen is None else chosen
