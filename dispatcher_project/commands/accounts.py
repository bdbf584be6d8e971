"""Who may do what: `login`, `logout`, `add_owner` and `allow_webhook_host`."""

import os
import sys

import click
import orjson

from dispatcher_project.commands.base import command, connect, json_option, text_or_input
from dispatcher_project.commands.connecting import LOGIN_FILE, server_url, with_token
from dispatcher_project.commands.output import emit
from dispatcher_project.errors import OperatorError
from dispatcher_project.home import Home


@click.command()
@click.argument("url")
@click.option(
    "--workspace", default="", metavar="OWNER", help="Act as a member of this workspace, unless told otherwise."
)
@json_option
def login(url: str, workspace: str) -> None:
    """Save an owner's token, so that commands go to the server at URL.

    The token is taken from DISPATCHER_OWNER_TOKEN, else asked for, or read from standard input.
    """
    url = server_url(url)
    token = os.environ.get("DISPATCHER_OWNER_TOKEN") or (
        click.prompt("Your token", hide_input=True, err=True) if sys.stdin.isatty() else text_or_input("-")
    )
    if not token.strip():
        raise OperatorError("Give an owner's token on standard input, or in DISPATCHER_OWNER_TOKEN.")
    with_token(url, token, workspace).get("dispatcher/config")
    home = Home.chosen()
    home.make()
    home.write(LOGIN_FILE, orjson.dumps({"url": url, "token": token.strip(), "workspace": workspace}).decode())
    emit({"url": url}, f"Commands now go to {url}, until `dispatcher logout`.")


@click.command()
@json_option
def logout() -> None:
    """Forget the saved token. It stays valid on the server."""
    file = Home.chosen().path / LOGIN_FILE
    had_one = file.exists()
    file.unlink(missing_ok=True)
    emit({"logged_out": had_one}, "Logged out." if had_one else "No login was saved.")


@command()
@click.argument("name")
@click.option("--admin", is_flag=True, help="May also manage other owners.")
def add_owner(name: str, admin: bool) -> None:
    """Make an owner, and print its password and API token, which are not shown again."""
    emit(connect().as_myself().post("owners", username=name, admin=admin))


@command()
@click.argument("hosts", nargs=-1, metavar="[HOST[:PORT]]...")
@click.option("--remove", is_flag=True, help="Take the permission away.")
def allow_webhook_host(hosts: tuple[str, ...], remove: bool) -> None:
    """Let webhooks call a loopback or private host. This holds for every owner. With no host, list those allowed."""
    api = connect().as_myself()
    report = api.post("webhook-hosts", hosts=hosts, remove=remove) if hosts else api.get("webhook-hosts")
    emit(report, f"Allowed: {', '.join(report['hosts']) or 'none'}")
