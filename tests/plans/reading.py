import io
import json
import textwrap

from boards.importers.meanings import Meanings
from boards.importers.reading.formats import read_plan
from boards.importers.reading.holds import hold_doubtful, report_held
from boards.importers.reading.links import link
from boards.importers.reading.ordering import lay_out


def as_file(content):
    if isinstance(content, dict | list):
        content = json.dumps(content, indent=1)
    return io.BytesIO(content if isinstance(content, bytes) else textwrap.dedent(content).lstrip("\n").encode())


def json_lines(*objects):
    return "\n".join(map(json.dumps, objects))


class Read:
    """A file read, linked and laid out, with no database."""

    def __init__(self, content, order=None, format="", map=()):
        self.plan = read_plan(as_file(content), format, Meanings(given=map))
        self.links = link(self.plan)
        self.unknown = [(one["kind"], one["value"]) for one in report_held(self.plan, hold_doubtful(self.plan))]
        lay_out(self.plan, self.links.waits, order or self.plan.order)
        records = self.plan.records
        self.by_key = {record.key: record for record in records}
        self.keys = [record.key for record in sorted(records, key=lambda record: record.position)]
        self.waits = {
            record.key: sorted(records[target].key for target in targets)
            for record, targets in zip(records, self.links.waits, strict=True)
            if targets
        }
        self.held = [record.key for record in records if record.hold]
        self.warnings = "\n".join(self.plan.warnings.lines())

    def __getitem__(self, key):
        return self.by_key[key]

    def each(self, field):
        return [getattr(self[key], field) for key in self.keys]

    @property
    def waves(self):
        numbers = sorted(set(self.each("wave")))
        return [" ".join(key for key in self.keys if self[key].wave == number) for number in numbers]
