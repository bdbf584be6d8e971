"""A person acting in a workspace that is not their own."""

from collections.abc import Iterator
from contextlib import contextmanager
from urllib.parse import unquote

from django.contrib.auth.models import User
from django.db.models import QuerySet

from agents.members.models import Member, Role
from agents.tokens import Caller
from core.errors import Forbidden, NotFound
from core.jobs.models import Job

HEADER = "Dispatcher-Workspace"


def memberships(person_id: int) -> QuerySet[Member]:
    """A deactivated owner's workspace is closed to its members too."""
    open_ones = Member.objects.filter(user=person_id, user__is_active=True, owner__is_active=True)
    return open_ones.select_related("owner").order_by("owner__username")


def enter(caller: Caller, header: str) -> Caller:
    """The caller in the workspace that the header names. One that is not theirs to see does not exist."""
    name = unquote(header.strip())
    if not name or not caller.owner_id:
        return caller
    if "\0" not in name:
        if not caller.agent_id and (
            member := memberships(caller.owner_id).filter(owner__username__iexact=name).first()
        ):
            return as_member(caller, member)
        if User.objects.filter(pk=caller.owner_id, username__iexact=name).exists():
            return caller
    raise NotFound(f"workspace '{name[:150]}' that you are a member of")


def as_member(person: Caller, member: Member) -> Caller:
    """There the role alone counts, also for an admin."""
    return Caller(
        member.owner_id,
        person.name,
        token_id=person.token_id,
        is_operator=person.is_operator,
        member_id=member.user_id,
        role=member.role,
    )


def confirm(caller: Caller) -> None:
    """For a call that has waited, for a lock or for news: its member may have been removed meanwhile."""
    if caller.member_id and not memberships(caller.member_id).filter(owner=caller.owner_id, role=caller.role).exists():
        raise Forbidden("Your role in this workspace has just been changed or ended.")


@contextmanager
def acting_for(job: Job) -> Iterator[Caller]:
    """Gives who asked for the job. They may lose the right to it while it is queued, or while it runs."""
    yield caller_of(job)
    # The job's transaction now holds the owner's lock, so nobody is removed between this and its commit.
    caller_of(job)


def caller_of(job: Job) -> Caller:
    name = job.actor.removeprefix("user:")
    if person := User.objects.filter(username=name, is_active=True).first():
        caller = Caller(person.pk, name)
        if person.pk == job.owner_id:
            return caller
        if member := memberships(person.pk).filter(owner=job.owner_id, role=Role.MANAGER).first():
            return as_member(caller, member)
    raise Forbidden(f"The access of {name} was changed or ended before the job could finish. Nothing was changed.")
