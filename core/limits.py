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
QUESTIONS_PER_CARD = 5
GIT_NAME = 500
# Text past these three is cut, not refused: the work that it describes has been done.
DIFF = 200_000
CHECK_OUTPUT = 20_000
LOG_LINE = 4_000
LOG_LINES_PER_CALL = 1_000
LOG_LINES_PER_RUN = 10_000
ROUTING_RULES = 100
REQUEST_BYTES = 2 * 1024 * 1024
NESTING = 16
REQUESTS_PER_SECOND = 500
REQUEST_BURST = 5_000
IDEMPOTENCY_KEY = 200
IMPORT_BYTES = 200 * 1024 * 1024
SCORES_BYTES = 10 * 1024 * 1024
WAIT_SECONDS = 50
WAITS_PER_AGENT = 64
PAGE = 500
BUS_TEXT = 16_384
QUESTIONS_PER_DAY = 500
WAITS_PER_PROJECT = 500
# Failed logins within the window: for one name from one address, from one address, and for one name.
LOGIN_WINDOW_SECONDS = 15 * 60
LOGIN_FAILURES = 10
LOGIN_FAILURES_PER_ADDRESS = 50
LOGIN_FAILURES_PER_NAME = 100
# These keep arithmetic inside PostgreSQL's integer and timestamp ranges.
NUMBER = 1_000_000_000
TOKENS = 10**12
SECONDS = 366 * 24 * 3600
