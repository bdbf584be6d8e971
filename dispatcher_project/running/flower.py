import asyncio
import socket

from flower.app import Flower
from flower.options import options
from flower.urls import settings
from tornado.httpserver import HTTPServer

from dispatcher_project.celery import app

USERNAME = "admin"


def run(listener: socket.socket, password: str) -> None:
    options.basic_auth = [f"{USERNAME}:{password}"]
    options.max_tasks = 2000
    options.purge_offline_workers = 60
    asyncio.set_event_loop(asyncio.new_event_loop())
    flower = Flower(capp=app, options=options, **settings)
    listener.setblocking(False)
    HTTPServer(flower).add_socket(listener)
    flower.start()
