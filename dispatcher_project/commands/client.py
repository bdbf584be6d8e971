"""The owner's side of the REST API.

It is built on urllib, since importing httpx would take longer than all the rest of a command.
"""

import urllib.request
from collections.abc import Callable, Iterable, Iterator
from http.client import HTTPException
from typing import IO, Any, Protocol
from urllib.parse import parse_qs, quote, urlencode, urlsplit

import orjson

from dispatcher_project.errors import OperatorError

Json = dict[str, Any]

LOOPBACK = ("127.0.0.1", "localhost", "::1")
_PAGE = 500
# A read takes at most the longest wait. A write may queue behind an import.
_READ_SECONDS, _WRITE_SECONDS = 90, 3600


class Unreachable(OperatorError):
    """Trying again may help."""


class Refused(OperatorError):
    """The server understood, and said no."""

    def __init__(self, problem: Json) -> None:
        super().__init__(problem["detail"])
        self.code: str = problem["code"]


class Transport(Protocol):
    #: Where agents reach the same server. Empty if it runs in this process.
    url: str

    def send(self, method: str, path: str, headers: dict[str, str], body: Iterable[bytes]) -> tuple[int, IO[bytes]]: ...


class Http:
    def __init__(self, url: str, *, on_this_machine: bool = False) -> None:
        self.url = url
        # An instance answers to `localhost` whichever address it listens on.
        self._headers = {"Host": "localhost"} if on_this_machine else {}
        # Put together by hand so that no redirect is followed, which would take the token along.
        self._opener = urllib.request.OpenerDirector()
        self._opener.add_handler(urllib.request.HTTPHandler())
        if not on_this_machine and urlsplit(url).hostname not in LOOPBACK:
            self._opener.add_handler(urllib.request.ProxyHandler())
        if not on_this_machine:
            self._opener.add_handler(urllib.request.HTTPSHandler())

    def send(self, method: str, path: str, headers: dict[str, str], body: Iterable[bytes]) -> tuple[int, IO[bytes]]:
        request = urllib.request.Request(self.url + path, body or None, self._headers | headers, method=method)
        answer = self._opener.open(request, timeout=_READ_SECONDS if method == "GET" else _WRITE_SECONDS)
        if moved := answer.headers.get("Location") if 300 <= answer.status < 400 else None:
            raise OperatorError(f"{self.url} points to {moved}. Use that address.")
        return answer.status, answer


def route(*parts: object) -> str:
    """A path from names, which stay one part each whatever they hold."""
    return "/".join(quote(str(part), safe="") for part in parts)


def given(**fields: Any) -> Json:
    """The fields that the person has set."""
    return {name: value for name, value in fields.items() if value not in (None, (), [])}


class Client:
    def __init__(
        self, transport: Transport, token: Callable[[], str], *, workspace: str = "", is_local: bool = False
    ) -> None:
        self._transport = transport
        self.url = transport.url
        #: Whether this is the server's machine, where no login is needed.
        self.is_local = is_local
        self._token = token
        self._workspace = workspace
        self._headers = {"Dispatcher-Workspace": quote(workspace, safe="@+")} if workspace else {}

    def as_myself(self) -> "Client":
        """For calls that concern the person, whichever workspace they are in."""
        return Client(self._transport, self._token, is_local=self.is_local)

    def require_owner(self, command: str) -> None:
        if self._workspace and (me := self.get("workspaces")["username"]).lower() != self._workspace.lower():
            raise OperatorError(
                f"`{command}` needs tokens, which only the owner of {self._workspace}'s workspace can have. "
                f"To use your own, add --workspace {me}."
            )

    def get(self, path: str, /, **query: Any) -> Any:
        return self.call("GET", path, query=query)

    def post(self, path: str, /, **fields: Any) -> Any:
        return self.write("POST", path, fields)

    def patch(self, path: str, /, **fields: Any) -> Any:
        return self.write("PATCH", path, fields)

    def delete(self, path: str) -> None:
        self.call("DELETE", path)

    def find(self, path: str) -> Any:
        """What is at `path`, or None."""
        try:
            return self.get(path)
        except Refused as refusal:
            if refusal.code != "not_found":
                raise
            return None

    def each(self, path: str, /, limit: int = _PAGE, **query: Any) -> Iterator[Json]:
        """The rows of a list, fetched `limit` at a time as they are needed."""
        query["limit"] = min(limit, _PAGE)
        while True:
            page = self.get(path, **query)
            yield from page["results"]
            if not page["next"]:
                return
            # Only the cursor is taken: behind a proxy, the link may name another host.
            query["cursor"] = parse_qs(urlsplit(page["next"]).query)["cursor"]

    def call(self, method: str, path: str, **request: Any) -> Any:
        return self._parse(b"".join(self.stream(method, path, **request)))

    def stream(
        self,
        method: str,
        path: str,
        query: Json | None = None,
        headers: dict[str, str] | None = None,
        body: Iterable[bytes] = (),
    ) -> Iterator[bytes]:
        """The answer's body, a piece at a time."""
        path = f"/api/{path}?{urlencode(given(**query or {}), doseq=True)}".removesuffix("?")
        headers = {"Authorization": f"Bearer {self._token()}", **self._headers, **(headers or {})}
        try:
            status, answer = self._transport.send(method, path, headers, body)
            with answer:
                if status >= 300:
                    raise self._error(status, answer.read(2**20))

                yield from iter(lambda: answer.read(2**18), b"")
                if getattr(answer, "length", None):
                    raise Unreachable(f"The answer from {self.url} broke off.")
        except (OSError, HTTPException) as error:
            cause = getattr(error, "reason", error)
            raise Unreachable(f"Cannot reach {self.url}: {getattr(cause, 'strerror', None) or cause}.") from None

    def write(self, method: str, path: str, fields: Json, headers: dict[str, str] | None = None) -> Any:
        body = orjson.dumps(fields)
        headers = {"Content-Type": "application/json", "Content-Length": str(len(body)), **(headers or {})}
        return self.call(method, path, headers=headers, body=[body])

    def _parse(self, content: bytes) -> Any:
        try:
            return orjson.loads(content) if content else None
        except ValueError:
            raise OperatorError(f"{self.url} does not answer in JSON. Is that Dispatcher's address?") from None

    def _error(self, status: int, content: bytes) -> OperatorError:
        try:
            refusal = Refused(orjson.loads(content))
        except (ValueError, KeyError, TypeError):
            if status >= 500:
                return Unreachable(f"{self.url} answered {status}.")
            return OperatorError(f"{self.url} answered {status}. Is that Dispatcher's address?")
        if status == 401 and not self.is_local:
            return OperatorError(f"{refusal} Check DISPATCHER_OWNER_TOKEN, or run `dispatcher login {self.url}`.")
        return Unreachable(str(refusal)) if status in (429, 503) else refusal
