"""Bearer tokens, and who is behind one."""

import hashlib
import secrets
import time
from dataclasses import dataclass
from datetime import timedelta
from functools import lru_cache
from typing import Any

from django.db.models import Q
from django.dispatch import Signal
from django.utils import timezone

from agents import operators
from agents.models import Token
from core import rates, sql, threads, wakes
from core.batcher import Batcher
from core.change import Change
from core.errors import Unauthorized

#: Sent with `owner_id` when a silent agent is heard from again.
agent_returned = Signal()

_OPERATOR = f"Bearer {operators.PREFIX}"

# `last_seen` is for people to read, so it is not worth a write on every call.
_SEEN_PRECISION = timedelta(seconds=20)

# Digests come in as one text, and leave the planner no reason to plan anew or to scan.
_LOOK_UP = """
SELECT t.digest, t.id, t.owner_id, u.username, u.is_superuser, t.agent_id, a.name, a.last_seen, a.missed_offers
FROM unnest(string_to_array((SELECT %(digests)s), ' ')) wanted
CROSS JOIN LATERAL (SELECT * FROM agents_token WHERE digest = wanted LIMIT 1) t
CROSS JOIN LATERAL (SELECT * FROM auth_user WHERE id = t.owner_id AND is_active LIMIT 1) u
LEFT JOIN LATERAL (SELECT * FROM agents_agent WHERE id = t.agent_id LIMIT 1) a ON true
"""
# Skipping a locked row keeps reads from queueing behind a change; the agent's next call catches up.
_SEEN = """
UPDATE agents_agent SET last_seen = %(now)s
WHERE id = ANY(ARRAY(SELECT id FROM agents_agent WHERE id = ANY(%(agents)s::bigint[]) FOR NO KEY UPDATE SKIP LOCKED))
"""
_RETURNED = """
UPDATE agents_agent SET missed_offers = 0, silent = false, silent_until = NULL
WHERE id = (SELECT id FROM agents_agent WHERE id = %(agent)s::bigint FOR NO KEY UPDATE SKIP LOCKED)
"""


@dataclass(frozen=True, slots=True)
class Caller:
    """An owner, one of the owner's agents, or a member of the owner's workspace."""

    #: Whose workspace it acts in.
    owner_id: int
    name: str
    agent_id: int = 0
    is_admin: bool = False
    token_id: int = 0
    #: A command on the server's machine. With no owner yet, its `owner_id` is 0.
    is_operator: bool = False
    #: A member's own account, and their role here.
    member_id: int = 0
    role: str = ""

    @property
    def person_id(self) -> int:
        return self.member_id or self.owner_id

    @property
    def actor(self) -> str:
        return f"agent:{self.name}" if self.agent_id else f"user:{self.name}"


def digest(token: str) -> str:
    return hashlib.sha256(token.encode()).hexdigest()


def issue(change: Change, agent_id: int | None = None) -> str:
    """A new token for the agent, or for the owner. The one before it stops working, open waits included."""
    token = ("dsa_" if agent_id else "dso_") + secrets.token_urlsafe(32)
    Token.objects.filter(Q(agent=agent_id), owner_id=change.owner_id).delete()
    Token.objects.create(digest=digest(token), owner_id=change.owner_id, agent_id=agent_id)
    if agent_id:
        change.wake_keys.add(wakes.agent_key(agent_id))
    return token


def identify(authorization: str) -> Caller:
    """The caller behind an Authorization header. An agent thereby counts as heard from."""
    if authorization.startswith(_OPERATOR):
        return _operator(authorization)
    [found] = _look_up([_digest_in(authorization)])
    caller = _admit(found)
    if found.missed_offers:
        welcome_back(caller)
    return caller


async def identify_soon(authorization: str, *, checked_again: bool = False) -> Caller:
    """The same from the event loop, where calls that arrive together share one query.

    If the token is `checked_again` before anything is read or changed for it, a look-up of the last second will do.
    """
    if authorization.startswith(_OPERATOR):
        return await threads.api.run(_operator, authorization)
    wanted, recent = _digest_in(authorization), _found_in(int(time.monotonic()))
    if checked_again and wanted in recent:
        return _admit(recent[wanted])
    found = await _look_ups.join(wanted)
    caller, recent[wanted] = _admit(found), found
    if found.missed_offers:
        await threads.api.run(welcome_back, caller)
    return caller


@lru_cache(1)
def _found_in(second: int) -> dict[str, Any]:
    """The look-ups of that second, by digest."""
    return {}


def _operator(authorization: str) -> Caller:
    owner = operators.owner_behind(authorization.removeprefix("Bearer "))
    return Caller(owner.pk if owner else 0, owner.username if owner else "", is_admin=True, is_operator=True)


def _digest_in(authorization: str) -> str:
    scheme, _, token = authorization.strip().partition(" ")
    if scheme.lower() != "bearer" or not token:
        raise Unauthorized("Send a token, as 'Authorization: Bearer TOKEN'.")
    return digest(token.strip())


def _look_up(digests: list[str]) -> list[Any]:
    found = {row.digest: row for row in sql.rows(_LOOK_UP, digests=" ".join(digests))}
    now = timezone.now()
    agents = [row for row in found.values() if row.agent_id]
    if unseen := [a.agent_id for a in agents if a.last_seen is None or now - a.last_seen > _SEEN_PRECISION]:
        sql.execute(_SEEN, agents=unseen, now=now)
    return [found.get(one) for one in digests]


_look_ups: Batcher[str, Any] = Batcher(lambda _, digests: threads.api.run(_look_up, digests))


def _admit(found: Any) -> Caller:
    if found is None:
        raise Unauthorized
    rates.admit(found.id)
    if found.agent_id is None:
        return Caller(found.owner_id, found.username, is_admin=found.is_superuser, token_id=found.id)
    return Caller(found.owner_id, found.name, found.agent_id, token_id=found.id)


def welcome_back(agent: Caller) -> None:
    """For an agent that has missed offers, and is now heard from."""
    sql.execute(_RETURNED, agent=agent.agent_id)
    agent_returned.send(Caller, owner_id=agent.owner_id)
