"""What is due to be sent, and how each try went.

The outbox is a view of the unseen offers and unsent notices, so nothing is lost with Redis or a worker, and a retry
ends by itself when its offer does.
"""

import random
from collections.abc import Iterator
from datetime import datetime, timedelta

from django.db import transaction
from django.utils import timezone

from core import sql
from dispatch_queue.attention import Item
from dispatch_queue.models import Notice
from dispatch_queue.webhooks.messages import Message
from dispatch_queue.webhooks.models import Delivery

#: For the whole of one try, from looking up the name to the answer's headers.
TIMEOUT_SECONDS = 15
#: The pauses between tries. A wake is of use for minutes, and a notice for hours.
WAKE_RETRIES = (1, 2, 4, 8, 16, 32, 64)
NOTICE_RETRIES = (1, 5, 30, 120, 600, 3600, 6 * 3600)
#: Calls open to one receiver at once.
MOST_IN_FLIGHT = 16
KEEP = timedelta(days=7)
#: The error after which a receiver is called no more.
GONE = "It answered 410 (gone), and gets no more calls until its URL or secret changes."
#: Each pause is up to this much longer, so that calls which failed together do not all come back together.
JITTER = 0.25
_LONGEST_RETRY_AFTER = 3600
_FAILING_AFTER_ATTEMPTS = 3
_NOTICE_PREFIX = "ntc-"

_RECEIVERS = """
SELECT *, left(encode(sha256(convert_to(concat_ws(':', owner_id, agent_id, url, secret), 'UTF8')), 'hex'), 32)
          AS receiver
FROM (SELECT owner_id, id AS agent_id, name, webhook_url AS url, webhook_secret AS secret FROM agents_agent
      WHERE webhook_url <> ''
      UNION ALL SELECT owner_id, NULL, NULL, notify_url, notify_secret FROM dispatch_queue_config
      WHERE notify_url <> '') hooks
"""
# A card that comes straight back to the agent that released it would otherwise wake it in a loop.
_JUST_RELEASED = """
SELECT true FROM boards_run
WHERE id = (SELECT last_run FROM boards_card WHERE id = r.card_id AND releases > 0) AND agent_id = r.agent_id
  AND outcome = 'released' AND ended_at > %(now)s - interval '1 second' * (
      SELECT retry_seconds FROM dispatch_queue_config WHERE owner_id = r.owner_id)
"""
_DUE = f"""
SELECT m.*, h.receiver, h.owner_id, h.agent_id, h.url, h.secret FROM ({_RECEIVERS}) h, LATERAL (
    SELECT * FROM (
        SELECT id, started_at AS at, jsonb_build_object(
            'agent', agent_name, 'board', (SELECT slug FROM boards_board WHERE id = board_id), 'card', card_id) AS data
        FROM boards_run r WHERE agent_id = h.agent_id AND ended_at IS NULL AND NOT seen AND ({_JUST_RELEASED}) IS NULL
        UNION ALL SELECT '{_NOTICE_PREFIX}' || id, created_at, item FROM dispatch_queue_notice
        WHERE h.agent_id IS NULL AND owner_id = h.owner_id AND sent_at IS NULL) unsent
    WHERE coalesce((SELECT (due_at <= %(now)s) IS TRUE FROM webhooks_delivery
                    WHERE message = unsent.id AND receiver = h.receiver), true)
    AND NOT EXISTS (SELECT FROM webhooks_delivery
                    WHERE owner_id = h.owner_id AND receiver = h.receiver AND error <> '' AND error = '{GONE}')
    AND (SELECT is_active FROM auth_user WHERE id = h.owner_id)
    ORDER BY at, id
    LIMIT greatest(0, {MOST_IN_FLIGHT} - (SELECT count(*) FROM webhooks_delivery
                                          WHERE receiver = h.receiver AND sending AND due_at > %(now)s))) m
"""
_OWNERS_DUE = f"SELECT DISTINCT owner_id FROM ({_DUE}) due"
_HAVE_WEBHOOKS = "SELECT DISTINCT owner_id FROM agents_agent WHERE id = ANY(%(ids)s::bigint[]) AND webhook_url <> ''"
# Of workers that race for a message, the conflict clause lets one through. The order keeps them from deadlocking.
_TAKE = f"""
WITH due AS ({_DUE} WHERE h.owner_id = %(owner)s::int), taken AS (
    INSERT INTO webhooks_delivery AS d (message, receiver, owner_id, attempts, tried_at, sending, due_at, error)
    SELECT id, receiver, owner_id, 1, %(now)s, true, %(lost_at)s, '' FROM due ORDER BY id
    ON CONFLICT (message, receiver) DO UPDATE
    SET attempts = d.attempts + 1, tried_at = %(now)s, sending = true, due_at = %(lost_at)s WHERE d.due_at <= %(now)s
    RETURNING message, attempts)
SELECT due.id, receiver, owner_id, agent_id, at, data::json, attempts, url, secret
FROM due JOIN taken ON taken.message = due.id ORDER BY at, due.id
"""
_FAILING = f"""
SELECT h.agent_id, h.name, d.error FROM ({_RECEIVERS}) h, LATERAL (
    SELECT error FROM webhooks_delivery WHERE owner_id = h.owner_id AND receiver = h.receiver AND error <> ''
    AND (attempts >= {_FAILING_AFTER_ATTEMPTS} OR error = '{GONE}') ORDER BY tried_at DESC LIMIT 1) d
WHERE h.owner_id = %(owner)s::int ORDER BY h.name
"""


def owners_due(now: datetime) -> list[int]:
    return [row.owner_id for row in sql.rows(_OWNERS_DUE, now=now)]


def owners_with_webhooks(agent_ids: list[int]) -> list[int]:
    return [row.owner_id for row in sql.rows(_HAVE_WEBHOOKS, ids=agent_ids)]


def take(owner_id: int, now: datetime) -> list[Message]:
    """The owner's messages that are due. No other worker gets them while they are being sent."""
    lost_at = now + timedelta(seconds=2 * TIMEOUT_SECONDS)
    return [Message(**row) for row in sql.dicts(_TAKE, owner=owner_id, now=now, lost_at=lost_at)]


@transaction.atomic
def note_delivered(message: Message) -> None:
    deliveries = Delivery.objects.filter(owner_id=message.owner_id, receiver=message.receiver)
    deliveries.filter(message=message.id).update(sending=False, due_at=None)
    deliveries.exclude(error="").update(error="")
    if message.agent_id is None:
        Notice.objects.filter(id=message.id.removeprefix(_NOTICE_PREFIX)).update(sent_at=timezone.now())


def note_failed(message: Message, error: str, retry_after: int = 0) -> None:
    pauses, due_at = WAKE_RETRIES if message.agent_id else NOTICE_RETRIES, None
    if message.attempts <= len(pauses) and error != GONE:
        pause = max(
            pauses[message.attempts - 1] * random.uniform(1, 1 + JITTER), min(retry_after, _LONGEST_RETRY_AFTER)
        )
        due_at = timezone.now() + timedelta(seconds=pause)
    this_try = Delivery.objects.filter(message=message.id, receiver=message.receiver, attempts=message.attempts)
    this_try.update(sending=False, due_at=due_at, error=error)


def failing(owner_id: int, *_: object) -> Iterator[Item]:
    for hook in sql.rows(_FAILING, owner=owner_id):
        detail = f"{f'The webhook of {hook.name}' if hook.name else 'The notification webhook'} fails. {hook.error}"
        yield Item("webhook_failing", f"webhook_failing:{hook.agent_id or 'notices'}", detail, agent=hook.name)


def trim(now: datetime) -> None:
    Delivery.objects.filter(tried_at__lt=now - KEEP).exclude(error=GONE).delete()
