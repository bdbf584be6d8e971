"""The hosts that an admin has allowed, and the check of a URL as it is saved."""

import socket
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TYPE_CHECKING, Any

from core.change import Change
from core.errors import NotFound
from dispatch_queue.webhooks import addresses
from dispatch_queue.webhooks.models import AllowedHost

if TYPE_CHECKING:
    from httpx2 import URL

# Saving holds the owner's lock, so it waits only this long for a name server.
_LOOK_UP_SECONDS = 1
# A look-up cannot be cancelled, so there are enough threads for some to hang.
_resolvers = ThreadPoolExecutor(64, "resolver")


def allowed() -> list[str]:
    return list(AllowedHost.objects.values_list("host", flat=True))


def allow(change: Change, text: str) -> AllowedHost:
    """For admins only: the list serves every owner."""
    entry = AllowedHost(host=addresses.host_entry(text))
    entry.clean_fields()
    entry, created = AllowedHost.objects.get_or_create(host=entry.host)
    if created:
        change.record("webhook_host.allowed", {"host": entry.host})
    return entry


def disallow(change: Change, text: str) -> None:
    host = addresses.host_entry(text)
    if not AllowedHost.objects.filter(host=host).delete()[0]:
        raise NotFound(f"allowed host '{host}'")
    change.record("webhook_host.disallowed", {"host": host})


def look_up(url: "URL") -> Future[list[str]]:
    def resolve() -> list[str]:
        return [str(found[4][0]) for found in socket.getaddrinfo(url.raw_host, None, type=socket.SOCK_STREAM)]

    return _resolvers.submit(resolve)


def check_url(url: str, **_: Any) -> None:
    """Tells the person now what a delivery would run into. It is the check at each delivery that protects."""
    parsed = addresses.parse_url(url)
    try:
        found = look_up(parsed).result(_LOOK_UP_SECONDS)
    except OSError:
        return  # The receiver may not be deployed yet.
    addresses.permitted(parsed, found, allowed())
