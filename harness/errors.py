class HarnessError(Exception):
    """Something a person must put right. The message says what."""


class Blocked(HarnessError):
    """Not the card's fault, and it may pass: the remote is away, or somebody has the branch checked out."""


class Stopped(Exception):
    """The run's work must end now, because the card was taken away or the harness was told to stop."""
