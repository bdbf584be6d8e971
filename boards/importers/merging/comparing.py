"""Pairs each task of a file with its card. A card follows its task, also when the plan is numbered afresh."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field
from itertools import count

from boards.eligibility import listed
from boards.importers.merging import matching
from boards.importers.merging.matching import Match
from boards.importers.merging.snapshot import Snapshot
from boards.importers.models import DeletedTask
from boards.importers.records import Plan, quoted, slug
from boards.models import CLOSED, WAITING, Board
from core import limits

# Comparing every two titles is quadratic, so past this many pairs only equal titles are the same task.
_MOST_PAIRS = 40_000


@dataclass
class Comparison:
    #: For each record, its card.
    matches: list[Match | None]
    #: The records whose cards were deleted here, and stay so.
    deleted: set[int] = field(default_factory=set)
    #: The plan's cards whose tasks have left the file.
    dropped: list[Match] = field(default_factory=list)
    #: The new key of each card that needs one, by id.
    new_keys: dict[str, str] = field(default_factory=dict)
    #: The cards on whose status, which agents change, the outcome rests.
    rests_on: set[str] = field(default_factory=set)


def compare(board: Board, plan: Plan, name: str, *, same_plan: bool, restore_deleted: bool) -> Comparison:
    records = plan.records
    deleted = [] if restore_deleted else _deleted(board, plan)
    if not deleted and not board.cards.exists():
        return Comparison([None] * len(records))
    holders = matching.find(board, [record.key for record in records], matching.kind_of(plan))
    by_key = [
        None if holder and matching.only_shares_key(plan, record, holder) else holder
        for record, holder in zip(records, holders, strict=True)
    ]
    earlier = next((match.snapshot.plan for match in by_key if match and match.snapshot), name)
    others = matching.others_of_plan(board, plan, earlier, by_key)

    matches = list(by_key)
    gone = {match.key.lower(): match for match in deleted if match.key}
    for at, record in enumerate(records if gone else ()):
        match = gone.get(record.key.lower())
        if not match or matches[at] or not (_is_of(match, earlier) or match.title == record.title):
            continue
        if matching.is_same_task(record, match) or not _is_numbered_afresh(plan):
            matches[at] = gone.pop(record.key.lower())
    _leave_out_by_title(plan, matches, earlier, [match for match in deleted if not match.key])
    # A file that shares no key with the plan's cards is another plan, or another part of it.
    overlaps = same_plan or any(matches)
    if (earlier == name or same_plan) and (_is_numbered_afresh(plan) or plan.format in matching.PLAIN_ROWS):
        spare = [*others, *(match for match in gone.values() if _is_of(match, earlier))]
        _follow_titles(plan, matches, earlier, [one for one in spare if overlaps or one.key == slug(one.title_in_file)])
    if not same_plan:
        matching.check_same_plan(board, plan, name, matches, len(_unmatched([*others, *by_key], matches)))

    found = Comparison(matches)
    for at, match in enumerate(matches):
        if match and not match.id:
            matches[at] = None
            found.deleted.add(at)
    if _is_numbered_afresh(plan):
        _part_from_finished(plan, found)
    if overlaps and not plan.partial:
        found.dropped = _unmatched([*others, *by_key], matches)
    _give_keys(board, plan, found, holders)
    return found


def _is_numbered_afresh(plan: Plan) -> bool:
    """A tracker never gives an id to another item, but a tool that writes a plan again starts from 1."""
    return plan.order == "plan" or plan.format in ("taskmaster", "ralph")


def _is_of(match: Match, name: str) -> bool:
    return match.snapshot is not None and match.snapshot.plan == name


def _unmatched(cards: list[Match | None], matches: list[Match | None]) -> list[Match]:
    matched = {match.id for match in matches if match}
    return [card for card in cards if card and card.id not in matched]


def _deleted(board: Board, plan: Plan) -> list[Match]:
    kind = matching.kind_of(plan)
    rows = DeletedTask.objects.filter(board=board, source__has_key=kind).order_by("id").values_list("key", "source")
    snapshots = ((key, Snapshot(**source[kind])) for key, source in rows)
    return [Match("", key, snapshot.title, "", 0, None, snapshot) for key, snapshot in snapshots]


def _leave_out_by_title(plan: Plan, matches: list[Match | None], name: str, deleted: list[Match]) -> None:
    """Of a card that version 0.1.0 deleted, only the title is known, and perhaps the plan."""
    by_title = defaultdict(list)
    for match in deleted:
        if _is_of(match, name) or _is_of(match, ""):
            by_title[match.title].append(match)
    for at, record in enumerate(plan.records if by_title else ()):
        if not matches[at] and by_title.get(record.title):
            matches[at] = by_title[record.title].pop()


def _follow_titles(plan: Plan, matches: list[Match | None], name: str, spare: list[Match]) -> None:
    """Gives a record the card of its title, in place of the card of its key."""
    if plan.laid_out:
        return
    unsure = []
    for at, (record, match) in enumerate(zip(plan.records, matches, strict=True)):
        if not match or (record.title != match.title_in_file and _is_of(match, name)):
            unsure.append(at)
            spare += [match] if match else []
    if not spare:
        return
    records, cards = defaultdict(list), defaultdict(list)
    for at in unsure:
        records[matching.gist(plan.records[at].title)].append(at)
    for card in sorted(spare, key=lambda card: card.position):
        cards[matching.gist(card.title_in_file)].append(card)
    followed: dict[int, Match] = {}
    for title in [title for title in records if len(records[title]) == len(cards.get(title, ()))]:
        followed.update(zip(records.pop(title), cards.pop(title), strict=True))
    if len(records) * len(cards) <= _MOST_PAIRS and _is_numbered_afresh(plan):
        # A card that suits the record of its own key stays with it.
        for title, (at, *more) in list(records.items()):
            match = None if more else matches[at]
            own = matching.gist(match.title_in_file) if match else ""
            if match and cards.get(own) == [match] and matching.is_same_task(plan.records[at], match):
                del records[title], cards[own]
        alike = [(a, b) for a in records for b in cards if matching.are_alike(a, b)]
        uses = Counter(title for pair in alike for title in set(pair))
        for a, b in alike:
            if uses[a] == uses[b] == len(records[a]) == len(cards[b]) == 1:
                followed[records[a][0]] = cards[b][0]
    taken = set(map(id, followed.values()))
    for at in unsure:
        matches[at] = followed.get(at) or (None if id(matches[at]) in taken else matches[at])


def _part_from_finished(plan: Plan, found: Comparison) -> None:
    """An open task must not count as done because other work was done under its number."""
    for at, (record, match) in enumerate(zip(plan.records, found.matches, strict=True)):
        if match and record.status not in CLOSED and not matching.is_same_task(record, match):
            found.rests_on.add(match.id)
            if match.status not in (*WAITING, "blocked"):
                found.matches[at] = None
                plan.warnings.add(
                    "new tasks under old keys",
                    f"{record.where}: {record.key} is a new card. The one that had this key, {quoted(match.title)}, "
                    f"stays {match.status}.",
                )


def _give_keys(board: Board, plan: Plan, found: Comparison, by_key: list[Match | None]) -> None:
    moved = []
    for record, match, holder in zip(plan.records, found.matches, by_key, strict=True):
        if match and match is not holder:
            found.new_keys[match.id] = record.key
            moved.append(f"{match.key} is now {record.key}")
    if moved:
        plan.warnings.add("new keys", f"These cards follow their tasks to new keys: {listed(moved)}.")
    for card in _unmatched(by_key, found.matches):
        keys = (f"{card.key[: limits.KEY - 10]}~old{number if number > 1 else ''}" for number in count(1))
        found.new_keys[card.id] = card.key = next(key for key in keys if matching.find(board, [key]) == [None])
