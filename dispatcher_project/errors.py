class OperatorError(Exception):
    """Something the person at the terminal can put right. It is shown as one line, with no traceback."""


class InUse(OperatorError):
    """Another process runs servers on the data folder."""


class Compromised(OperatorError):
    """To go on would hand data to another user of the machine."""
