"""The people in a workspace, and the workspaces that a person is in."""

from typing import Any

from rest_framework import serializers

from agents.members import lifecycle, models, workspaces
from api.base import ApiView, operation
from api.paging import PageQuery, page_of
from api.serializers import Fields, Strict, show
from boards.access import Right, visible
from core.change import Change
from core.errors import Forbidden


class Membership(Strict):
    role = serializers.ChoiceField(models.Role.values)


class Member(Membership):
    username = serializers.CharField(source="user.username")
    created_at = serializers.DateTimeField()


class MemberToAdd(Strict):
    username = serializers.CharField(max_length=150)
    role = serializers.ChoiceField(models.Role.values, default=models.Role.VIEWER.value)
    new_account = serializers.BooleanField(default=False, help_text="Also make the account. It takes an admin.")


class NewMember(Member):
    password = serializers.CharField(required=False, help_text="Of a new account.")
    token = serializers.CharField(required=False, help_text="Of a new account.")


class Workspace(Strict):
    owner = serializers.CharField()
    role = serializers.CharField(help_text="`owner`, `manager`, `reviewer` or `viewer`.")
    current = serializers.BooleanField(help_text="Whether this call acted in it.")


class Workspaces(Strict):
    username = serializers.CharField(help_text="The caller.")
    workspaces = Workspace(many=True)


class Members(ApiView):
    @operation(page_of(Member), query=PageQuery, right=Right.OWN)
    def get(self, given: Fields) -> Any:
        """List the members of the workspace"""
        return self.page(visible(self.caller, models.Member).select_related("user"), ["id"], given, Member)

    @operation(NewMember, body=MemberToAdd, right=Right.OWN, status=201)
    def post(self, given: Fields) -> Any:
        """Let another account into the workspace"""
        if (is_new := given.pop("new_account")) and not self.caller.is_admin:
            raise Forbidden("Only an admin can make an account.")

        def make(current: Change) -> Fields:
            if not is_new:
                return show(Member, lifecycle.add_member(current, **given))
            member, secrets = lifecycle.add_with_account(current, **given)
            return show(Member, member) | secrets

        return self.create(make)


class OneMember(ApiView):
    @operation(Member, right=Right.OWN)
    def get(self, given: Fields, username: str) -> Any:
        """Read a member"""
        return show(Member, lifecycle.find_member(self.caller.owner_id, username))

    @operation(Member, body=Membership, right=Right.OWN)
    def patch(self, given: Fields, username: str) -> Any:
        """Change a member's role"""
        with self.change() as current:
            member = lifecycle.find_member(current.owner_id, username)
            lifecycle.set_role(current, member, given.get("role", member.role))
        return show(Member, member)

    @operation(right=Right.OWN)
    def delete(self, given: Fields, username: str) -> None:
        """Remove a member, which ends their access at once"""
        with self.change() as current:
            lifecycle.remove_member(current, lifecycle.find_member(current.owner_id, username))


class OwnWorkspaces(ApiView):
    tag = "members"

    @operation(Workspaces)
    def get(self, given: Fields) -> Any:
        """The workspaces that the caller can act in, their own first"""
        me = self.caller
        theirs = [
            {"owner": one.owner.username, "role": one.role, "current": one.owner_id == me.owner_id}
            for one in workspaces.memberships(me.person_id)
        ]
        own = {"owner": me.name, "role": "owner", "current": not me.member_id}
        return {"username": me.name, "workspaces": [own, *theirs]}


class OneWorkspace(ApiView):
    tag = "members"

    @operation(right=Right.VIEW)
    def delete(self, given: Fields, owner: str) -> None:
        """Leave another owner's workspace"""
        lifecycle.leave(self.caller, owner)
