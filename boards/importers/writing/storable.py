"""Puts a plan's records in the terms of cards."""

from boards import fields, terms
from boards.importers.reading.links import Links
from boards.importers.records import BadPlan, Plan, Record, one_line
from boards.models import Board
from core import limits


def take_other_boards_refs(owner_id: int, links: Links) -> dict[int, list[str]]:
    """Takes the refs of the form BOARD#KEY out of `links.outside`. They get no prefix, and no warning."""
    slugs = {slug.lower() for slug in Board.objects.filter(owner_id=owner_id).values_list("slug", flat=True)}
    taken = {}
    for at, refs in links.outside.items():
        if found := [ref for ref in refs if "#" in ref and ref.partition("#")[0].lower() in slugs]:
            taken[at], links.outside[at] = found, [ref for ref in refs if ref not in found]
    return taken


def make_storable(plan: Plan, links: Links, elsewhere: dict[int, list[str]], prefix: str, *, claimable: bool) -> None:
    """Turns each record's key, title and labels into those of its card."""
    records = plan.records
    stripped = 0
    for record in records:
        record.key = prefix + record.key
        if "\0" in record.key or "\0" in record.title:
            raise BadPlan(f"{record.where}: the id or title has a NUL character.")
        record.hold_reason = record.hold_reason.replace("\0", "")
        _fit_title(record)
    for at, record in enumerate(records):
        labels = record.labels + [terms.BLOCKED_ON + records[target].key for target in links.waits[at]]
        labels += [terms.BLOCKED_ON + prefix + ref for ref in links.outside.get(at, ())]
        if at in elsewhere:
            labels += [terms.BLOCKED_ON + ref for ref in elsewhere[at]]
        if fields.CLAIMABLE.isdisjoint(map(str.lower, record.labels)):
            labels += ["claimable"] if claimable else []
        elif not claimable:
            labels = [label for label in labels if label.lower() not in fields.CLAIMABLE]
            stripped += 1
        record.labels, record.waits_for = fields.clean_labels(labels), ()
    if stripped:
        message = f"The file marks {stripped:,} of its cards claimable, which counts only with --claimable."
        plan.warnings.add("claimable labels", message)


def _fit_title(record: Record) -> None:
    record.title = title = one_line(record.title)
    if len(title) > limits.TITLE:
        cut = title[: limits.TITLE - 1]
        record.title = (cut.rpartition(" ")[0] if " " in cut[-80:] else cut) + "…"
        record.body = f"{title}\n\n{record.body}".rstrip()
