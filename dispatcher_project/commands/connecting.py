"""Which server a command talks to, and as whom."""

import os
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from urllib.parse import quote, urlsplit

import orjson

from dispatcher_project.commands.client import LOOPBACK, Client, Http, Transport, Unreachable
from dispatcher_project.commands.output import warn
from dispatcher_project.errors import InUse, OperatorError
from dispatcher_project.home import Home

LOGIN_FILE = "login.json"
# How long to wait for another command that has a stopped instance's data open.
_TURN_SECONDS = 60


class NotRunning(OperatorError):
    def __init__(self, home: Home) -> None:
        super().__init__(
            f"Nothing is running on {home.path}. Start it with `dispatcher up`, set DISPATCHER_HOME, "
            "or name a server with `dispatcher login URL`."
        )


@contextmanager
def connected(owner: str = "", workspace: str = "", *, live: bool = False) -> Iterator[Client]:
    """A client for the server that the environment means. Unless `live`, a stopped instance's data will do."""
    if client := elsewhere(owner, workspace):
        yield client
        return
    home, deadline = Home.find(), time.monotonic() + _TURN_SECONDS
    with ExitStack() as stack:
        while not (client := running_here(home, owner, workspace)):
            has_database = os.environ.get("DATABASE_URL") or noted(home).get("DATABASE_URL")
            if not has_database and (live or not (home.path / "postgres").is_dir()):
                raise NotRunning(home)
            from dispatcher_project.commands import in_process

            try:
                if not has_database:
                    stack.enter_context(in_process.private_servers(home))
                    warn("Dispatcher is stopped, so no card moves until `dispatcher run` or `dispatcher up`.")
            except InUse:
                if time.monotonic() > deadline:
                    raise
                time.sleep(0.1)
            else:
                client = _as_operator(in_process.App(), in_process.key, owner, workspace)
                break
        yield client


def elsewhere(owner: str = "", workspace: str = "") -> Client | None:
    """The client for a token that was given or saved. None means this machine's instance."""
    url = os.environ.get("DISPATCHER_URL", "")
    if token := os.environ.get("DISPATCHER_OWNER_TOKEN"):
        if owner:
            raise OperatorError("DISPATCHER_OWNER_TOKEN says who you are. Unset it, or leave out --owner.")
        return with_token(url or default_url(), token, workspace)
    if database := os.environ.get("DATABASE_URL"):
        if database == noted(Home.find()).get("DATABASE_URL") or is_ours(database):
            return None
        # In a project's folder these are often the project's own, and `up` would put its tables in that database.
        warn("DATABASE_URL is not a migrated database of Dispatcher's, so it is ignored.")
        for name in ("DATABASE_URL", "REDIS_URL", "SECRET_KEY"):
            os.environ.pop(name, None)
    login = saved_login()
    if login and not owner and (not url or server_url(url) == login["url"]):
        return with_token(login["url"], login["token"], workspace or login.get("workspace", ""))
    if url and not _is_here(server_url(url)):
        raise OperatorError(
            f"DISPATCHER_URL is {url}, where you are not logged in. "
            f"Run `dispatcher login {url}`, set DISPATCHER_OWNER_TOKEN, or unset it."
        )
    return None


def is_ours(database: str) -> bool:
    import psycopg

    try:
        with psycopg.connect(database, connect_timeout=3) as connection:
            return connection.execute("SELECT to_regclass('dispatch_queue_config')").fetchone() != (None,)
    except psycopg.ProgrammingError:
        return False  # It is not even PostgreSQL's.
    except psycopg.OperationalError as error:
        cause = str(error).splitlines()[0]
        raise OperatorError(
            f"PostgreSQL did not answer: {cause}\nUnset DATABASE_URL if it is not Dispatcher's."
        ) from None


def running_here(home: Home, owner: str = "", workspace: str = "") -> Client | None:
    """The client for the `up` that runs on this data folder, unless DATABASE_URL means another instance."""
    note = noted(home)
    if "DISPATCHER_LOCAL_URL" not in note or (os.environ.get("DATABASE_URL") or None) not in (
        None,
        note["DATABASE_URL"],
    ):
        return None
    transport = Http(note["DISPATCHER_LOCAL_URL"], on_this_machine=True)

    def key() -> str:
        """Read for each call, so that a long command outlasts a restart."""
        now = noted(home)
        if now.get("DISPATCHER_LOCAL_URL") != transport.url:
            raise Unreachable(f"Dispatcher has stopped on {transport.url}.")
        return now["DISPATCHER_OPERATOR_KEY"]

    return _as_operator(transport, key, owner, workspace)


def noted(home: Home) -> dict[str, str]:
    """The environment of the running `up`. A killed one leaves its note, and anybody may have its port by now."""
    try:
        with (home.path / "lock").open() as lock:
            os.lockf(lock.fileno(), os.F_TEST, 0)
    except (FileNotFoundError, NotADirectoryError):
        pass
    except (BlockingIOError, PermissionError):
        return home.running().get("environment", {})
    return {}


def with_token(url: str, token: str, workspace: str = "") -> Client:
    if not url:
        raise OperatorError("DISPATCHER_OWNER_TOKEN is set, so set DISPATCHER_URL to its server.")
    token = token.strip()
    if not (token.isascii() and token.isprintable()) or " " in token:
        raise OperatorError("The token holds a space or another character that no token has. Copy it again.")
    return Client(Http(server_url(url)), lambda: token, workspace=workspace)


def saved_login() -> dict[str, str]:
    home = Home.chosen()
    try:
        return orjson.loads(home.read(LOGIN_FILE) or "{}")
    except ValueError:
        raise OperatorError(f"{home.path / LOGIN_FILE} is damaged. Run `dispatcher login URL` again.") from None


def default_url() -> str:
    """The server that is meant where DISPATCHER_URL is not set."""
    public = "DISPATCHER_PUBLIC_URL"
    return saved_login().get("url") or os.environ.get(public) or noted(Home.find()).get(public, "")


def server_url(text: str) -> str:
    """The server's address, also from that of its console, API or MCP endpoint."""
    try:
        parts = urlsplit(text.strip())
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and not parts.username:
            return f"{parts.scheme}://{parts.netloc.lower()}"
    except ValueError:
        pass
    raise OperatorError(f"The server's address must look like https://dispatcher.example.com, not '{text}'.")


def _is_here(url: str) -> bool:
    note, wanted = noted(Home.find()), urlsplit(url)
    ours = [note.get(name, "").rstrip("/") for name in ("DISPATCHER_PUBLIC_URL", "DISPATCHER_LOCAL_URL")]
    return url in ours or (wanted.hostname in LOOPBACK and (not note or wanted.port == urlsplit(ours[1]).port))


def _as_operator(transport: Transport, key: Callable[[], str], owner: str, workspace: str) -> Client:
    return Client(transport, lambda: f"dsl_{key()}.{quote(owner)}", workspace=workspace, is_local=True)
