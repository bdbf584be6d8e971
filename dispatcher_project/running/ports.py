import argparse
import errno
import socket

from dispatcher_project.errors import OperatorError

#: Thousands of agents reconnect at once after a restart. The kernel may cap this.
BACKLOG = 16384


def port_number(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) < 65536:
        raise argparse.ArgumentTypeError(f"'{text}' is not a port from 1 to 65535")
    return int(text)


def listen(host: str, port: int, option: str) -> socket.socket:
    """The supervisor holds the socket, so callers queue rather than fail while a child restarts."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family, backlog=BACKLOG)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise OperatorError(f"Port {port} is already in use. Choose another with {option}.") from None
        cause = str(error.strerror).partition(" (while")[0]
        raise OperatorError(f"Cannot listen on {host} port {port}: {cause}.") from None


def address(listener: socket.socket) -> str:
    """The URL by which this machine reaches the socket."""
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
