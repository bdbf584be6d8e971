"""The people who share the workspace."""

from typing import Any

from django.contrib import admin
from django.http import HttpRequest, HttpResponse
from django.utils.html import format_html

from agents.members import lifecycle
from agents.members.models import Member
from boards.access import Right
from console.admin.base import Screen, column
from console.forms.base import Line, OwnedForm, Switch
from console.owner import caller_of
from console.pages import page
from console.templatetags import console as show
from core.change import Change

_MAY = {
    "viewer": "See everything but secrets",
    "reviewer": "Also comment, answer, approve and reject",
    "manager": "Do all but members, tokens and webhooks",
}


class MemberForm(OwnedForm):
    username = Line(label="Name", max_length=150, help_text="The name that they log in with.")
    new_account = Switch(label="Make the account", help_text="For somebody new. Its password is shown once.")

    class Meta:
        model = Member
        fields = ("role",)
        help_texts = {
            "role": "A viewer only looks. A reviewer also comments, answers, approves and rejects. "
            "A manager does all but members, tokens and webhooks."
        }

    def prepare(self) -> None:
        if not self.is_new:
            del self.fields["username"]
        if not (self.is_new and self.caller.is_admin):
            del self.fields["new_account"]


@admin.register(Member)
class MemberScreen(Screen):
    about = "Members work in this workspace with a login and a token of their own."
    symbol = "group"
    on_removal = "Their access ends at once, also on pages that they have open. Their account and what they did stay."
    right_to_view = right_to_change = Right.OWN
    removal_words = ("Remove", "Removed")
    form = MemberForm
    remove = staticmethod(lifecycle.remove_member)
    list_display = ("member", "has_role", "may", "logged_in", "added")
    logged_in = column("Logged in", "user.last_login", show.ago)
    added = column("Added", "created_at", show.ago)
    list_select_related = ("user",)
    ordering = ("user__username",)

    def get_fields(self, request: HttpRequest, obj: Any = None) -> Any:
        return ("role",) if obj else ("username", "role", *(["new_account"] if caller_of(request).is_admin else []))

    def member(self, member: Member) -> str:
        name = str(member)
        return format_html('<span class="named">{}{}</span>', show.avatar(name), show.edit_link(member, name))

    @admin.display(description="Role")
    def has_role(self, member: Member) -> str:
        return show.badge(member.role if member.user.is_active else "inactive")

    def may(self, member: Member) -> str:
        return _MAY[member.role]

    def create(self, change: Change, form: MemberForm) -> Member:
        values = form.edits
        if not values.pop("new_account", False):
            return lifecycle.add_member(change, **values)
        member, made = lifecycle.add_with_account(change, **values)
        member.secrets = {"Password": made["password"], "API token": made["token"]}  # type: ignore[attr-defined]
        return member

    def response_add(self, request: HttpRequest, obj: Any, post_url_continue: Any = None) -> HttpResponse:
        if not hasattr(obj, "secrets"):
            return super().response_add(request, obj)
        return page(request, "secrets", title=f"Credentials of {obj}", secrets=obj.secrets, onward=self.list_url())

    def edit(self, change: Change, member: Member, form: MemberForm) -> None:
        lifecycle.set_role(change, member, form.edits.get("role", member.role))
