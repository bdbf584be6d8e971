"""Every signal's receivers: where a lower app calls a higher one, and where Celery calls us.

Within a layer, and downwards, code calls directly.
"""

from collections.abc import Sequence
from pathlib import Path

from celery import signals as celery
from django.contrib.auth.models import User
from django.db.models.signals import post_save

from agents import owners, tokens
from api import idempotency
from boards.lifecycle import agents, answers, boards, parking
from bus import unattended, upkeep
from bus.lifecycle import cards as bus_cards
from bus.lifecycle import questions
from console import throttle
from core import change
from dispatch_queue import attention, deadlines, health, retention, tasks
from dispatch_queue.scheduler import passes
from dispatch_queue.webhooks import hosts, outbox


def connect() -> None:
    # From a change to the pass, and from there to the agent.
    change.freeing_work.connect(passes.join_if_anyone_waits)
    change.committed.connect(tasks.follow_up)
    tokens.agent_returned.connect(tasks.queue_pass)

    agents.saving_webhook_url.connect(hosts.check_url)
    boards.board_deleting.connect(upkeep.take_off_the_bus)
    owners.access_revoked.connect(agents.end_all_runs)
    owners.access_revoked.connect(upkeep.revoke_addresses)
    post_save.connect(throttle.lift_after_new_password, sender=User)

    parking.counting.connect(bus_cards.count_awaited)
    parking.ending.connect(bus_cards.park)
    answers.answered.connect(questions.answer_from_card)

    deadlines.sources[:] = [upkeep.owners_due, unattended.owners_due]
    deadlines.acting.connect(upkeep.expire_questions)
    deadlines.acting.connect(unattended.make_cards)
    attention.sources[:] = [outbox.failing, upkeep.links_at_limit, unattended.unanswered]
    retention.trimming.connect(idempotency.trim)
    retention.trimming.connect(upkeep.trim_questions)
    retention.trimming.connect(throttle.trim)

    celery.before_task_publish.connect(lambda **_: health.note_alive("beat"), sender=health.TICK, weak=False)
    celery.task_failure.connect(health.note_failed_task)
    # With a receiver here, Celery leaves our logging as it is.
    celery.setup_logging.connect(lambda **_: None, weak=False)


def connect_heartbeat(kinds: Sequence[str], pulse: Path | None) -> None:
    """For a worker's process. The file is touched whenever a heartbeat gets through to Redis."""
    celery.heartbeat_sent.connect(lambda **_: health.note_alive(*kinds), weak=False)
    if pulse:
        celery.heartbeat_sent.connect(lambda **_: pulse.touch(), weak=False)


def connect_pool_upkeep() -> None:
    """Celery often misses that a job's process has ended, and the next job then waits five seconds for a new one."""
    celery.worker_ready.connect(
        lambda sender, **_: sender.timer.call_repeatedly(0.2, sender.pool.maintain_pool), weak=False
    )


def connect_beat_pulse(pulse: Path) -> None:
    celery.after_task_publish.connect(lambda **_: pulse.touch(), weak=False)
