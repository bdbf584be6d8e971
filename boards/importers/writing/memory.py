"""Stores what a board keeps of a plan beside its cards: the text around the tasks, the file's path and the map."""

from pathlib import PurePosixPath

from boards.importers.merging.snapshot import digest
from boards.importers.models import ImportChoices, PlanText
from boards.importers.records import Plan
from boards.models import Board
from core import sql
from core.change import Change, apply_fields

# The files that each tool keeps beside its list of tasks.
_COMPANIONS = {
    "speckit": ("spec.md", "plan.md"),
    "kiro": ("requirements.md", "design.md"),
    "openspec": ("proposal.md", "design.md"),
}
_FORGET_UNUSED = """
DELETE FROM importers_plantext WHERE board_id = %(board)s::bigint AND digest IN (
    SELECT digest FROM importers_plantext WHERE board_id = %(board)s::bigint
    EXCEPT SELECT jsonb_array_elements_text(source -> 'plan' -> 'context') COLLATE "C" FROM boards_card
           WHERE board_id = %(board)s::bigint)
"""


def add_path(plan: Plan, choices: ImportChoices, name: str, path: str) -> str:
    """Tells each task where its plan is, and returns that path. A bare file name does not replace a known path."""
    if plan.order != "plan" and plan.format not in ("ralph", "taskmaster"):
        return ""
    known = choices.paths.get(name, "")
    if not (path := known if path in ("", PurePosixPath(known).name) else path):
        return ""
    text, file = f"This task is part of the plan in {path}.", PurePosixPath(path)
    if file.name == "tasks.md" and plan.format in _COMPANIONS:
        text += (
            f" Also read {' and '.join(str(file.with_name(one)) for one in _COMPANIONS[plan.format])}, if they exist."
        )
    for record in plan.records:
        record.context = (text, *record.context)
    return path


def store_texts(board: Board, plan: Plan) -> None:
    """Call this once the cards name their texts."""
    texts = {digest(text): text for text in {text for record in plan.records for text in record.context}}
    stored = set(PlanText.objects.filter(board=board).values_list("digest", flat=True))
    new = [
        PlanText(board=board, digest=key, text=text.replace("\0", ""))
        for key, text in texts.items()
        if key not in stored
    ]
    PlanText.objects.bulk_create(new, batch_size=1000)
    if new and stored:
        sql.execute(_FORGET_UNUSED, board=board.pk)


def store_choices(change: Change, board: Board, choices: ImportChoices, plan: Plan, paths: dict[str, str]) -> None:
    if changes := apply_fields(choices, {"meanings": plan.meanings.known, "paths": choices.paths | paths}):
        choices.board = board
        choices.save()
        if "meanings" in changes:
            change.record("board.edited", {"map": changes["meanings"]}, board=board.slug)
