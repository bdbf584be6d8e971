"""Celery's dashboard, with a login on every page and a bound on its memory."""

import asyncio
import socket
from threading import Semaphore
from typing import Any

from flower.app import Flower
from flower.events import Events
from flower.options import options
from flower.urls import settings
from flower.views.monitor import Metrics
from tornado.httpserver import HTTPServer
from tornado.ioloop import IOLoop
from tornado.web import authenticated

from dispatcher_project.celery import app

USERNAME = "admin"
# Each task takes about 10 KB.
_TASKS_KEPT = 500
_EVENTS_QUEUED = 500


class PrivateMetrics(Metrics):
    get = authenticated(Metrics.get)


class BoundedEvents(Events):
    """Flower's thread reads events faster than its loop takes them in. Past a backlog, the thread now waits."""

    _room = Semaphore(_EVENTS_QUEUED)

    def on_event(self, event: dict[str, Any]) -> None:
        self._room.acquire()
        super().on_event(event)
        self.io_loop.add_callback(self._room.release)


def run(listener: socket.socket, password: str) -> None:
    options.basic_auth = [f"{USERNAME}:{password}"]
    options.purge_offline_workers = 60
    asyncio.set_event_loop(asyncio.new_event_loop())
    events = BoundedEvents(app, IOLoop.current(), max_tasks_in_memory=_TASKS_KEPT)
    flower = Flower(capp=app, options=options, events=events, **settings)
    flower.add_handlers(".*", [("/metrics", PrivateMetrics)])
    listener.setblocking(False)
    # Tornado's own limits are 100 MB for a body and an hour for a silent client, before any login.
    HTTPServer(flower, max_body_size=64 * 1024, idle_connection_timeout=30, body_timeout=10).add_socket(listener)
    flower.start()
