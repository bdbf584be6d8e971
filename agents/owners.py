"""Owners: the people, each with boards and agents that no other owner sees."""

import secrets

from django.contrib.auth.models import User
from django.db import transaction

from agents import tokens
from core.change import Change, change
from core.errors import Conflict, Invalid, NotFound


def actor_of(owner: User) -> str:
    return f"user:{owner.username}"


@transaction.atomic
def add_owner(name: str, admin: bool = False) -> dict[str, str]:
    if User.objects.filter(username__iexact=name).exists():
        raise Conflict("exists", f"There is already an owner named '{name}'.")
    password = secrets.token_urlsafe(15)
    owner = User(username=name, is_staff=True, is_superuser=admin)
    owner.set_password(password)
    owner.full_clean()
    owner.save()
    with change(owner.pk, actor_of(owner)) as current:
        current.record("owner.created", {"admin": admin})
        return {"username": name, "password": password, "token": tokens.issue(current)}


def rotate_owner_token(change: Change) -> str:
    change.record("owner.token_rotated")
    return tokens.issue(change)


def find_owner(name: str | None) -> User:
    """The owner of that name, or the only one."""
    owners = list((User.objects.filter(username=name) if name else User.objects.order_by("id"))[:6])
    if not owners:
        raise NotFound(f"owner named '{name}'" if name else "owner yet; make one with add_owner")
    if len(owners) > 1:
        raise Invalid(f"There are several owners, so name one with --owner: {', '.join(o.username for o in owners)}.")
    return owners[0]
