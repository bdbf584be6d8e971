import time


def wait_until(condition, seconds=60, *, every=0.05, explain=None):
    """The condition's first true value. `explain` is called for the message if there is none in time."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"Still not so after {seconds} s. {explain() if explain else ''}")
        time.sleep(every)
    return value
