"""What a receiver is sent."""

import html
import re
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

import orjson
from django.utils import timezone

# Discord's Slack-style endpoint takes 2,000 characters, and escaping makes one into five at worst.
_TEXT_CHARACTERS = 390


@dataclass(frozen=True)
class Message:
    """A wake if it has an agent, and otherwise a notice. Every try has the same id and body."""

    id: str
    receiver: str
    owner_id: int
    agent_id: int | None
    at: datetime
    data: dict[str, Any]
    attempts: int
    url: str = field(repr=False)
    secret: str = field(repr=False)

    def body(self) -> bytes:
        event = {"type": "card.offered", "timestamp": self.at, "data": self.data}
        if self.agent_id is None:
            event |= {"type": "attention.needed", "text": chat_text(self.data["detail"]), "mrkdwn": False}
        return orjson.dumps(event, option=orjson.OPT_UTC_Z)

    def headers(self, body: bytes) -> dict[str, str]:
        from standardwebhooks import Webhook

        now = timezone.now()
        return {
            "Content-Type": "application/json",
            "User-Agent": "Dispatcher",
            "webhook-id": self.id,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": Webhook(self.secret).sign(self.id, now, body),
        }


def chat_text(detail: str) -> str:
    """One line in which a card's title can neither mention people nor disguise a link."""
    line = " ".join(detail.split())
    line = line if len(line) <= _TEXT_CHARACTERS else line[:_TEXT_CHARACTERS] + "…"
    # Slack's mentions and links need angle brackets; Mattermost and Discord act on a bare @name and on [text](url).
    return "Dispatcher needs you: " + re.sub(r"@|\](?=\()", "\\g<0>\u200b", html.escape(line, quote=False))
