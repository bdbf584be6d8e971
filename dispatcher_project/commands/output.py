"""What commands print. Card text is the users', so none of it may steer the terminal."""

import os
import shutil
import sys
from collections.abc import Callable, Iterable, Sequence
from datetime import UTC, datetime
from typing import Any

import click
import orjson

_CONTROLS = dict.fromkeys((*range(32), *range(127, 160)), " ")
_GAP = "  "
_NARROWEST_COLUMN = 12
_COLOURS = {
    "green": ("done", "completed", "passed", "working", "on"),
    "cyan": ("in_progress", "claimed", "offered"),
    "yellow": ("in_review", "question", "asked", "paused", "held", "blocked"),
    "red": ("failed", "expired", "rejected", "tripped"),
}
_COLOUR_OF = {word: colour for colour, words in _COLOURS.items() for word in words}


def plain(text: object) -> str:
    return str(text).translate(_CONTROLS)


def styled(text: str, **style: Any) -> str:
    """Click takes the style off again where the output is not a terminal."""
    return click.style(text, **style) if any(style.values()) and not os.environ.get("NO_COLOR") else text


def say(line: str = "", *, err: bool = False, **style: Any) -> None:
    click.echo(styled(plain(line), **style), err=err)


def warn(line: str) -> None:
    say(line, err=True, fg="yellow")


def heading(title: str) -> None:
    say()
    say(title, bold=True)


def paragraph(text: str, indent: str = "  ", **style: Any) -> None:
    for line in text.strip("\n").splitlines():
        say((indent + line.expandtabs(4)).rstrip(), **style)


def pairs(report: dict[str, Any]) -> None:
    for name, value in report.items():
        say(f"{name}: {value}")


def wants_json() -> bool:
    return bool(click.get_current_context().meta.get("json"))


def emit(report: Any, show: Callable[[Any], None] | str = pairs) -> None:
    """With --json, prints the report alone. Otherwise `show` puts it into words, or is those words."""
    if wants_json():
        click.echo(orjson.dumps(report))
    elif isinstance(show, str):
        say(show)
    else:
        show(report)


def table(headings: Sequence[str], rows: Iterable[Sequence[Any]], indent: str = "") -> None:
    """On a terminal the widest columns are cut to fit. Rich's tables would take minutes over a large board."""
    cells = [list(headings), *(["" if cell is None else plain(cell) for cell in row] for row in rows)]
    widths = [max(map(_width, column)) for column in zip(*cells, strict=True)]
    if sys.stdout.isatty():
        room = shutil.get_terminal_size().columns - len(indent) - len(_GAP) * (len(widths) - 1)
        while sum(widths) > room and max(widths) > _NARROWEST_COLUMN:
            widths[widths.index(max(widths))] -= 1
    lines = [[_fit(cell, width) for cell, width in zip(row, widths, strict=True)] for row in cells]
    if sys.stdout.isatty():
        lines[0] = [styled(cell.rstrip(), dim=True) + cell[len(cell.rstrip()) :] for cell in lines[0]]
        lines[1:] = [[styled(cell, fg=_COLOUR_OF.get(cell.rstrip())) for cell in row] for row in lines[1:]]
    click.echo("\n".join((indent + _GAP.join(row)).rstrip() for row in lines))


def _width(text: str) -> int:
    if text.isascii():
        return len(text)
    from rich.cells import cell_len

    return cell_len(text)


def _fit(text: str, width: int) -> str:
    if (spare := width - _width(text)) >= 0:
        return text + " " * spare
    from rich.cells import set_cell_size

    return set_cell_size(text, width - 1) + "…"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def some(names: Sequence[str], most: int = 3) -> str:
    return ", ".join(names[:most]) + (f" and {len(names) - most:,} more" if len(names) > most else "")


def money(cost: float | None) -> str:
    return "" if cost is None else f"{cost:,.2f}" if cost >= 0.1 or not cost else f"{cost:.2g}"


def moment(time: str) -> str:
    return f"{datetime.fromisoformat(time).astimezone():%Y-%m-%d %H:%M:%S %Z}"


def age(time: str) -> str:
    seconds = max(0, int((datetime.now(UTC) - datetime.fromisoformat(time)).total_seconds()))
    size, unit = next((pair for pair in ((86400, "d"), (3600, "h"), (60, "min")) if seconds >= pair[0]), (1, "s"))
    return f"{seconds // size} {unit}"
