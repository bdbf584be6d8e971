"""Cron expressions in named time zones."""

from datetime import UTC, datetime
from functools import cache
from itertools import islice
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

from core.errors import invalid_fields

_SHORTHANDS = {
    "@hourly": "0 * * * *",
    "@daily": "0 0 * * *",
    "@midnight": "0 0 * * *",
    "@weekly": "0 0 * * 0",
    "@monthly": "0 0 1 * *",
    "@yearly": "0 0 1 1 *",
    "@annually": "0 0 1 1 *",
}
_FORM = "Give five fields: minute, hour, day of month, month and day of week, as in '0 3 * * mon-fri'."


def read_expression(text: str, now: datetime) -> str:
    """The expression as five fields. Six are refused, since tools disagree on whether one is the second or the year."""
    fields = _SHORTHANDS.get(text.strip().lower(), text).split()
    expression = " ".join(fields)
    try:
        if len(fields) != 5:
            fault = _FORM
        elif not times_after(expression, "UTC", now, 1):
            fault = "This time never comes."
        else:
            return expression
    except (CronSimError, ValueError) as error:
        fault = f"{error}. {_FORM}"
    raise invalid_fields({"cron": [fault]})


def read_zone(text: str) -> str:
    if zone := _zones().get(text.strip().lower().replace(" ", "_")):
        return zone
    raise invalid_fields({"timezone": [f"There is no time zone '{text}'. Give a name such as Europe/Berlin or UTC."]})


def times_after(expression: str, zone: str, moment: datetime, count: int) -> list[datetime]:
    times = CronSim(expression, moment.astimezone(ZoneInfo(zone)))
    # During an hour that the clocks repeat, cronsim can give a time from the first round of it, which has passed.
    return list(islice((time for time in times if time.astimezone(UTC) > moment), count))


def in_words(expression: str) -> str:
    return CronSim(expression, datetime.now(UTC)).explain()


@cache
def _zones() -> dict[str, str]:
    # "localtime" would mean something else on each worker's machine.
    return {name.lower(): name for name in available_timezones() - {"localtime"}}
