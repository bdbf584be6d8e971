"""Makes the calls, on one event loop in each worker process.

A receiver that hangs holds a socket and not a worker, so no number of them keeps another receiver waiting.
"""

import asyncio
import base64
import logging
import re
import ssl
import threading
from collections.abc import Collection
from functools import cache
from http import HTTPStatus

import httpx2

from core import threads
from core.errors import Invalid
from dispatch_queue.webhooks import addresses, hosts, outbox
from dispatch_queue.webhooks.messages import Message

# Short enough to leave time for a host's next address.
_CONNECT_SECONDS = 4
_DISCORD = re.compile(r"(\w+\.)?discord(app)?\.com/api(/v\d+)?/webhooks/\d+/[\w-]+/?")

logger = logging.getLogger(__name__)
_database = threads.Pool("webhooks", 1)
_starting = threading.Lock()
# The event loop holds its tasks weakly.
_in_flight: set[object] = set()


def hand_over(message: Message, allowed: Collection[str]) -> None:
    with _starting:
        sending = asyncio.run_coroutine_threadsafe(_deliver(message, allowed), _loop())
    _in_flight.add(sending)
    sending.add_done_callback(_in_flight.discard)


@cache
def _loop() -> asyncio.AbstractEventLoop:
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="sender", daemon=True).start()
    return loop


@cache
def _tls() -> ssl.SSLContext:
    return ssl.create_default_context()


async def _deliver(message: Message, allowed: Collection[str]) -> None:
    error, retry_after = await attempt(message, allowed)
    try:
        if error:
            logger.warning("Webhook %s failed on try %d. %s", message.id, message.attempts, error)
            await _database.run(outbox.note_failed, message, error, retry_after)
        else:
            await _database.run(outbox.note_delivered, message)
    except Exception:
        logger.exception("Webhook %s will be sent again, as its outcome could not be stored.", message.id)


async def attempt(message: Message, allowed: Collection[str]) -> tuple[str, int]:
    """What went wrong, if anything, and the seconds that the receiver asked to be left alone for.

    The words hold nothing from the URL's path, which may be a credential, and none of the receiver's.
    """
    try:
        async with asyncio.timeout(outbox.TIMEOUT_SECONDS):
            answer = await _post(message, allowed)
    except Invalid as refusal:
        return refusal.detail, 0
    except (TimeoutError, httpx2.TimeoutException):
        return "It did not answer in time.", 0
    except (OSError, httpx2.ConnectError) as error:
        return f"It could not be reached: {error}", 0
    except Exception as error:
        return f"It gave no proper answer ({type(error).__name__}).", 0
    if answer.is_success:
        return "", 0
    if answer.status_code == HTTPStatus.GONE:
        return outbox.GONE, 0
    delay = answer.headers.get("Retry-After", "")[:9]
    remark = " Redirects are not followed." if answer.is_redirect else ""
    return f"It answered {answer.status_code}.{remark}", int(delay) if delay.isdecimal() else 0


def slack_style(url: httpx2.URL) -> httpx2.URL:
    """Discord shows a notice's `text` only at the Slack-style form of the URL that it gives people to copy."""
    if _DISCORD.fullmatch(f"{url.host}{url.path}"):
        return url.copy_with(path=f"{url.path.rstrip('/')}/slack")
    return url


async def _post(message: Message, allowed: Collection[str]) -> httpx2.Response:
    url, body = slack_style(addresses.parse_url(message.url)), message.body()
    headers = {"Host": url.netloc.decode(), **message.headers(body)}
    if url.userinfo:
        headers["Authorization"] = "Basic " + base64.b64encode(f"{url.username}:{url.password}".encode()).decode()
    extensions = {"sni_hostname": url.raw_host.decode(), "timeout": {"connect": _CONNECT_SECONDS}}
    usable = addresses.permitted(url, await asyncio.wrap_future(hosts.look_up(url)), allowed)
    # A bare transport follows no redirect, uses no proxy and logs no URL.
    async with httpx2.AsyncHTTPTransport(verify=_tls()) as transport:
        while True:
            # The call goes to the address that was checked, since a second look-up could give another.
            target = url.copy_with(host=usable.pop(0))
            request = httpx2.Request("POST", target, headers=headers, content=body, extensions=extensions)
            try:
                answer = await transport.handle_async_request(request)
            except (httpx2.ConnectError, httpx2.ConnectTimeout):
                if not usable:
                    raise
            else:
                await answer.aclose()
                return answer
