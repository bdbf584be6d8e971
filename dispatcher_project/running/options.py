"""Options that `up` and `serve web` share."""

import argparse

from dispatcher_project.running.ports import port_number

MOST_WEB_PROCESSES = 32


def _process_count(text: str) -> int:
    if not text.isdecimal() or not 0 < int(text) <= MOST_WEB_PROCESSES:
        raise argparse.ArgumentTypeError(f"'{text}' is not a number from 1 to {MOST_WEB_PROCESSES}")
    return int(text)


def add_address(parser: argparse.ArgumentParser, port: int) -> None:
    parser.add_argument("--host", default="127.0.0.1", help="the address to listen on (default: %(default)s)")
    parser.add_argument("--port", type=port_number, default=port, help="the port (default: %(default)s)")


def add_web(parser: argparse.ArgumentParser) -> None:
    add_address(parser, 8000)
    parser.add_argument(
        "--web-processes", type=_process_count, default=2, metavar="N", help="how many serve HTTP (default: 2)"
    )
