"""A claim as the text that a command reads on its standard input."""

import json
import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from harness import briefs
from harness.server import Json

RESUMING = "You are back on this card. Its folder and what it says may have changed, so here it is as it stands.\n\n"
_ANSWER_AGAIN = "Then give your whole account of the card again, and end it with its `DISPATCHER:` line as before."
_HEADINGS = {"work": "Your card", "review": "The card under review", "answer": "The question"}
_AFTER_NOTE = {
    "rejected": "That note begins with a reviewer's reason for sending the work back. Put that right.",
    "split": "Those subtasks have ended, and their results are above. Do what is left of the card, if anything.",
}


@dataclass(frozen=True)
class Situation:
    """What the command should know about where it runs."""

    in_worktree: bool = False
    check: str = ""
    may_fail: bool = False
    continues: bool = False
    plan_file: str | None = None
    env: Mapping[str, str] = field(default_factory=dict)
    read_only: bool = False
    on_bus: bool = False
    lacks_change: bool = False


def prompt_for(card: Json, context: Json, situation: Situation, budget: float | None = None, kind: str = "work") -> str:
    parts = [briefs.opening(kind, bool(context.get("may_split")))]
    if notices := list(_notices(situation) if kind == "work" else _notices_for_looking(situation)):
        parts += ["# How the work is handed in" if kind == "work" else "# The folder", "\n".join(notices)]
    if budget is not None:
        parts.append(f"The budget has {budget:.2f} left. The run is stopped when that is spent.")
    if context["instructions"]:
        parts += ["# Instructions for this board", quoted(context["instructions"])]
    if context["plan"]:
        parts += ["# The plan that the card is part of", quoted(context["plan"])]
    parts += [f"# {_HEADINGS[kind]}: {_name(card['id'], card['key'])}", quoted(f"{card['title']}\n\n{card['body']}")]
    if card["labels"]:
        parts.append(f"Labels: {_inline(card['labels'])}")
    parts += _background(context, kind)
    if kind == "review":
        parts += _under_review(context["review"])
    return "\n\n".join(parts) + "\n"


def _background(context: Json, kind: str) -> Iterator[str]:
    if context["results"]:
        yield "# Results of the cards it waited for"
    for earlier in context["results"]:
        yield f"## {_name(earlier['card'], earlier['key'])}: {_inline(earlier['title'])}"
        yield quoted(earlier["result"] or "(no result was recorded)")
    # A question has its own section, and so has the work under review.
    elsewhere = ("asked", "completed") if kind == "review" else ("asked",)
    if notes := [note for note in context["notes"] if note["outcome"] not in elsewhere]:
        yield "# Notes from earlier attempts"
    for note in notes:
        landed = f", landed as {_inline(note['commit'])}" if note.get("commit") else ""
        yield from (f"## {_inline(note['agent'])}, {note['outcome']}{landed}", quoted(note["text"]))
        if kind == "work" and note["outcome"] in _AFTER_NOTE:
            yield _AFTER_NOTE[note["outcome"]]
    if context["questions"]:
        yield "# Questions that were asked, and their answers"
    for asked in context["questions"]:
        project = f" to the project {_inline(asked['project'])}" if asked.get("project") else ""
        yield from (f"## Question{project}", quoted(asked["question"]), "## Answer")
        yield quoted(asked["answer"] or "(none was given, so decide for yourself)")
    if context["comments"]:
        omitted = context["comments_omitted"]
        yield "# Comments" + (f" (without the {omitted} earliest)" if omitted else "")
    for comment in context["comments"]:
        yield from (f"## {_inline(comment['author'])}", quoted(comment["body"]))


def _under_review(review: Json) -> Iterator[str]:
    evidence = review["evidence"] or {}
    yield f"# The work of {_inline(review['agent'])}, which you are to judge"
    yield from ("## Its account", quoted(review["result"] or "(no result was recorded)"))
    if (check := evidence.get("check")) and check["command"]:
        yield f"## The check, which {'passed' if check['passed'] else 'failed'}"
        yield quoted(f"$ {check['command']}\n{check['output']}")
    yield f"## The change, {_inline(evidence['commit'])}" if evidence.get("commit") else "## The change"
    yield quoted(evidence["diff"]) if evidence.get("diff") else "No diff was recorded."


def additions(updates: Sequence[Json], request: str) -> str:
    """What has come up since the prompt. It follows the prompt, or stands alone in a session that has had it."""
    parts = []
    if updates:
        parts += ["# News from the people who own this card", "It overrules the card. Make your work agree with it."]
    for update in updates:
        parts += [f"## {_inline(update['author'])}, {update['kind']}", quoted(update["text"])]
    if request:
        parts += ["# To put right first", "Your work so far is in the folder.", request]
    return "\n" + "\n\n".join([*parts, _ANSWER_AGAIN]) + "\n" if parts else ""


def repair(problem: str, output: str) -> str:
    return f"{problem}\n\n{quoted(output)}"


def quoted(text: str) -> str:
    """The fence is longer than any in the text, so the text cannot end its block and pose as another section."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}\n{text.rstrip()}\n{fence}"


def _notices(situation: Situation) -> Iterator[str]:
    if situation.in_worktree:
        yield (
            "The folder is a git worktree of your own, with the finished cards' work in it. Leave your changes "
            "uncommitted, and do not switch branch, stash or push: they are committed for you."
        )
    if situation.continues:
        yield "An earlier run's unfinished work on this card is in the folder. Go on from it."
    if situation.plan_file:
        yield f"Do your card's task alone. It is marked as done in {_inline(situation.plan_file)} for you."
    if situation.on_bus:
        yield (
            "If you ask a linked project and its answer is pending, do not guess, and do not keep waiting. Do what you "
            "can without it, and end with `DISPATCHER: question`. Your work is kept, and you go on with the answer."
        )
    if situation.check:
        rule = "This card is `tests-first`, so it may leave this" if situation.may_fail else "Your work must pass this"
        yield f"{rule} check{' failing' * situation.may_fail}, which you may run as it is written:"
        yield quoted(situation.check)


def _notices_for_looking(situation: Situation) -> Iterator[str]:
    if situation.in_worktree:
        yield "It is a git worktree of your own, and changes to it are dropped. Do not switch branch, stash or push."
    else:
        yield "It is the project's own folder, where others may be at work. Change nothing in it."
    if situation.lacks_change:
        yield "The change was made in another clone and is not in this folder, so judge it by its diff."
    if situation.check:
        yield from ("You may run the project's check as it is written:", quoted(situation.check))


def _name(card_id: str, key: str | None) -> str:
    return f"{card_id}, key {_inline(key)}" if key else card_id


def _inline(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)
