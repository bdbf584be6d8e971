"""Owners: the people, each with boards and agents that no other owner sees."""

import secrets

from django.contrib.auth import SESSION_KEY
from django.contrib.auth.models import User
from django.contrib.sessions.models import Session
from django.db import transaction
from django.dispatch import Signal

from agents import tokens
from agents.models import Token
from core import wakes
from core.change import Change, apply_fields, change
from core.errors import Conflict, Invalid

#: Sent with `change`, which holds that owner's lock, for apps above this one to revoke what they have issued.
access_revoked = Signal()


def actor_of(owner: User) -> str:
    return f"user:{owner.username}"


@transaction.atomic
def add_owner(name: str, admin: bool = False) -> dict[str, str]:
    if User.objects.filter(username__iexact=name).exists():
        raise Conflict("exists", f"There is already an owner named '{name}'.")
    owner = User(username=name, is_staff=True, is_superuser=admin)
    password = _give_password(owner)
    owner.full_clean()
    owner.save()
    with change(owner.pk, actor_of(owner)) as current:
        current.record("owner.created", {"admin": admin})
        return {"username": name, "password": password, "token": tokens.issue(current)}


def rotate_owner_token(change: Change) -> str:
    change.record("owner.token_rotated")
    return tokens.issue(change)


def edit_owner(change: Change, owner: User, **wanted: bool) -> None:
    """An admin sets `is_superuser` or `is_active`."""
    if changes := apply_fields(owner, wanted):
        if owner.pk == change.owner_id:
            raise Invalid("You cannot take your own access away. Another admin can.")
        owner.save(update_fields=changes)
        change.record("owner.edited", {"owner": owner.username, **changes})
        # Reactivating does it too, for an owner who was deactivated by other means.
        if "is_active" in changes:
            _revoke_access(owner, change.actor)


def revoke_owner_token(change: Change, owner: User) -> None:
    """An admin ends an owner's API token. The owner makes a new one in the console."""
    Token.objects.filter(owner=owner, agent=None).delete()
    change.record("owner.token_revoked", {"owner": owner.username})


def _revoke_access(owner: User, actor: str) -> None:
    """Ends every session and token for good, the agents' too."""
    with change(owner.pk, actor) as theirs:
        issued = Token.objects.filter(owner=owner)
        theirs.wake_keys.update(map(wakes.agent_key, issued.exclude(agent=None).values_list("agent_id", flat=True)))
        issued.delete()
        sessions = [one.pk for one in Session.objects.all() if one.get_decoded().get(SESSION_KEY) == str(owner.pk)]
        Session.objects.filter(pk__in=sessions).delete()
        theirs.record("owner.access_revoked")
        access_revoked.send(User, change=theirs)


def reset_password(change: Change, owner: User) -> str:
    password = _give_password(owner)
    owner.save(update_fields=["password"])
    change.record("owner.password_reset", {"owner": owner.username})
    return password


def _give_password(owner: User) -> str:
    password = secrets.token_urlsafe(15)
    owner.set_password(password)
    return password
