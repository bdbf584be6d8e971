"""Reads a client's error message, for clients that give no code. It is never given a model's or a tool's text."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta

_STATUS = r"(?:status|code|error|http)\W{0,4}(?:%s)\b"
# The first that matches wins: running out of credit is often worded as a quota.
_KINDS = {
    "blocked": r"insufficient.quota|credit balance|out of credits|payment required|quota exceeded\. check your plan"
    r"|billing (is )?(not|disabled|to be)|unauthori[sz]ed|unauthenticated|authenticat|not (logged|signed) in"
    r"|(log|sign) ?in again|api.key|permission.denied|model.{0,80}(not found|not exist|not supported)|"
    + _STATUS
    % "40[1-4]",
    "quota": r"usage limit|rate.?limit|hit your .{0,20}limit|quota|resource.exhausted|too many requests|"
    + _STATUS % "429",
    "server": r"overloaded|high demand|at capacity|server error|unavailable|bad gateway|stream disconnected|timed out"
    r"|connection (error|failed|refused|reset)|error sending request|fetch failed|unable to connect|"
    + _STATUS
    % r"5\d\d",
}
_SECONDS = {"d": 86_400, "h": 3_600, "m": 60, "s": 1, "ms": 0.001}
_SPAN = re.compile(r"(\d+(?:\.\d+)?) ?(ms|[dhms])[a-z]*")
_IN = re.compile(rf"(?:again|retry|resets?) (?:in|after) ((?:{_SPAN.pattern}[, ]*(?:and )?)+)", re.IGNORECASE)
_AT = re.compile(r"again at (?:([A-Z][a-z]{2}) (\d+)\w*, (\d{4}) )?(\d+:\d\d [AP]M)")


def kind_of_error(message: str) -> str | None:
    return next((kind for kind, words in _KINDS.items() if re.search(words, message, re.IGNORECASE)), None)


def reset_time(message: str) -> datetime | None:
    """From words such as "retry in 2h5m" or "try again at 3:05 PM", which is in this machine's time zone."""
    if found := _IN.search(message):
        seconds = sum(float(number) * _SECONDS[unit] for number, unit in _SPAN.findall(found[1].lower()))
        return datetime.now(UTC) + timedelta(seconds=min(seconds, 366 * 86_400))
    if found := _AT.search(message):
        month, day, year, clock = found.groups()
        date = f"{month} {day} {year}" if month else datetime.now().astimezone().strftime("%b %d %Y")
        with suppress(ValueError):
            # The seconds are left out of such a time, so the limit may last until the end of that minute.
            return datetime.strptime(f"{date} {clock}", "%b %d %Y %I:%M %p").astimezone(UTC) + timedelta(minutes=1)
    return None
