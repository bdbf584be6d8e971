from typing import Any

from rest_framework import serializers

from agents.members import workspaces
from api.base import ApiView, operation
from api.serializers import Fields, StrictModel, show
from boards import access
from core.change import change, is_long
from core.errors import first
from dispatch_queue import configuring, models


class Config(StrictModel):
    notify_url = serializers.CharField(max_length=2000, required=False, allow_blank=True, allow_null=True)

    class Meta:
        model = models.Config
        fields = configuring.SETTINGS

    def validate_notify_url(self, url: str | None) -> str:
        return url or ""


class SavedConfig(Config):
    notify_secret = serializers.CharField(required=False, help_text="Given when `notify_url` changes.")

    class Meta(Config.Meta):
        fields = [*configuring.SETTINGS, "notify_secret"]


class OwnConfig(ApiView):
    @operation(Config)
    def get(self, given: Fields, username: str = "") -> Any:
        """Read the dispatch settings"""
        return access.without_secrets(self.caller, show(Config, models.Config.of(self.owner_id(username))))

    @operation(SavedConfig, body=Config)
    def put(self, given: Fields, username: str = "") -> Any:
        """Replace the dispatch settings
        What is left out gets its default."""
        return self.save(self.owner_id(username), self.defaults() | given)

    @operation(SavedConfig, body=Config)
    def patch(self, given: Fields, username: str = "") -> Any:
        """Change some dispatch settings"""
        return self.save(self.owner_id(username), given)

    @operation()
    def delete(self, given: Fields, username: str = "") -> None:
        """Go back to the defaults, which switches dispatch off"""
        if not access.may(self.caller, access.Right.OWN):
            self.save(self.owner_id(username), self.defaults())
            return
        with change(self.owner_id(username), self.caller.actor, long=is_long(configuring.reset)) as current:
            configuring.reset(current)

    def owner_id(self, username: str) -> int:
        if not username:
            return self.caller.owner_id
        return first(access.configurable_owners(self.caller).filter(username=username), f"owner '{username}'").pk

    def defaults(self) -> Fields:
        """A manager's reset leaves the owner's notification URL as it is."""
        return access.without_secrets(self.caller, configuring.defaults())

    def save(self, owner_id: int, wanted: Fields) -> Fields:
        access.require_for_secrets(self.caller, wanted)
        before = models.Config.of(owner_id)
        with change(owner_id, self.caller.actor, long=is_long(configuring.configure, wanted)) as current:
            workspaces.confirm(self.caller)
            config = configuring.configure(current, **wanted)
        shown = show(Config if config.notify_url in ("", before.notify_url) else SavedConfig, config)
        return access.without_secrets(self.caller, shown)


class AnyConfig(OwnConfig):
    """The same for another owner, which only an admin may do."""
