"""Bearer tokens, and who is behind one."""

import hashlib
import secrets
from dataclasses import dataclass
from datetime import timedelta

from django.dispatch import Signal
from django.utils import timezone

from agents.models import Token
from core import rates, sql, wakes
from core.change import Change
from core.errors import Unauthorized

#: Sent with `owner_id` when a silent agent is heard from again.
agent_returned = Signal()

# `last_seen` is for people to read, so it is not worth a write on every call.
_SEEN_PRECISION = timedelta(seconds=20)

_IDENTIFY = """
SELECT t.id, t.owner_id, u.username, u.is_superuser, a.id AS agent_id, a.name, a.last_seen, a.missed_offers
FROM agents_token t JOIN auth_user u ON u.id = t.owner_id LEFT JOIN agents_agent a ON a.id = t.agent_id
WHERE t.digest = %(digest)s AND u.is_active
"""
# Skipping a locked row keeps reads from queueing behind a change; the agent's next call catches up.
_HEARD_FROM = """
UPDATE agents_agent SET last_seen = %(now)s, missed_offers = 0, silent = false, silent_until = NULL
WHERE id = (SELECT id FROM agents_agent WHERE id = %(agent)s::bigint FOR NO KEY UPDATE {})
"""


@dataclass(frozen=True, slots=True)
class Caller:
    """An owner, or one of the owner's agents."""

    owner_id: int
    name: str
    agent_id: int = 0
    is_admin: bool = False
    token_id: int = 0

    @property
    def actor(self) -> str:
        return f"agent:{self.name}" if self.agent_id else f"user:{self.name}"


def digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def issue(change: Change, agent_id: int | None = None) -> str:
    """A new token for the agent, or for the owner. The one before it stops working, open waits included."""
    token = ("dsa_" if agent_id else "dso_") + secrets.token_urlsafe(32)
    Token.objects.filter(owner_id=change.owner_id, agent_id=agent_id).delete()
    Token.objects.create(digest=digest(token), owner_id=change.owner_id, agent_id=agent_id)
    if agent_id:
        change.nudged.add(wakes.agent_key(agent_id))
    return token


def identify(authorization: str) -> Caller:
    """The caller behind an Authorization header. An agent thereby counts as heard from."""
    scheme, _, token = authorization.strip().partition(" ")
    if scheme.lower() != "bearer" or not token:
        raise Unauthorized("Send a token, as 'Authorization: Bearer TOKEN'.")
    found = sql.row(_IDENTIFY, digest=digest(token.strip()))
    if found is None:
        raise Unauthorized
    rates.admit(found.id)
    if found.agent_id is None:
        return Caller(found.owner_id, found.username, is_admin=found.is_superuser, token_id=found.id)
    now = timezone.now()
    if found.missed_offers:
        sql.execute(_HEARD_FROM.format(""), agent=found.agent_id, now=now)
        agent_returned.send(Caller, owner_id=found.owner_id)
    elif found.last_seen is None or now - found.last_seen > _SEEN_PRECISION:
        sql.execute(_HEARD_FROM.format("SKIP LOCKED"), agent=found.agent_id, now=now)
    return Caller(found.owner_id, found.name, found.agent_id, token_id=found.id)
