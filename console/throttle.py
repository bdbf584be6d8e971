"""Limits on guessing passwords."""

import unicodedata
from collections.abc import Collection
from datetime import datetime, timedelta
from typing import Any

from django.contrib.auth.models import User
from django.db import transaction
from django.db.models import Q
from django.utils import timezone
from django.utils.crypto import salted_hmac

from console.models import LoginAttempt
from core import limits, sql

WINDOW = timedelta(seconds=limits.LOGIN_WINDOW_SECONDS)


def _digest(name: str) -> str:
    folded = unicodedata.normalize("NFKC", name.strip()[:200]).casefold()
    return salted_hmac("console.login", folded, algorithm="sha256").hexdigest()


@transaction.atomic
def admit(name: str, address: str) -> int:
    """Counts an attempt before its password is checked, or returns the seconds until one will be taken.

    The tightest limit is on the pair, so that a stranger at one address cannot lock an owner out.
    """
    # Without the lock, simultaneous attempts would all see room for one more.
    sql.row("SELECT pg_advisory_xact_lock(hashtext('console.login')) AS locked")
    now, digest = timezone.now(), _digest(name)
    recent = LoginAttempt.objects.filter(at__gt=now - WINDOW).order_by("-at").values_list("at", flat=True)
    by_name, by_address = Q(name_digest=digest), Q(address=address)
    rules = (
        (by_name & by_address, limits.LOGIN_FAILURES),
        (by_address, limits.LOGIN_FAILURES_PER_ADDRESS),
        (by_name, limits.LOGIN_FAILURES_PER_NAME),
    )
    if full_since := [at for which, most in rules for at in recent.filter(which)[most - 1 : most]]:
        return int((max(full_since) + WINDOW - now).total_seconds()) + 1
    LoginAttempt.objects.create(name_digest=digest, address=address, at=now)
    return 0


def forgive(name: str, address: str) -> None:
    LoginAttempt.objects.filter(name_digest=_digest(name), address=address).delete()


def lift_after_new_password(instance: User, update_fields: Collection[str] | None, **_: Any) -> None:
    """Failed guesses at the old password must not keep the owner from using the new one."""
    if update_fields is None or "password" in update_fields:
        LoginAttempt.objects.filter(name_digest=_digest(instance.username)).delete()


def trim(now: datetime, **_: Any) -> None:
    LoginAttempt.objects.filter(at__lt=now - WINDOW).delete()
