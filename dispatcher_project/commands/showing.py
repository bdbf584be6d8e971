"""One card in full: `show` and `logs`."""

import time

import click

from boards.terms import CLOSED, WAITING
from dispatcher_project.commands.base import command, ref_of, with_card
from dispatcher_project.commands.cards import agent_of, show_list, state_of
from dispatcher_project.commands.client import Client, Json, Unreachable, route
from dispatcher_project.commands.output import emit, heading, moment, money, paragraph, say, table, wants_json

_CHECK_LINES = 20
_WAIT_SECONDS = 20
_DIFF_COLOURS = {"+": "green", "-": "red", "@": "cyan"}


@command()
@with_card
@click.option("--diff", is_flag=True, help="Also print the change, and all that was kept of the check's output.")
def show(api: Client, card: Json, diff: bool) -> None:
    """Show a card, why it waits, its subtasks, comments and runs, and the evidence of the latest."""
    path = route("cards", card["id"])
    lists = {name: list(api.each(f"{path}/{name}")) for name in ("runs", "comments")}
    lists["subtasks"] = list(api.each("cards", parent=card["id"]))
    parent = card["parent"] and api.find(route("cards", card["parent"]))
    emit(card | api.get(f"{path}/why") | lists, lambda report: _show(report, parent, diff))


def _show(card: Json, parent: Json | None, in_full: bool) -> None:
    say(f"{ref_of(card)}  {card['title']}", bold=True)
    facts = [state_of(card), f"on {card['board']}", f"priority {card['priority']}", agent_of(card), card["id"]]
    say(" · ".join(filter(None, facts)))
    if parent:
        say(f"part of {ref_of(parent)}  {parent['title']}", dim=True)
    if card["labels"]:
        say(f"labels: {', '.join(card['labels'])}", dim=True)
    if card["body"]:
        say()
        paragraph(card["body"])
    if card["status"] not in CLOSED:
        heading("Why it waits")
        for reason in card["reasons"] or [{"detail": "Nothing holds it back: it is ready."}]:
            paragraph(reason["detail"])
    if card["subtasks"]:
        heading("Subtasks")
        show_list(card["subtasks"], "  ")
    if card["comments"]:
        heading("Comments")
    for comment in card["comments"]:
        say(f"  {comment['author']}, {moment(comment['created_at'])}", dim=True)
        paragraph(comment["body"], "    ")
    if runs := [run for run in card["runs"] if run["claimed_at"]]:
        heading("Runs")
        table(["started", "agent", "kind", "outcome", "cost", "note"], map(_run_row, runs), "  ")
        # A review has no result or evidence of its own, and its reasons are among the comments.
        if ended := [run for run in runs if run["ended_at"] and run["kind"] != "review"]:
            _show_latest(ended[-1], in_full)


def _run_row(run: Json) -> list[str]:
    note = (run["reason"] or run["result"] or "").strip().partition("\n")[0][:100]
    return [moment(run["claimed_at"]), run["agent"], run["kind"], run["state"], money(run["cost"]), note]


def _show_latest(run: Json, in_full: bool) -> None:
    reason = "Question" if run["state"] == "asked" else "Reason"
    for title, name in (("Result", "result"), (reason, "reason"), ("Answer", "answer"), ("To be reviewed", "review")):
        if run.get(name):
            heading(title)
            paragraph(run[name])
    if not (evidence := run.get("evidence")):
        return
    heading("Evidence")
    if evidence.get("commit"):
        say(f"  commit {evidence['commit'][:12]} on {evidence.get('branch')}")
    if evidence.get("saved"):
        say(f"  work saved as {evidence['saved']}")
    if (check := evidence.get("check")) and check.get("command"):
        verdict, colour = ("passed", "green") if check["passed"] else ("failed", "red")
        say(f"  check {verdict}: {check['command']}", fg=colour)
        if in_full or not check["passed"]:
            paragraph("\n".join((check.get("output") or "").splitlines()[0 if in_full else -_CHECK_LINES :]), "    ")
    lines = (evidence.get("diff") or "").splitlines()
    if in_full and lines:
        say()
    for line in lines:
        if in_full:
            say(line.expandtabs(4), fg=_DIFF_COLOURS.get(line[:1]))
        elif line.startswith("diff --git "):
            say(f"  changed {line.rpartition(' b/')[2]}")


@command()
@with_card
@click.option(
    "--follow", "-f", is_flag=True, help="Go on until the run ends. A card that waits is followed once it starts."
)
@click.option("--run", metavar="ID", help="An earlier run, rather than the latest.")
def logs(api: Client, card: Json, follow: bool, run: str | None) -> None:
    """Print what an agent wrote while it worked on a card."""
    path = route("cards", card["id"])
    while follow and not run and card["status"] in WAITING and not card["hold"]:
        time.sleep(0.5)
        card, before = api.get(path), card
        if card["attempts"] != before["attempts"]:
            break
    kept, after, wait = [], 0, 0
    while True:
        try:
            page = api.get(f"{path}/log", run=run, after=after, wait=wait)
        except Unreachable:
            if not wait:
                raise
            time.sleep(1)
            continue
        for line in page["lines"]:
            after = line["n"]
            if wants_json():
                kept.append(line)
            else:
                say(line["text"].expandtabs(4))
        if not page["lines"] and not (follow and page["live"]):
            break
        # Without a server, nothing would end a wait early.
        run, wait = page["run"], follow * (_WAIT_SECONDS if api.url else 1)
    emit({"run": page["run"], "lines": kept}, lambda _: None if after else say("Nothing was logged.", err=True))
