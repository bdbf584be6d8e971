"""Who belongs to a workspace."""

from django.contrib.auth.models import User

from agents import owners
from agents.members import workspaces
from agents.members.models import Member
from agents.tokens import Caller
from core.change import Change, apply_fields, change
from core.errors import Conflict, Invalid, NotFound, first


def add_member(change: Change, username: str, role: str) -> Member:
    if not (user := User.objects.filter(username__iexact=username, is_active=True).first()):
        raise Invalid(f"There is no account '{username}'. An admin can make one.")
    if user.pk == change.owner_id:
        raise Invalid(f"'{user.username}' owns this workspace, and so has every right in it.")
    if Member.objects.filter(owner_id=change.owner_id, user=user).exists():
        raise Conflict("exists", f"'{user.username}' is a member already.")
    change.record("member.added", {"member": user.username, "role": role})
    return Member.objects.create(owner_id=change.owner_id, user=user, role=role)


def add_with_account(change: Change, username: str, role: str) -> tuple[Member, dict[str, str]]:
    """For an admin. Also gives the new account's password and token, which are not kept."""
    made = owners.add_owner(username)
    change.record("owner.added", {"owner": username, "admin": False})
    return add_member(change, username, role), {"password": made["password"], "token": made["token"]}


def find_member(owner_id: int, username: str) -> Member:
    members = Member.objects.filter(owner_id=owner_id).select_related("user")
    return first(members.filter(user__username__iexact=username), f"member '{username}'")


def set_role(change: Change, member: Member, role: str) -> None:
    if changes := apply_fields(member, {"role": role}):
        member.save(update_fields=changes)
        change.record("member.edited", {"member": str(member), **changes})


def remove_member(change: Change, member: Member) -> None:
    """No token or session needs revoking: every call, page, job and look of a wait reads this row."""
    has_left = change.actor == owners.actor_of(member.user)
    change.record("member.left" if has_left else "member.removed", {"member": str(member), "role": member.role})
    member.delete()


def leave(person: Caller, owner_name: str) -> None:
    """Needs no right: anybody can be added to a workspace unasked."""
    if not (joined := workspaces.memberships(person.person_id).filter(owner__username__iexact=owner_name).first()):
        raise NotFound(f"other owner's workspace '{owner_name}' that you are a member of")
    with change(joined.owner_id, person.actor) as theirs:
        remove_member(theirs, find_member(joined.owner_id, person.name))
