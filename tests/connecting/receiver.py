"""A webhook receiver on loopback that keeps what it is sent."""

import json
import queue
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HANG, DRIP = "hang", "drip"


@dataclass
class Call:
    path: str
    headers: dict
    body: bytes

    @property
    def event(self):
        return json.loads(self.body)


class Receiver(ThreadingHTTPServer):
    """Gives its `answers` in turn, and repeats the last: each a status, (status, headers), HANG or DRIP."""

    request_queue_size = 128

    def __init__(self, *answers, tls=None):
        super().__init__(("127.0.0.1", 0), _Handler)
        if tls:
            self.socket = tls.wrap_socket(self.socket, server_side=True)
        self.answers = list(answers or [204])
        self.calls = queue.Queue()
        self.closing = threading.Event()
        self.host = f"127.0.0.1:{self.server_port}"
        self.url = f"http://{self.host}/hook/s3cret"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,)).start()
        return self

    def __exit__(self, *exception):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def next_call(self):
        return self.calls.get(timeout=30)

    def handle_error(self, request, client_address):
        """The sender hangs up on a slow answer."""


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        answers = self.server.answers
        answer = answers.pop(0) if len(answers) > 1 else answers[0]
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.calls.put(Call(self.path, {name.lower(): value for name, value in self.headers.items()}, body))
        if answer == HANG:
            self.server.closing.wait()
        elif answer == DRIP:
            self.wfile.write(b"HTTP/1.1 200 OK\r\nX-Slow: ")
            while not self.server.closing.wait(0.02):
                self.wfile.write(b".")
        else:
            status, headers = answer if isinstance(answer, tuple) else (answer, {})
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.end_headers()

    def log_message(self, *arguments):
        pass
