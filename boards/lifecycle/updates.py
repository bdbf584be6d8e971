"""What people say and change while a card is being worked on. Heartbeats pass it on to the agent."""

from typing import Any

from boards.models import Card, Update
from core import sql
from core.change import Change

# An expired claim gets them too, as its holder may still take it back or hand in a late result.
# While an agent reviews the card, they go to that one.
_ADD = """
INSERT INTO boards_update (run_id, n, kind, author, text)
SELECT id, (SELECT coalesce(max(n), 0) + 1 FROM boards_update WHERE run_id = r.id), %(kind)s, %(author)s, %(text)s
FROM boards_run r WHERE outcome IN ('', 'expired') AND id = coalesce(
    (SELECT id FROM boards_run WHERE card_id = %(reviewed)s AND kind = 'review' AND claimed_at IS NOT NULL
     ORDER BY started_at DESC LIMIT 1), %(run)s)
"""


def add(change: Change, card: Card, kind: str, text: str) -> None:
    if card.last_run and not change.actor.startswith("agent:"):
        reviewed = card.id if card.awaits_reviewer else ""
        sql.execute(_ADD, run=card.last_run, reviewed=reviewed, kind=kind, author=change.actor, text=text)


def add_edit(change: Change, card: Card, changes: dict[str, list[Any]]) -> None:
    if edited := [f"The card's {name} is now:\n{changes[name][1]}" for name in ("title", "body") if name in changes]:
        add(change, card, "edit", "\n\n".join(edited))


def after(run_id: str, seen: int, last: int) -> list[Any]:
    found = Update.objects.filter(run=run_id, n__gt=seen, n__lte=last).order_by("n")
    return list(found.values("n", "kind", "author", "text")) if last > seen else []
