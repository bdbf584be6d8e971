from typing import Any

from django.contrib import admin
from django.http import Http404, HttpRequest, HttpResponse
from django.shortcuts import redirect
from django.urls import reverse
from django.utils.html import format_html

from boards.access import Right, configurable_owners, without_secrets
from console.admin.base import Screen, column
from console.forms.settings import ConfigForm
from console.owner import caller_of, may
from console.templatetags import console as show
from core.change import Change, long_change
from dispatch_queue import configuring
from dispatch_queue.models import Config
from dispatch_queue.webhooks import hosts
from dispatch_queue.webhooks.models import AllowedHost


@admin.register(Config)
class ConfigScreen(Screen):
    """One form for each owner, whether or not a row is stored yet. An admin can open any owner's."""

    form = ConfigForm
    edit_verb = staticmethod(configuring.configure)
    removal_words = ("Reset", "Reset")
    right_to_view = Right.MANAGE
    change_form_template = "console/settings.html"
    fieldsets: Any = (
        ("What is dispatched", {"fields": ("enabled", "boards", "agents", "ageing_seconds")}),
        (
            "Limits",
            {
                "description": "An empty limit is no limit.",
                "fields": (
                    "max_concurrent_per_agent",
                    "max_running",
                    "max_runs_per_agent_per_day",
                    "max_cost_per_agent_per_day",
                ),
            },
        ),
        ("Timing", {"fields": ("offer_seconds", "lease_seconds", "poll_seconds")}),
        ("When work fails", {"fields": ("max_attempts", "retry_seconds", "breaker_failures", "breaker_seconds")}),
        ("Notices and history", {"fields": ("notify_url", "audit_retention_days")}),
    )

    def get_fieldsets(self, request: HttpRequest, obj: Any = None) -> Any:
        return [
            (name, part | {"fields": [*without_secrets(caller_of(request), dict.fromkeys(part["fields"]))]})
            for name, part in self.fieldsets
        ]

    def has_delete_permission(self, request: HttpRequest, obj: Any = None) -> bool:
        """A reset also clears the notification URL."""
        return may(request, Right.OWN)

    def changelist_view(self, request: HttpRequest, extra_context: Any = None) -> HttpResponse:
        return redirect("admin:dispatch_queue_config_change", caller_of(request).owner_id)

    def get_object(self, request: HttpRequest, object_id: str, from_field: Any = None) -> Config | None:
        owners = configurable_owners(caller_of(request))
        if not object_id.isdecimal() or not (owner := owners.filter(pk=object_id[:20]).first()):
            return None
        config = Config.of(owner.pk)
        config.owner, config._state.adding = owner, False
        return config

    def owner_of(self, request: HttpRequest, object_id: str | None) -> int:
        if object_id is None:
            raise Http404
        return int(object_id)

    def url_of(self, row: Config) -> str:
        return reverse("admin:dispatch_queue_config_change", args=[row.pk])

    def form_title(self, row: Any) -> str:
        return "Settings"

    def edit(self, change: Change, config: Config, form: ConfigForm) -> None:
        configuring.configure(change, **form.edits)

    @long_change
    def remove(self, change: Change, config: Config) -> None:
        configuring.reset(change)

    def consequences(self, row: Config) -> str:
        return f"Every setting of {row.owner} goes back to its default, which switches dispatch off."


@admin.register(AllowedHost)
class AllowedHostScreen(Screen):
    about = "Webhooks may call a loopback or private address only if its host is here. The list serves every owner."
    noun, plural = "host", "allowed hosts"
    symbol = "webhook"
    on_removal = "Webhooks to it stop if its address is loopback or private."
    for_admins = True
    removal_words = ("Remove", "Removed")
    fields = ("host",)
    list_display = ("host", "added", "removal")
    added = column("Added", "created_at", show.ago)

    @admin.display(description="")
    def removal(self, entry: AllowedHost) -> str:
        return format_html(
            '<a class="link" href="{}">Remove</a>', reverse("admin:webhooks_allowedhost_delete", args=[entry.pk])
        )

    def create(self, change: Change, form: Any) -> AllowedHost:
        return hosts.allow(change, form.cleaned_data["host"])

    def remove(self, change: Change, entry: AllowedHost) -> None:
        hosts.disallow(change, entry.host)
