"""REDIS_URL is in redis-py's form. Kombu takes an address in its URL, and options apart from it."""

from typing import Any
from urllib.parse import parse_qsl, quote, urlencode

from redis import ConnectionPool, RedisError
from redis.connection import parse_url

from dispatcher_project.errors import OperatorError

# A URL's options win over the caller's, and these would undo short time limits or change the type of an answer.
_OURS_TO_SET = (
    *("socket_timeout", "socket_connect_timeout", "timeout", "retry_on_timeout", "retry_on_error", "max_connections"),
    *("decode_responses", "encoding", "encoding_errors", "legacy_responses"),
)
_KOMBU_OPTIONS = ("socket_keepalive", "health_check_interval", "client_name")
_KOMBU_TLS = ("cert_reqs", "ca_certs", "ca_path", "ca_data", "certfile", "keyfile", "password", "check_hostname")


def client_url(redis_url: str) -> str:
    """The URL for redis-py."""
    base, _, query = redis_url.partition("?")
    options = [(name, value) for name, value in parse_qsl(query) if name not in _OURS_TO_SET]
    url = f"{base}?{urlencode(options)}".removesuffix("?")
    _parsed(url)
    try:
        ConnectionPool.from_url(url).make_connection()  # This checks the options, and opens nothing.
    except (TypeError, ValueError, RedisError) as error:
        raise OperatorError(f"REDIS_URL has an option that cannot be used: {error}.") from None
    return url


def broker_url(redis_url: str) -> str:
    given = _parsed(redis_url)
    login = ":".join(quote(given.get(name, ""), safe="") for name in ("username", "password"))
    login = "" if login == ":" else f"{login}@"
    if "path" in given:
        return f"redis+socket://{login}{given['path']}?virtual_host={given.get('db', 0)}"
    host = given.get("host", "localhost")
    address = f"{login}{f'[{host}]' if ':' in host else host}:{given.get('port', 6379)}/{given.get('db', 0)}"
    if not redis_url.startswith("rediss://"):
        return f"redis://{address}"
    # Left to itself, Kombu accepts any certificate.
    tls = {"ssl_cert_reqs": "required"} | {key: given[key] for name in _KOMBU_TLS if (key := f"ssl_{name}") in given}
    return f"rediss://{address}?{urlencode(tls)}"


def broker_options(redis_url: str) -> dict[str, Any]:
    return {name: value for name, value in _parsed(redis_url).items() if name in _KOMBU_OPTIONS}


def _parsed(redis_url: str) -> dict[str, Any]:
    try:
        return parse_url(redis_url)
    except ValueError as error:
        # Of redis-py's messages, only this one is sure not to quote a password.
        cause = f" {error}" if str(error).startswith("Invalid value for") else ""
        raise OperatorError(f"REDIS_URL is not of the form redis://:password@host:6379/0.{cause}") from None
