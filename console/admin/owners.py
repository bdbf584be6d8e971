from typing import Any

from django.contrib import admin
from django.contrib.auth import update_session_auth_hash
from django.contrib.auth.models import User
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils.html import format_html

from agents import owners
from console.admin.base import Screen, column
from console.forms.base import OwnedForm, Switch
from console.pages import page
from console.templatetags import console as show
from core.change import Change


class OwnerForm(OwnedForm):
    is_superuser = Switch(
        label="Admin", help_text="Manages owners, their settings and webhook hosts, but sees only their own cards."
    )
    is_active = Switch(
        label="Active", help_text="Off ends their sessions, and their own and their agents' tokens, for good."
    )
    new_password = Switch(
        label="Reset the password",
        help_text="Shows a new one once, ends their other sessions and lifts a lockout.",
    )
    revoke_token = Switch(label="Revoke the API token", help_text="They can make a new one under Settings, Tokens.")

    class Meta:
        model = User
        fields = ("username", "is_superuser", "is_active")
        labels = {"username": "Name"}
        help_texts = {"username": "Letters, digits and @ . + - _"}

    def prepare(self) -> None:
        if self.is_new:
            del self.fields["is_active"], self.fields["new_password"], self.fields["revoke_token"]


@admin.register(User)
class OwnerScreen(Screen):
    about = "Each owner has boards, agents and settings that no other owner sees."
    symbol = "group"
    for_admins = True
    noun, plural = "owner", "owners"
    form = OwnerForm
    list_display = ("owner", "role", "logged_in", "settings")
    logged_in = column("Logged in", "last_login", show.ago)
    search_fields = ("username",)
    ordering = ("username",)

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return ("is_superuser", "is_active", "new_password", "revoke_token") if obj else ("username", "is_superuser")

    def owner(self, owner: User) -> str:
        return show.edit_link(owner, owner.username)

    def role(self, owner: User) -> str:
        return show.badge("inactive" if not owner.is_active else "admin" if owner.is_superuser else "owner")

    @admin.display(description="")
    def settings(self, owner: User) -> str:
        url = reverse("admin:dispatch_queue_config_change", args=[owner.pk])
        return format_html('<a class="link" href="{}">Dispatch settings</a>', url)

    def create(self, change: Change, form: OwnerForm) -> User:
        made = owners.add_owner(form.cleaned_data["username"], form.cleaned_data["is_superuser"])
        change.record("owner.added", {"owner": made["username"], "admin": form.cleaned_data["is_superuser"]})
        owner: Any = User.objects.get(username=made["username"])
        owner.secrets = {"Password": made["password"], "API token": made["token"]}
        return owner

    def edit(self, change: Change, owner: Any, form: OwnerForm) -> None:
        wanted = form.edits
        if wanted.pop("new_password", False):
            owner.secrets = {"Password": owners.reset_password(change, owner)}
        if wanted.pop("revoke_token", False):
            owners.revoke_owner_token(change, owner)
        owners.edit_owner(change, owner, **wanted)

    def response_add(self, request: HttpRequest, obj: Any, post_url_continue: Any = None) -> HttpResponse:
        return page(request, "secrets", title=f"Credentials of {obj}", secrets=obj.secrets, onward=self.list_url())

    def response_change(self, request: HttpRequest, obj: Any) -> HttpResponse:
        if not hasattr(obj, "secrets"):
            return super().response_change(request, obj)
        if obj == request.user:
            # A new password ends every session, and this one has yet to read it.
            update_session_auth_hash(request, obj)
        return self.response_add(request, obj)
