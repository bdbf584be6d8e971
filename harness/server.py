"""The agent's side of the REST API."""

import asyncio
import logging
import random
from typing import Any, Self

import httpx2

from harness.errors import HarnessError

Json = dict[str, Any]
log = logging.getLogger(__name__)

# How long the server may take beyond any wait that was asked of it.
ANSWER_SECONDS = 15
LONGEST_RETRY_GAP_SECONDS = 5


class Unreachable(HarnessError):
    """Trying again may help."""

    def __init__(self, message: str, retry_after: int = 0) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Refused(HarnessError):
    """The server understood, and said no."""

    def __init__(self, status: int, problem: Json) -> None:
        hint = " Check DISPATCHER_TOKEN: it must be an agent's." if status in (401, 403) else ""
        super().__init__(f"{problem.get('detail', problem)}{hint}")
        self.status = status
        self.problem = problem


class Server:
    def __init__(self, url: str, token: str) -> None:
        self.url = url.strip().rstrip("/").removesuffix("/mcp")
        try:
            address = httpx2.URL(self.url)
        except httpx2.InvalidURL:
            address = httpx2.URL()
        if address.scheme not in ("http", "https") or not address.host:
            raise HarnessError(f"The server's address must look like http://127.0.0.1:8000, not {url!r}.")
        self._http = httpx2.AsyncClient(
            base_url=address,
            headers={"Authorization": f"Bearer {token}"},
            limits=httpx2.Limits(max_connections=None),
            # A proxy cannot reach this machine's own server, and has no business seeing the token.
            trust_env=address.host not in ("127.0.0.1", "localhost", "::1"),
        )
        self._down = False

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        await self._http.aclose()

    async def me(self) -> Json:
        return await self.call("GET", "/api/me")

    async def call(self, method: str, path: str, body: Json | None = None, key: str | None = None) -> Json:
        """One attempt. An answer with no content is `{}`."""
        try:
            answer = await self._http.request(
                method,
                path,
                json=body,
                headers={"Idempotency-Key": key} if key else None,
                timeout=httpx2.Timeout(ANSWER_SECONDS + (body or {}).get("wait", 0), connect=5),
            )
        except httpx2.RequestError as error:
            raise Unreachable(f"Cannot reach {self.url}: {str(error) or type(error).__name__}") from error
        if answer.status_code in (408, 429) or answer.is_server_error:
            delay = answer.headers.get("Retry-After", "")
            raise Unreachable(f"{self.url} answered {answer.status_code}.", int(delay) if delay.isdecimal() else 0)
        if answer.status_code == 204:
            return {}
        try:
            content = dict(answer.json())
        except (ValueError, TypeError):
            moved = f", pointing to {answer.headers['Location']}" if "Location" in answer.headers else ""
            raise HarnessError(f"{answer.url} answered {answer.status_code}{moved}. Is that Dispatcher?") from None
        if not answer.is_success:
            raise Refused(answer.status_code, content)
        return content

    async def insist(self, method: str, path: str, body: Json | None = None, key: str | None = None) -> Json:
        """Repeat the call until the server answers it. Every call that the harness makes is safe to repeat."""
        gap = 0.1
        while True:
            try:
                answer = await self.call(method, path, body, key)
            except Unreachable as error:
                if not self._down:
                    log.warning("%s Trying again until it answers.", str(error).rstrip(".") + ".")
                self._down = True
                await asyncio.sleep(max(min(error.retry_after, 60), gap * random.uniform(0.5, 1)))
                gap = min(gap * 2, LONGEST_RETRY_GAP_SECONDS)
            else:
                if self._down:
                    log.info("The server is answering.")
                self._down = False
                return answer
