"""The limit on one token's requests, kept per web process so that it costs no round trip."""

import time
from collections.abc import Hashable

from core import limits
from core.errors import TooMany

# By caller: the time at which its requests so far are paid off.
_paid_until: dict[Hashable, float] = {}


def admit(caller: Hashable) -> None:
    now = time.monotonic()
    debt = max(_paid_until.get(caller, now) - now, 0)
    if debt * limits.REQUESTS_PER_SECOND >= limits.REQUEST_BURST:
        raise TooMany("rate_limited", f"A token may make {limits.REQUESTS_PER_SECOND} requests a second.")
    _paid_until[caller] = now + debt + 1 / limits.REQUESTS_PER_SECOND
