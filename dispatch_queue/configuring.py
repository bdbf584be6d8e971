"""Changes to an owner's config."""

from typing import Any

from django.db.models import Q

from agents.models import Agent
from boards.lifecycle import runs
from boards.lifecycle.agents import check_webhook_url, new_webhook_secret, withdraw_for_new_budget
from boards.models import Board, Card
from core.change import Change, apply_fields, long_change, long_change_if
from core.errors import Invalid
from dispatch_queue.models import Config

SETTINGS = [field.name for field in Config._meta.fields if field.editable and field.name != "owner"]


def defaults() -> dict[str, Any]:
    return {name: getattr(Config(), name) for name in SETTINGS}


@long_change_if(lambda wanted: "ageing_seconds" in wanted)
def configure(change: Change, **wanted: Any) -> Config:
    change.lock()
    config = Config.of(change.owner_id)
    changes = apply_fields(config, wanted)
    config.clean_fields(exclude=[field.name for field in Config._meta.fields if field.name not in changes])
    for name, model, column in (("boards", Board, "slug"), ("agents", Agent, "name")):
        if name in changes:
            known = model._default_manager.filter(owner_id=change.owner_id).values_list(column, flat=True)
            if unknown := set(changes[name][1] or ()).difference(changes[name][0] or (), known):
                raise Invalid(f"'{name}' names some that do not exist: {', '.join(sorted(unknown))}.")
    if "notify_url" in changes:
        check_webhook_url(config.notify_url)
        config.notify_secret = config.notify_secret or new_webhook_secret()
        # A URL can hold a credential.
        changes["notify_url"] = ["…" if url else "" for url in changes["notify_url"]]
    if "ageing_seconds" in changes:
        config.aged_until = None
        Card.objects.filter(owner_id=change.owner_id, overdue=True).update(overdue=False)
    if changes:
        config.save()
        change.record("config.changed", changes)
        _withdraw_excluded_offers(change, config)
        if changes.keys() & {"max_runs_per_agent_per_day", "max_cost_per_agent_per_day"}:
            withdraw_for_new_budget(change, Q())
        change.frees_work = True
    return config


@long_change
def reset(change: Change) -> None:
    """Back to the defaults, which switches dispatch off."""
    configure(change, **defaults())
    if Config.objects.filter(owner_id=change.owner_id).delete()[0]:
        change.record("config.deleted")


def _withdraw_excluded_offers(change: Change, config: Config) -> None:
    if not config.enabled:
        runs.end_where(change, Q(), "Dispatch was switched off.", offers_only=True)
    if config.boards is not None:
        runs.end_where(change, ~Q(board__slug__in=config.boards), "Its board left the config.", offers_only=True)
    if config.agents is not None:
        runs.end_where(change, ~Q(agent_name__in=config.agents), "The agent left the config.", offers_only=True)
