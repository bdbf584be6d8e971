"""Audit entries as sentences."""

from collections.abc import Iterable
from typing import Any, NamedTuple

from audit.models import Entry
from boards.models import Card

# The words between actor and subject, an icon and a tone.
_PHRASES = {
    "card.created": ("added", "add", ""),
    "card.edited": ("edited", "edit", ""),
    "card.deleted": ("deleted", "delete", ""),
    "card.assigned": ("offered", "arrow_forward", "accent"),
    "card.claimed": ("started", "play_arrow", "running"),
    "card.completed": ("finished", "check", "good"),
    "card.approved": ("approved", "done_all", "good"),
    "card.rejected": ("rejected", "undo", "bad"),
    "card.failed": ("failed", "close", "bad"),
    "card.released": ("released", "undo", ""),
    "card.held": ("held", "pause", "bad"),
    "card.resumed": ("resumed", "play_arrow", ""),
    "card.rerun": ("restarted", "replay", ""),
    "card.drained": ("recalled and held", "pause", ""),
    "card.requeued": ("recalled", "replay", ""),
    "card.commented": ("commented on", "chat_bubble", ""),
    "card.offer_withdrawn": ("withdrew the offer of", "undo", ""),
    "card.offer_expired": ("ended the unclaimed offer of", "timer_off", "bad"),
    "card.claim_expired": ("ended the silent claim on", "timer_off", "bad"),
    "card.claim_cancelled": ("cancelled the claim on", "block", ""),
    "board.created": ("added the board", "add", ""),
    "board.edited": ("edited the board", "edit", ""),
    "board.deleted": ("deleted the board", "delete", ""),
    "board.imported": ("imported a plan into", "upload_file", "accent"),
    "agent.created": ("added the agent", "smart_toy", ""),
    "agent.edited": ("edited the agent", "edit", ""),
    "agent.deleted": ("deleted the agent", "delete", ""),
    "agent.paused": ("paused", "pause", ""),
    "agent.resumed": ("resumed", "play_arrow", ""),
    "agent.tripped": ("tripped the breaker of", "bolt", "bad"),
    "agent.token_rotated": ("rotated the token of", "key", ""),
    "grant.given": ("gave a grant to", "key", ""),
    "grant.revoked": ("revoked a grant of", "key_off", ""),
    "config.changed": ("changed the settings", "tune", ""),
    "owner.created": ("became an owner", "person", ""),
    "scores.set": ("set scores", "leaderboard", ""),
    "link.created": ("linked", "link", ""),
    "link.deleted": ("unlinked", "link_off", ""),
    "question.asked": ("asked", "forum", "accent"),
    "question.answered": ("answered", "reply", "good"),
    "question.closed": ("closed a question from", "close", ""),
    "question.expired": ("expired a question from", "timer_off", "bad"),
    "project.token_minted": ("made a bus address for", "key", ""),
    "project.token_rotated": ("rotated the bus address of", "key", ""),
}


class Happening(NamedTuple):
    entry: Entry
    verb: str
    icon: str
    tone: str
    subject: str
    #: Whether the subject is a card that still exists.
    is_card: bool
    #: What follows the subject.
    tail: str


def tell(owner_id: int, entries: Iterable[Entry]) -> list[Happening]:
    entries = list(entries)
    cards = Card.objects.filter(owner_id=owner_id, id__in={entry.card for entry in entries}).only("key", "title")
    titles = {card.id: str(card) for card in cards}
    return [_happening(entry, titles.get(entry.card)) for entry in entries]


def _happening(entry: Entry, title: str | None) -> Happening:
    said: dict[str, Any] = entry.changes
    noun, _, deed = entry.action.partition(".")
    verb, icon, tone = _PHRASES.get(entry.action) or (f"{deed} {noun}".replace("_", " "), "circle", "")
    tail = ""
    if entry.card:
        subject = title or (said["title"] if isinstance(said.get("title"), str) else entry.card)
        tail = f"to {said.get('assignee')}" if entry.action == "card.assigned" else ""
    elif noun == "config":
        subject = ""
        if "enabled" in said:
            verb, icon, tone = (
                f"switched dispatch {'on' if said['enabled'][1] else 'off'}",
                "power_settings_new",
                "accent",
            )
    else:
        named = (said.get(part) for part in ("agent", "to", "from", "host"))
        subject = " and ".join(said.get("boards", ())) or next(filter(None, named), entry.board)
        tail = f"on {entry.board}" if noun == "grant" else ""
    return Happening(entry, verb, icon, tone, subject, title is not None, tail)
