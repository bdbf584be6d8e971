import signal
import subprocess
from pathlib import Path

import redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from dispatcher_project.servers import keep_socket_folder, programs
from dispatcher_project.servers.base import Server

SETTINGS = {
    "port": "0",
    "unixsocket": "redis.sock",
    "unixsocketperm": "600",
    # Redis carries hints only, so it saves nothing.
    "save": "",
    # Its housekeeping, at the usual ten times a second, is most of what it costs at idle.
    "hz": "2",
    "loglevel": "warning",
}


class Redis(Server):
    name = "redis"
    stop_signal = signal.SIGTERM

    @property
    def url(self) -> str:
        return f"unix://{self.socket}"

    @property
    def socket(self) -> Path:
        return self.sockets / SETTINGS["unixsocket"]

    def spawn(self) -> subprocess.Popen[bytes]:
        keep_socket_folder(self.sockets)
        arguments = [word for name, value in SETTINGS.items() for word in (f"--{name}", value)]
        return self.launch([programs.redis_server(), *arguments], cwd=self.sockets)

    def answers(self) -> bool:
        try:
            with redis.from_url(self.url, socket_timeout=1, retry=Retry(NoBackoff(), 0)) as client:
                return bool(client.ping())
        except redis.RedisError:
            return False
