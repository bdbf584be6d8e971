"""Which addresses a webhook may reach. Nothing here touches the network or the database."""

import re
from collections.abc import Collection, Iterable
from contextlib import suppress
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network
from typing import TYPE_CHECKING

from core.errors import Invalid

if TYPE_CHECKING:
    from httpx2 import URL

Address = IPv4Address | IPv6Address

_NAT64 = ip_network("64:ff9b::/96")
# "This network", and the cloud metadata services that lie outside the link-local range.
_NEVER = [
    ip_network(n)
    for n in ("0.0.0.0/8", "100.100.100.200", "168.63.129.16", "192.0.0.0/24", "fd00:ec2::/32", "fd20:ce::254")
]
_HOST_NAME = re.compile(r"[a-z0-9_-]{1,63}(\.[a-z0-9_-]{1,63})*\.?")


def parse_url(text: str) -> "URL":
    import httpx2  # slow to import, and most processes never need it

    with suppress(httpx2.InvalidURL, UnicodeError):
        url = httpx2.URL(text)
        named = _HOST_NAME.fullmatch(url.raw_host.decode()) or ":" in url.host
        if url.scheme in ("http", "https") and named and 0 < port_of(url) < 65536 and " " not in text:
            return url
    raise Invalid("A webhook's URL must look like https://host/path.")


def port_of(url: "URL") -> int:
    return url.port if url.port is not None else 443 if url.scheme == "https" else 80


def host_entry(text: str) -> str:
    """`HOST` or `HOST:PORT` as the list of allowed hosts keeps it. A whole URL stands for its host and port."""
    text = text.strip()
    with suppress(ValueError):
        text = _spelled(str(ip_address(text)))
    try:
        url = parse_url(text if "://" in text else f"http://{text}")
    except Invalid:
        url = None
    if url is None or ("/" in text.rstrip("/") and "://" not in text):
        raise Invalid("Give one host name or address, with a port or without, such as 127.0.0.1:9000.")
    host = _spelled(url.raw_host.decode())
    return f"{host}:{port_of(url)}" if re.search(r":\d+/*$|://", text) else host


def permitted(url: "URL", found: Iterable[str], allowed: Collection[str]) -> list[str]:
    """Those of the addresses found for the URL's host that may be called. Raises if there are some, and none may."""
    host, port = _spelled(url.raw_host.decode()), port_of(url)
    usable, refusal = [], None
    for text in dict.fromkeys(found):
        address = _carried(ip_address(text))
        names = (host, _spelled(text))
        subject = host if host == names[1] else f"{host} ({text})"
        if _is_never_called(address):
            detail = f"{subject} is a link-local, metadata or reserved address, which a webhook may never call."
            refusal = refusal or Invalid(detail, "address_forbidden")
        elif _is_public(address) or any(name in allowed or f"{name}:{port}" in allowed for name in names):
            usable.append(text)
        else:
            detail = f"{subject} is a loopback or private address. An admin must allow it first"
            refusal = Invalid(f"{detail}: dispatcher allow_webhook_host {host}:{port}", "host_not_allowed")
    if refusal and not usable:
        raise refusal
    return usable


def _spelled(host: str) -> str:
    with suppress(ValueError):
        host = str(ip_address(host))
    return f"[{host}]" if ":" in host else host.removesuffix(".")


def _carried(address: Address) -> Address:
    """The IPv4 address at which an IPv6 one really ends, if it does."""
    if isinstance(address, IPv4Address):
        return address
    if address in _NAT64:
        return IPv4Address(address.packed[-4:])
    return address.ipv4_mapped or address.sixtofour or (address.teredo[1] if address.teredo else address)


def _is_never_called(address: Address) -> bool:
    reserved = address.is_reserved and not address.is_loopback
    return address.is_link_local or address.is_multicast or reserved or any(address in n for n in _NEVER)


def _is_public(address: Address) -> bool:
    return address.is_global and not (isinstance(address, IPv6Address) and address.is_site_local)
