"""`dispatcher report`: the morning's summary of a board, as text."""

import re

import click

from dispatcher_project.commands.base import NAME, board_option, command, connect, ref_of
from dispatcher_project.commands.client import Json, route
from dispatcher_project.commands.output import counted, emit, heading, moment, money, paragraph, say, table
from dispatcher_project.commands.status import show_needs
from dispatcher_project.errors import OperatorError
from harness.git import merge_command

_LATEST_FAILURES = 10
_WITH_THEIR_CARD = ("review", "question")


@command()
@board_option("Without it, each board is reported, and --json prints an array.")
@click.option("--since", type=NAME, metavar="TIME", help="Such as '12 hours ago', 'yesterday 18:00' or 2030-01-31.")
def report(board: str | None, since: str | None) -> None:
    """Show what landed, what it cost, what is in review, and what needs a person."""
    start, api = since and _read_time(since), connect()
    slugs = [board] if board else [one["slug"] for one in api.each("boards")]
    reports = [api.get(route("boards", slug, "report"), since=start) for slug in slugs]
    emit(reports[0] if board else reports, lambda _: _show_all(reports))


def _read_time(text: str) -> str:
    import dateparser

    # Year first: 03/04 would otherwise be read one way and meant another.
    if re.search(r"(?<![\d./-])\d\d?[./-]\d\d?\b", text):
        raise OperatorError(f"'{text}' could be day or month first. Write it as 2030-01-31, or name the month.")
    found = dateparser.parse(text, ["%Y-%m-%d"], ["en"], settings={"PREFER_DATES_FROM": "past"})
    if not found:
        raise OperatorError(f"'{text}' is not a time. Try '12 hours ago', 'yesterday 18:00' or 2030-01-31.")
    return found.astimezone().isoformat()


def _show_all(reports: list[Json]) -> None:
    if not reports:
        say("There is no board yet.")
    for number, one in enumerate(reports):
        if number:
            say()
        show_report(one)


def show_report(report: Json, take: str | None = None) -> None:
    """`take` is the git command that takes the work, where the caller knows better than a plain merge."""
    counts = report["counts"]
    since = f" Since {moment(report['since'])}:" if report["since"] else ""
    cancelled = f", {counts['cancelled']:,} cancelled" if counts["cancelled"] else ""
    say(
        f"{report['board']}: {counts['done']:,} of {counted(counts['total'], 'card')} done{cancelled}.{since}",
        bold=True,
    )
    if landed := report["landed"]:
        heading(f"Landed ({counts['landed']:,})")
        rows = (
            [ref_of(one), (one["commit"] or "")[:8], one["agent"], money(one["cost"]), one["title"]] for one in landed
        )
        table(["card", "commit", "agent", "cost", "title"], rows, "  ")
    needs = report["needs_a_person"]
    about_cards = {item["card"]: item for item in needs if item["kind"] in _WITH_THEIR_CARD}
    for title, cards in (("In review", report["in_review"]), ("Questions", report["questions"])):
        if cards:
            heading(title)
        for card in cards:
            say(f"  {ref_of(card)}  {card['title']}")
            paragraph(card["reason"], "    ")
            if item := about_cards.pop(card["id"], None):
                say(f"    {item['cure']}", fg="yellow")
    if failures := report["failures"][-_LATEST_FAILURES:]:
        heading(f"Failed attempts ({counts['failures']:,})")
        rows = ([ref_of(one), one["agent"], one["reason"].strip().partition("\n")[0][:120]] for one in failures)
        table(["card", "agent", "reason"], rows, "  ")
    _show_costs(report["cost_by_agent"])
    show_needs([item for item in needs if item["kind"] not in _WITH_THEIR_CARD or item["card"] in about_cards])
    if report["branch"] and report["branch"]["branch"] and (counts["done"] or counts["in_review"]):
        _show_branch(report["branch"], take)


def _show_costs(agents: list[Json]) -> None:
    if not any(agent["cost"] is not None or agent["tokens"] for agent in agents):
        return
    costs = [agent["cost"] for agent in agents if agent["cost"] is not None]
    heading(f"Cost: {money(sum(costs)) if costs else 'none reported'}")
    rows = ([one["agent"], one["runs"], one["tokens"] and f"{one['tokens']:,}", money(one["cost"])] for one in agents)
    table(["agent", "runs", "tokens", "cost"], rows, "  ")


def _show_branch(branch: Json, take: str | None) -> None:
    check = branch["check"]
    verdict = "No check was run" if not check else f"`{check['command']}` {'passes' if check['passed'] else 'fails'}"
    heading(f"The work is on {branch['branch']}. {verdict} there. To take it:")
    say("  " + (take or merge_command(branch["branch"])))
