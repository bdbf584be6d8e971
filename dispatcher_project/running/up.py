"""`dispatcher up`: a whole instance in the foreground."""

import argparse
import os
import secrets
import signal
import sys
from dataclasses import replace
from multiprocessing import current_process

import django

from dispatcher_project import cli, demo
from dispatcher_project.database import explaining_absence
from dispatcher_project.home import Home
from dispatcher_project.running import options, parts
from dispatcher_project.running.note import Note, occupying
from dispatcher_project.running.ports import address, listen, port_number
from dispatcher_project.running.supervisor import Child, Supervisor
from dispatcher_project.servers.base import Server
from dispatcher_project.servers.postgres import Postgres
from dispatcher_project.servers.redis import Redis

# Time for PostgreSQL's closing checkpoint. Killing it sooner loses nothing, but slows the next start.
_SERVER_GRACE_SECONDS = 60
# A worker is slow to leave as it hands its messages back, which is of no use when everything stops.
_WORKER_GRACE_SECONDS = 0.5


def main(argv: list[str]) -> int:
    chosen = parser().parse_args(argv[1:])
    current_process().name = "up"
    home = Home.chosen()
    if chosen.demo:
        home = home.demo
        demo.claim_folder(home)
        for name in ("DATABASE_URL", "REDIS_URL", "SECRET_KEY", "DISPATCHER_PUBLIC_URL"):
            os.environ.pop(name, None)  # They are the real instance's.
    with occupying(home) as note, Supervisor(note.write) as supervisor, explaining_absence():
        _run(chosen, note, supervisor)
    return 0


def parser() -> argparse.ArgumentParser:
    made = argparse.ArgumentParser(
        prog="dispatcher up",
        description="Run the web server, workers, beat and Flower in the foreground, on the data in DISPATCHER_HOME. "
        "PostgreSQL and Redis are started too, unless DATABASE_URL and REDIS_URL name your own.",
    )
    options.add_web(made)
    made.add_argument("--flower-port", type=port_number, default=5555, help="Flower's port (default: %(default)s)")
    made.add_argument("--demo", action="store_true", help="watch example agents work, in a data folder of their own")
    return made


def _run(chosen: argparse.Namespace, note: Note, supervisor: Supervisor) -> None:
    home = note.home
    web = listen(chosen.host, chosen.port, "--port")
    flower = listen("127.0.0.1", chosen.flower_port, "--flower-port")
    if chosen.demo:
        demo.erase(home)
    servers = _settle_environment(note, address(web), address(flower))
    supervisor.start(
        [
            Child(
                each.name, each.spawn, each.stop_signal, _SERVER_GRACE_SECONDS, each.failure, each.has_lost_its_socket
            )
            for each in servers
        ]
    )

    # The servers start while Python imports.
    django.setup()
    flower_password = os.environ.get("DISPATCHER_FLOWER_PASSWORD") or home.secret("flower_password")
    # Each process costs 15 MB. Deliveries and beat block nothing, so they share the process of the passes.
    workers = [parts.worker("worker", "webhooks", with_beat=True), parts.worker("jobs")]
    children = [replace(each, grace_seconds=_WORKER_GRACE_SECONDS) for each in workers]
    children += parts.web(web, chosen.web_processes)
    dashboard = parts.flower(flower, flower_password)
    supervisor.wait_for(lambda: all(each.answers() for each in servers))

    from dispatcher_project.running import welcome

    _migrate(supervisor)
    admin_token = welcome.make_first_admin(home, flower_password)
    supervisor.start(children)
    supervisor.wait_for(welcome.Readiness(address(web)))
    supervisor.start(dashboard)  # Only now, as it asks the workers about themselves once, when it starts.
    welcome.announce(home)
    if chosen.demo:
        supervisor.start(parts.demo(address(web), admin_token))
    supervisor.run()


def _migrate(supervisor: Supervisor) -> None:
    """In a process of its own, or the 30 MB that migrations take would stay with every part."""
    child = parts.forked("migrate", lambda: sys.exit(cli.run(["serve", "migrate"])))
    child.process = process = child.spawn()
    try:
        supervisor.wait_for(lambda: not child.alive)
    finally:
        child.send(signal.SIGKILL)
    if process.poll():
        sys.exit(1)  # It has said why.


def _settle_environment(note: Note, url: str, flower_url: str) -> list[Server]:
    """Decides the settings that Django will read. Returns the servers that we have to run ourselves."""
    home = note.home
    private: dict[str, Server] = {
        "DATABASE_URL": Postgres(home.path, note.sockets),
        "REDIS_URL": Redis(home.path, note.sockets),
    }
    defaults = {
        **{name: server.url for name, server in private.items()},
        "DISPATCHER_PUBLIC_URL": url,
        "DISPATCHER_FLOWER_URL": flower_url,
        "SECRET_KEY": os.environ.get("SECRET_KEY") or home.secret("secret_key"),
    }
    servers = [server for name, server in private.items() if not os.environ.get(name)]
    note.environment = {name: os.environ.get(name) or default for name, default in defaults.items()}
    # With these, commands that can read the data folder need no login. The key dies with this process.
    note.environment |= {"DISPATCHER_LOCAL_URL": url, "DISPATCHER_OPERATOR_KEY": secrets.token_urlsafe(32)}
    os.environ.update(note.environment, DISPATCHER_HOME=str(home.path))
    return servers
