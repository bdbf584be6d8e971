class HarnessError(Exception):
    """Something a person must put right. The message says what."""
