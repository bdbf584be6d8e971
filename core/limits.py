"""Sizes past which input is refused. docs/configuration.md lists them for users."""

NAME = 64
KEY = 200
TITLE = 500
BODY = 200_000
LABEL = 250
LABELS = 100
DEPENDENCIES = 2_000
RESULT = 65_536
REASON = 10_000
COMMENT = 65_536
ROUTING_RULES = 100
REQUEST_BYTES = 2 * 1024 * 1024
IMPORT_BYTES = 200 * 1024 * 1024
WAIT_SECONDS = 50
WAITS_PER_AGENT = 64
PAGE = 500
# Both keep arithmetic inside PostgreSQL's integer and timestamp ranges.
NUMBER = 1_000_000_000
SECONDS = 366 * 24 * 3600
