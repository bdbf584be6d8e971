"""A task that a file lists twice, as a summary at its end or two pasted pages do."""

from boards.importers.reading.words import plain
from boards.importers.records import Plan, Record
from boards.models import CLOSED


def fold_duplicates(plan: Plan) -> None:
    """Two entries with one id and title become one card. Without an id, "Run the tests" may well be due twice."""
    first: dict[str, Record] = {}
    replaced: dict[int, Record] = {}
    for record in plan.records:
        earlier = first.setdefault(record.key.lower() or "\0" + record.title.lower(), record)
        if earlier is record or not (record.key or _disagree(earlier, record)):
            continue
        if record.key and not _same_title(earlier, record):
            continue
        if record.key or (earlier.inside is record.inside and earlier.phase == record.phase):
            replaced[id(record)] = earlier
            _join(earlier, record)
        elif earlier.inside is record.inside:
            done, left = (earlier, record) if earlier.status in CLOSED else (record, earlier)
            message = (
                f"{left.where}: {left.title[:60]!r} is open here, but {done.status} at {done.where}. Both are cards."
            )
            plan.warnings.add("tasks listed twice", message)
    if replaced:
        plan.records = [record for record in plan.records if id(record) not in replaced]
        for record in plan.records:
            record.inside = record.inside and replaced.get(id(record.inside), record.inside)


def _disagree(one: Record, other: Record) -> bool:
    return (one.status in CLOSED) != (other.status in CLOSED)


def _same_title(one: Record, other: Record) -> bool:
    shorter, longer = sorted((plain(one.title, 500).split(), plain(other.title, 500).split()), key=len)
    return longer[: len(shorter)] == shorter and one.identity == other.identity


def _join(kept: Record, repeat: Record) -> None:
    if _disagree(kept, repeat):
        done, left = (kept, repeat) if kept.status in CLOSED else (repeat, kept)
        if not kept.doubts:
            kept.doubt(f"It is listed twice: {done.status} at {done.where}, and open at {left.where}.")
        kept.status = left.status
    if repeat.body not in kept.body:
        kept.body = f"{kept.body}\n\n{repeat.body}".lstrip()
    kept.labels += [label for label in repeat.labels if not label.startswith("phase:")]
    for name in ("waits_for", "blocks", "named_waits", "doubts"):
        setattr(kept, name, list(dict.fromkeys((*getattr(kept, name), *getattr(repeat, name)))))
