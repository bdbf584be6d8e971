"""GitHub issues, from `gh issue list --json`, `gh api` or the REST API."""

import re
from collections.abc import Iterable

from boards.importers.reading import prose, words
from boards.importers.reading.items import Item
from boards.importers.records import Plan, Record, oldest_first, sections
from core import limits

#: An issue's repository in lower case, or "" if the file does not say, and its number.
Address = tuple[str, str]

_URL = re.compile(r"https?://[\w.-]+/(?:api/v3/)?(?:repos/)?([\w.-]+/[\w.-]+)/(?:issues|pulls?)/(\d{1,9})(?:#[\w-]+)?")
_LISTED_PART = re.compile(r"^[ \t]*[-*] \[ \] #(\d{1,9})\b", re.M)


def read(plan: Plan, items: Iterable[Item]) -> None:
    issues: list[tuple[Item, Record]] = []
    keys: dict[Address, str] = {}
    repositories: dict[str, str] = {}
    pull_requests: dict[Address, bool] = {}
    for item in items:
        address = repository, number = _address(item)
        if item.fields.get("pull_request") is not None:
            pull_requests[address] = _is_open(item)
            continue
        # A search may span repositories, whose numbers clash.
        keys[address] = number if repositories.setdefault(number, repository) == repository else "#".join(address)
        issues.append((item, _record(plan, item, keys[address])))
    for item, record in issues:
        _Links(plan, item, record, keys, pull_requests).read()
    plan.records = [record for _, record in issues]
    _read_children(plan, issues, keys)
    if pull_requests:
        plan.warnings.add("pull requests", f"Pull requests are not cards: {len(pull_requests):,} left out.")
    oldest_first(plan.records)


def _address(item: Item, repository: str = "") -> Address:
    match = _URL.match(item.text("html_url", "url"))
    return match[1].lower() if match else repository, item.key("number")


def _is_open(item: Item) -> bool:
    return item.text("state").lower() not in ("closed", "merged") and item.fields.get("closed") is not True


def _record(plan: Plan, item: Item, key: str) -> Record:
    labels = item.texts("labels")
    record = Record(
        item.where,
        key,
        item.text("title"),
        item.text("body"),
        status="open",
        labels=labels + [f"milestone:{title}" for title in item.texts("milestone", "title")],
        tags=item.texts("assignees", "login") + labels,
        identity=item.text("node_id", "id"),
    )
    if not _is_open(item):
        dropped = words.status_of(item.text("stateReason", "state_reason")) == "cancelled"
        record.status = "cancelled" if dropped else "done"
    words.read_labels(plan, record, labels)
    if comments := _comments(item):
        room = max(limits.BODY - len(record.body) - limits.TITLE * 2, 0)
        record.body = sections(("", record.body), ("Comments", comments[:room]))
    return record


def _comments(item: Item) -> str:
    """The REST API gives only their number."""
    comments = (Item(item.where, one) for one in item.entries("comments") if isinstance(one, dict))
    return "\n\n".join(
        f"{''.join(one.texts('author', 'login') or one.texts('user', 'login')) or 'Someone'} wrote:\n{one.text('body')}"
        for one in comments
        if one.text("body")
    )


def _related(item: Item, *names: str) -> list[Item]:
    entries = (entry for name in names for entry in item.entries(name))
    return [Item(item.where, entry if isinstance(entry, dict) else {"number": entry}) for entry in entries]


def _count(item: Item, names: tuple[str, ...], *fields: str) -> int:
    values = (
        summary.get(field) for name in names if isinstance(summary := item.fields.get(name), dict) for field in fields
    )
    return next((value for value in values if isinstance(value, int)), 0)


class _Links:
    """What one issue waits for and blocks. An open blocker that can never be a card here holds it."""

    def __init__(
        self, plan: Plan, item: Item, record: Record, keys: dict[Address, str], pull_requests: dict[Address, bool]
    ) -> None:
        self.plan, self.item, self.record, self.keys, self.pull_requests = plan, item, record, keys, pull_requests
        self.repository = _address(item)[0]

    def read(self) -> None:
        blockers = _related(self.item, "blockedBy", "blocked_by")
        for other in blockers:
            address = _address(other, self.repository)
            if address in self.keys or _is_open(other):
                self._add(address, waits=True, known_open=bool(other.text("state")))
        for other in _related(self.item, "blocking"):
            self._add(_address(other, self.repository), waits=False)
        prose.read(self.plan, self.record, _URL.sub(r"\1#\2", self.record.body), self._add_named)
        counted = _count(
            self.item, ("issue_dependencies_summary", "issueDependenciesSummary"), "blocked_by", "blockedBy"
        )
        if counted > len(set(self.record.waits_for)) and not blockers:
            self.record.doubt(
                "GitHub counts open issues that block it, but the file does not name them. "
                "Export with gh issue list --json, and the field blockedBy."
            )

    def _add_named(self, ref: str, waits: bool) -> None:
        repository, sign, number = ref.partition("#")
        if sign:
            self._add((repository.lower() or self.repository, number), waits=waits)
        elif waits:
            self.record.named_waits = [*self.record.named_waits, ref]

    def _add(self, address: Address, *, waits: bool, known_open: bool = False) -> None:
        repository, number = address
        if key := self.keys.get(address):
            self.record.link([key] if key != self.record.key else [], waits=waits)
        elif address in self.pull_requests:
            if waits and self.pull_requests[address]:
                self.plan.not_understood(self.record, "dependency", f"pull request #{number}")
        elif repository == self.repository and not (known_open and waits):
            self.record.link([number], waits=waits)
        elif waits:
            self.plan.not_understood(self.record, "dependency", f"{repository}#{number}")


def _read_children(plan: Plan, issues: list[tuple[Item, Record]], keys: dict[Address, str]) -> None:
    records = {record.key: record for _, record in issues}
    families: dict[str, set[str]] = {}
    for item, record in issues:
        repository = _address(item)[0]
        parents = [_address(parent, repository) for parent in _related(item, "parent")]
        parents += [(url[1].lower(), url[2]) for url in _URL.finditer(item.text("parent_issue_url"))]
        for address in parents:
            if address in keys or address[0] == repository:
                families.setdefault(keys.get(address, address[1]), set()).add(record.key)
                record.parents = [*record.parents, keys.get(address, address[1])]
        children = [_address(child, repository) for child in _related(item, "subIssues", "sub_issues")]
        # An open box before an issue's number is the older way to list sub-issues.
        listed = [(repository, number) for number in _LISTED_PART.findall(item.text("body"))]
        for key in filter(None, map(keys.get, children + listed)):
            if key not in record.waits_for and key not in record.blocks:
                families.setdefault(record.key, set()).add(key)
                records[key].parents = [*records[key].parents, record.key]
    for item, record in issues:
        summaries = ("sub_issues_summary", "subIssuesSummary")
        here = sum(records[key].status not in ("done", "cancelled") for key in families.get(record.key, ()))
        if _count(item, summaries, "total") - _count(item, summaries, "completed") > here:
            record.doubt("GitHub counts open sub-issues of it that the file does not name.")
