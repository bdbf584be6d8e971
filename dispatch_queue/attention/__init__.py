"""What needs a person.

The rule: every card that was asked for can either move by itself, or has an item here that leads to its cause. A card
was asked for if it is in review, or if it waits, is claimable and was not held by a person. So a parked card is listed
only when such a card waits behind it. A property test checks this on random states.
"""

from collections.abc import Callable, Collection, Iterable
from itertools import chain
from typing import Any

from django.utils import timezone

from boards.models import Grant
from boards.models.card import LANE_BASE
from dispatch_queue.attention import agents, cards, queues
from dispatch_queue.attention.items import MOST, Item
from dispatch_queue.models import Config, Notice
from dispatch_queue.scheduler import snapshot

__all__ = ["MOST", "Item", "keep_notices", "needs_a_person", "sources"]

#: Apps above this one add their own, as functions of an owner's id and the ids of the boards that are asked about.
sources: list[Callable[[int, list[int]], Iterable[Item]]] = []


def needs_a_person(config: Config, board_ids: Collection[int] | None = None) -> list[dict[str, Any]]:
    """With `board_ids`, it looks only at those boards and their agents."""
    now = timezone.now()
    if board_ids is None:
        boards, everyone = snapshot.boards(config), snapshot.agents(config, now)
    else:
        boards = snapshot.some_boards(config, board_ids)
        pinned = {lane // LANE_BASE for board in boards for _, lane in board.lanes}
        granted = Grant.objects.filter(board__in=board_ids).values_list("agent", flat=True)
        everyone = snapshot.some_agents(config, pinned.union(granted), now)
    items = chain(
        cards.items(config.owner_id, boards, now, queues.without_reviewer(config, boards, everyone, now)),
        queues.items(config, boards, everyone, now),
        agents.items(everyone, now),
        *(source(config.owner_id, [board.id for board in boards]) for source in sources),
    )
    return [item._asdict() for item in items]


def keep_notices(owner_id: int) -> bool:
    """Makes a notice for each new item, and forgets those that are over, so that a relapse is news again.

    Returns whether any notice has yet to be sent.
    """
    config = Config.of(owner_id)
    if not config.notify_url:
        return False
    items = {item["key"]: item for item in needs_a_person(config)}
    notices = Notice.objects.filter(owner_id=owner_id)
    sent = dict(notices.values_list("key", "sent_at"))
    if over := sent.keys() - items.keys():
        notices.filter(key__in=over).delete()
    new = [Notice(owner_id=owner_id, key=key, item=item) for key, item in items.items() if key not in sent]
    Notice.objects.bulk_create(new, ignore_conflicts=True)
    return any(sent.get(key) is None for key in items)
