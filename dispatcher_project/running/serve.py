"""`dispatcher serve PART`: one part of a deployment, on a PostgreSQL and a Redis that are run elsewhere."""

import argparse
import os
from multiprocessing import current_process
from pathlib import Path

import django

from dispatcher_project.database import explaining_absence
from dispatcher_project.errors import OperatorError
from dispatcher_project.home import Home
from dispatcher_project.running import options, parts
from dispatcher_project.running.ports import listen
from dispatcher_project.running.supervisor import Child, Supervisor

# The first two cover every queue between them.
_KINDS = {"dispatch": ["worker"], "webhooks": ["webhooks", "jobs"], "jobs": ["jobs"]}


def main(argv: list[str]) -> int:
    chosen = _parser().parse_args(argv[1:])
    current_process().name = "serve"
    home = Home.find()
    needed = ["DATABASE_URL", "REDIS_URL", "SECRET_KEY"] + ["DISPATCHER_FLOWER_PASSWORD"] * (chosen.part == "flower")
    if missing := [name for name in needed if not home.environment().get(name)]:
        raise OperatorError(f"`serve {chosen.part}` needs {' and '.join(missing)} in its environment.")
    django.setup()
    if chosen.part == "migrate":
        from dispatcher_project.data.upgrading import upgrade

        with explaining_absence():
            upgrade(home)
        return 0
    with Supervisor() as supervisor:
        supervisor.start(_children(chosen))
        supervisor.run()
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="dispatcher serve", description="Run one part of a deployment. Set DATABASE_URL, REDIS_URL and SECRET_KEY."
    )
    part = parser.add_subparsers(dest="part", required=True).add_parser
    part("migrate", help="bring the database up to date, after a backup if it holds data, and exit")
    options.add_web(part("web", help="the API, MCP and the console"))
    worker = part("worker", help="passes, wakes, webhooks and long jobs; run as many as you need")
    worker.add_argument(
        "--only", choices=_KINDS, help="dispatch: passes and wakes; webhooks: all else; jobs: long jobs alone"
    )
    beat = part("beat", help="the clock for polls and deadlines; a second one does no harm")
    for each in (worker, beat):
        each.add_argument("--pulse", type=Path, metavar="FILE", help="touch FILE every few seconds, for a health check")
    options.add_address(part("flower", help="Celery's dashboard; set DISPATCHER_FLOWER_PASSWORD"), 5555)
    return parser


def _children(chosen: argparse.Namespace) -> list[Child]:
    if chosen.part == "web":
        return parts.web(listen(chosen.host, chosen.port, "--port"), chosen.web_processes)
    if chosen.part == "flower":
        return parts.flower(listen(chosen.host, chosen.port, "--port"), os.environ["DISPATCHER_FLOWER_PASSWORD"])
    if chosen.part == "beat":
        return parts.beat(chosen.pulse)
    kinds = _KINDS[chosen.only] if chosen.only else [*_KINDS["dispatch"], *_KINDS["webhooks"]]
    return [parts.worker(kind, pulse=chosen.pulse) for kind in kinds]
