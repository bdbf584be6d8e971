"""`dispatcher connect`: add this server to a coding client's per-user config."""

import asyncio
import json
import os
import re
import shlex
import sys
from argparse import Namespace
from pathlib import Path

from harness import git
from harness.clients import CLIENTS, SERVER_NAME, Client
from harness.config_files import ConfigError, Table, edit_json, edit_toml, read_json, read_toml, table_at
from harness.errors import HarnessError
from harness.server import Json, Refused, Server, Unreachable

# Left over from an earlier entry, these would send the old token or reach the old server.
CONNECTION_FIELDS = ("command", "args", "env", "cwd", "httpUrl", "headers", "http_headers", "bearer_token_env_var")


def connect(options: Namespace, token: str) -> int:
    client = CLIENTS[options.client]
    server = Server(options.url, token)
    agent = asyncio.run(_agent_name(server))
    path = _config_path(client)
    if not options.replace and (other := _other_identity(client, path, server.url, token)):
        _confirm(f"{client.title} is set up as {other}, in {path}.", agent or "this agent")
    in_git = not options.token_from_env and git.would_commit(path)
    save_token = not (options.token_from_env or in_git)
    credentials = {client.headers_key: {"Authorization": f"Bearer {token}"}} if save_token else client.token_from_env
    address = {**client.fixed_fields, "url": f"{server.url}/mcp"}

    def add_entry(config: Table) -> None:
        entry = table_at(table_at(config, client.servers_key), SERVER_NAME)
        old_headers = table_at(entry, client.headers_key)
        other_headers = {name: value for name, value in old_headers.items() if name.lower() != "authorization"}
        for name in CONNECTION_FIELDS:
            entry.pop(name, None)
        entry.update(address | credentials)
        if other_headers:
            table_at(entry, client.headers_key).update(other_headers)

    edit = edit_toml if path.suffix == ".toml" else edit_json
    try:
        changed = edit(path, add_entry, private=save_token)
    except ConfigError as error:
        by_hand = json.dumps(address | client.token_from_env)
        raise ConfigError(
            f"{error}\nPut that right, or set {client.servers_key}.{SERVER_NAME} to: {by_hand}"
        ) from error
    work_line = f"dispatcher work --url {shlex.quote(server.url)} -- {client.headless}"

    if options.json:
        outcome = {"agent": agent, "config": str(path), "changed": changed, "token_saved": save_token}
        print(json.dumps({**outcome, "work": work_line}))
        return 0
    print(f"{client.title} is set up{f' as {agent}' if agent else ''}, in {path}.")
    if not save_token:
        print(f"{'Git would commit that file, so it' if in_git else 'It'} holds no token.", end=" ")
        print(f"Export DISPATCHER_TOKEN wherever you start {client.title}.")
    print(f'Restart {client.title} and say: "Take the next Dispatcher card."')
    print(f"\nTo work cards unattended, run this in the project's folder, with DISPATCHER_TOKEN set:\n\n  {work_line}")
    return 0


async def _agent_name(server: Server) -> str | None:
    """A refused token is an error. A server that is down is not: the client may be set up ahead of it."""
    async with server:
        try:
            return str((await server.me())["name"])
        except Unreachable as error:
            print(f"Warning: the address and token are unchecked. {error}", file=sys.stderr)
            return None


def _other_identity(client: Client, path: Path, url: str, token: str) -> str | None:
    """Who the client is now, if that is another agent. Every session of the client would change with it."""
    try:
        entry = (read_toml if path.suffix == ".toml" else read_json)(path)[client.servers_key][SERVER_NAME]
        headers = {name.lower(): value for name, value in entry[client.headers_key].items()}
        old_url, old_token = entry["url"], headers["authorization"].removeprefix("Bearer ")
    except (ConfigError, LookupError, TypeError, AttributeError):
        return None
    if old_token == token or not re.fullmatch(r"dsa_[\w-]+", old_token, re.ASCII):
        return None
    if old_url != f"{url}/mcp":
        return f"an agent of {old_url}"

    async def whose(token: str) -> Json:
        async with Server(url, token) as server:
            return await server.me()

    try:
        old, new = asyncio.run(whose(old_token)), asyncio.run(whose(token))
    except Refused:
        # The old token was rotated or revoked, so nothing that works is lost.
        return None
    except Unreachable:
        return "an agent with another token"
    return None if (old["name"], old["boards"]) == (new["name"], new["boards"]) else str(old["name"])


def _confirm(situation: str, agent: str) -> None:
    if not sys.stdin.isatty():
        raise HarnessError(f"{situation} To make it {agent}, add --replace.")
    print(f"{situation} Make it {agent} instead? [y/N] ", end="", file=sys.stderr, flush=True)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        raise HarnessError("Nothing was changed.")


def _config_path(client: Client) -> Path:
    if client.moved_by and (folder := os.environ.get(client.moved_by[0])):
        return Path(folder).expanduser() / client.moved_by[1]
    return Path.home() / client.config
