"""REDIS_URL is in redis-py's form. Kombu's differs a little."""

from urllib.parse import parse_qsl, urlencode

from redis.connection import parse_url

from dispatcher_project.errors import OperatorError


def broker_url(redis_url: str) -> str:
    try:
        parse_url(redis_url)
    except ValueError:
        raise OperatorError("REDIS_URL is not of the form redis://:password@host:6379/0.") from None
    base, _, query = redis_url.partition("?")
    options = {"virtual_host" if name == "db" else name: value for name, value in parse_qsl(query)}
    if base.startswith("rediss://"):
        # Left to itself, Kombu accepts any certificate.
        options.setdefault("ssl_cert_reqs", "required")
    return f"{base.replace('unix://', 'redis+socket://')}?{urlencode(options)}".removesuffix("?")
