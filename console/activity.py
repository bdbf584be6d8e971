"""Audit entries as sentences."""

from collections.abc import Iterable
from datetime import timedelta
from os.path import commonprefix
from typing import Any, NamedTuple

from django.db.models import Q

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
    "card.asked": ("asked a question on", "help", "review"),
    "card.answered": ("answered the question on", "reply", "good"),
    "card.split": ("split", "call_split", "accent"),
    "card.reviewed": ("reviewed", "rate_review", "review"),
    "card.review_passed_on": ("left to a person the review of", "person", "review"),
    "card.passed_on": ("left to a person the question of", "person", "review"),
    "card.attempt_refunded": ("gave an attempt back to", "undo", "good"),
    "board.branch_reported": ("checked the branch of", "commit", ""),
    "owner.access_revoked": ("ended all sessions and tokens", "key_off", "bad"),
    "cards.created": ("imported", "upload_file", "accent"),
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
    "agent.webhook_secret_rotated": ("rotated the webhook secret of", "key", ""),
    "config.deleted": ("reset the settings", "tune", ""),
    "webhook_host.allowed": ("let webhooks call", "webhook", ""),
    "webhook_host.disallowed": ("stopped webhooks from calling", "webhook", ""),
    "grant.given": ("gave a grant to", "key", ""),
    "grant.revoked": ("revoked a grant of", "key_off", ""),
    "config.changed": ("changed the settings", "tune", ""),
    "owner.created": ("became an owner", "person", ""),
    "owner.added": ("added the owner", "person_add", ""),
    "owner.edited": ("edited the owner", "edit", ""),
    "owner.password_reset": ("reset the password of", "key", ""),
    "owner.token_rotated": ("rotated their API token", "key", ""),
    "owner.token_revoked": ("revoked the API token of", "key_off", ""),
    "member.added": ("added the member", "person_add", ""),
    "member.edited": ("changed the role of", "badge", ""),
    "member.removed": ("removed the member", "person_remove", ""),
    "member.left": ("left the workspace", "logout", ""),
    "scores.deleted": ("deleted a score of", "delete", ""),
    "repo.linked": ("linked the repo", "link", ""),
    "repo.unlinked": ("unlinked the repo", "link_off", ""),
    "link.edited": ("edited the link of", "edit", ""),
    "link.limit_reached": ("reached the daily limit of", "sync_problem", "bad"),
    "schedule.created": ("added the schedule", "event_repeat", ""),
    "schedule.edited": ("edited the schedule", "edit", ""),
    "schedule.deleted": ("deleted the schedule", "delete", ""),
    "schedule.ran": ("made, on schedule,", "event_repeat", "accent"),
    "schedule.skipped": ("skipped a scheduled time, because of", "event_busy", ""),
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


class Event(NamedTuple):
    entry: Entry
    verb: str
    icon: str
    tone: str
    subject: str
    #: Whether the subject is a card that still exists.
    is_card: bool
    #: What follows the subject.
    tail: str


def describe(owner_id: int, entries: Iterable[Entry]) -> list[Event]:
    entries = list(entries)
    ids = {entry.card for entry in entries}
    living = {card.id: str(card) for card in Card.objects.filter(owner_id=owner_id, id__in=ids).only("key", "title")}
    names = deleted_cards(owner_id, ids) | living
    return [_event(entry, names.get(entry.card), entry.card in living) for entry in entries]


def deleted_cards(owner_id: int, ids: Iterable[str]) -> dict[str, str]:
    """What these cards were called when they were deleted."""
    deletions = Entry.objects.filter(owner_id=owner_id, card__in=ids, action="card.deleted")
    return {entry.card: _name_in(entry.changes) for entry in deletions}


def about(cards: Iterable[Card]) -> Q:
    """Matches these cards' entries. A large import records its cards together, at the time that it makes them."""
    cards = list(cards)
    found, margin = Q(card__in=[card.id for card in cards]), timedelta(seconds=10)
    for card in cards:
        around = (card.created_at - margin, card.created_at + margin)
        found |= Q(action="cards.created", at__range=around, changes__cards__contains=[card.id])
    return found


def actions_worded(word: str) -> list[str]:
    """The actions whose sentence has this word."""
    phrases = {action: phrase[0] for action, phrase in _PHRASES.items()}
    phrases["config.changed"] += " switched dispatch on off"
    return [action for action, phrase in phrases.items() if word.lower() in phrase.split()]


def excerpt(value: Any, most: int = 2000) -> Any:
    """A change as it is shown. Of a long text's before and after, that is the part where they start to differ."""
    match value:
        case [str(old), str(new)] if max(len(old), len(new)) > most:
            start = max(0, len(commonprefix([old, new])) - 200)  # noqa: RUF071 (texts, not paths)
            return [("…" if start else "") + text[start : start + most] for text in (old, new)]
    return value


def _name_in(changes: dict[str, Any]) -> str:
    return " ".join(part for part in (changes.get("key"), changes.get("title")) if part and isinstance(part, str))


def _event(entry: Entry, card_name: str | None, is_card: bool) -> Event:
    changes: dict[str, Any] = entry.changes
    noun, _, deed = entry.action.partition(".")
    verb, icon, tone = _PHRASES.get(entry.action) or (f"{deed} {noun}".replace("_", " "), "circle", "")
    tail = ""
    if entry.card:
        subject = card_name or _name_in(changes) or entry.card
        tail = f"to {changes.get('assignee')}" if entry.action == "card.assigned" else ""
    elif noun == "cards":
        subject, tail = f"{len(changes.get('cards', ())):,} cards", f"into {entry.board}"
    elif noun == "member":
        subject = "" if deed == "left" else changes["member"]
        tail = f"to {changes['role'][1]}" if deed == "edited" else f"as a {changes['role']}" if deed == "added" else ""
    elif noun == "config":
        subject = ""
        if "enabled" in changes:
            verb = f"switched dispatch {'on' if changes['enabled'][1] else 'off'}"
            icon, tone = "power_settings_new", "accent"
    else:
        names = (changes.get(part) for part in ("agent", "owner", "to", "from", "host", "path", "title", "model"))
        named = next((name for name in names if name and isinstance(name, str)), "")
        subject = " and ".join(changes.get("boards", ())) or named or entry.board
        tail = f"on {entry.board}" if named and noun in ("grant", "repo", "schedule") else ""
    return Event(entry, verb, icon, tone, subject, is_card, tail)
