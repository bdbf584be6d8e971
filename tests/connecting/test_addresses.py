"""The address rule, as a plain function: nothing here is looked up or called."""

import pytest

from core.errors import Invalid
from dispatch_queue.webhooks.addresses import host_entry, parse_url, permitted

URL = parse_url("https://hooks.example/wake")


def verdict(address, *allowed, url=URL):
    try:
        return permitted(url, [address], [host_entry(host) for host in allowed]) == [address]
    except Invalid as refusal:
        return refusal.code


@pytest.mark.parametrize("address", ["93.184.216.34", "2606:2800:220:1::1", "64:ff9b::5db8:d822"])
def test_a_public_address_needs_no_permission(address):
    assert verdict(address) is True


@pytest.mark.parametrize(
    "address",
    "127.0.0.1 127.8.8.8 10.0.0.5 172.16.0.1 192.168.1.1 100.64.0.1 ::1 fd12::1 fec0::1 ::ffff:127.0.0.1 "  # noqa: SIM905
    "64:ff9b::a00:5 2002:a00:5::1".split(),
)
def test_a_loopback_or_private_address_needs_an_admin(address):
    assert verdict(address) == verdict(address, "other.example") == "host_not_allowed"
    assert verdict(address, "hooks.example") is verdict(address, address) is True


@pytest.mark.parametrize(
    "address",
    "169.254.169.254 169.254.0.1 fe80::1 ::ffff:169.254.169.254 64:ff9b::a9fe:a9fe 2002:a9fe:a9fe::1 ::a9fe:a9fe "  # noqa: SIM905
    "fd00:ec2::254 100.100.100.200 168.63.129.16 0.0.0.0 :: 224.0.0.1 ff02::1 255.255.255.255".split(),
)
def test_link_local_and_the_like_cannot_be_allowed(address):
    assert verdict(address, "hooks.example", address) == "address_forbidden"


def test_a_permission_with_a_port_opens_only_that_port():
    assert verdict("10.0.0.5", "hooks.example:443") is True
    assert verdict("10.0.0.5", "hooks.example:9000") == "host_not_allowed"


def test_of_several_addresses_only_the_permitted_are_used():
    assert permitted(URL, ["169.254.0.1", "10.0.0.5", "93.184.216.34"], []) == ["93.184.216.34"]


def test_the_refusal_gives_the_command_that_allows_the_host():
    with pytest.raises(Invalid, match=r"hooks.example \(10.0.0.5\) .* allow_webhook_host hooks.example:443"):
        permitted(URL, ["10.0.0.5"], [])


@pytest.mark.parametrize(
    "text",
    [
        "hooks.example/x",
        "ftp://h/x",
        "file:///x",
        "http://",
        "http://h:0",
        "http://h:99999",
        "http://h:x",
        "http://a b/",
        "http://h/\r\nX: y",
        "http://a..b/",
        "http://[::1",
        f"http://{'a' * 64}/",
        "http://h/\ud800",
    ],
)
def test_a_malformed_url_is_refused(text):
    with pytest.raises(Invalid, match="must look like"):
        parse_url(text)


@pytest.mark.parametrize(
    ("typed", "kept"),
    [
        (" Agents.Internal. ", "agents.internal"),
        ("agents:80", "agents:80"),
        ("::1", "[::1]"),
        ("[0::1]:9000", "[::1]:9000"),
        ("https://user:pw@agents/wake?k=1", "agents:443"),
    ],
)
def test_a_host_is_kept_in_one_spelling(typed, kept):
    assert host_entry(typed) == kept


@pytest.mark.parametrize("typed", ["", "*", "*.internal", "10.0.0.0/8", "a,b"])
def test_a_pattern_is_not_a_host(typed):
    with pytest.raises(Invalid, match="one host"):
        host_entry(typed)
