"""A dry run reports what the import then does, whether it works in memory or on a copy of the board."""

import pytest

from boards.models import Card
from core.errors import Refusal

HEAD = "key,title,status,blocked_on,assignee\n"
ROWS = HEAD + "A,One,,,ann\nB,Two,,A,\n"
TASKS = "- [ ] T001 Write the parser\n- [ ] T002 Write the docs\n"
SHOWN = ("key", "title", "status", "priority", "labels", "position", "wave", "hold", "hold_reason")


def outcome(desk, text, **options):
    try:
        return desk.load(text, **options)
    except Refusal as refusal:
        return {"refused": refusal.code}


@pytest.mark.parametrize(
    ("earlier", "text", "refused"),
    [
        ("", ROWS + "C,Three,odd,B,\n", None),
        ("", TASKS, None),
        ("", ROWS + "C,,,,\n", "bad_plan"),
        ("", HEAD + "A,One,,plan#B,\nB,Two,,plan#A,\n", "cycle"),
        (ROWS, ROWS + "C,Three,,B,\n", None),
        (ROWS, HEAD + "A,One,done,,\nC,Three,,A,\n", None),
        (ROWS + "C,Three,,D,\n", HEAD + "D,Four,,C,\n", "cycle"),
        (TASKS, "- [ ] T001 Plan\n- [ ] T002 Write the parser\n- [ ] T003 Write the docs\n", None),
    ],
)
def test_a_dry_run_says_what_the_import_does(desk, earlier, text, refused):
    desk.agent("ann")
    if earlier:
        desk.load(earlier)
    before = list(Card.objects.order_by("id").values())
    said = outcome(desk, text, dry_run=True)
    assert list(Card.objects.order_by("id").values()) == before
    done = outcome(desk, text)
    shown, differing = said.pop("cards", []), {"dry_run": None, "next_step": None}
    assert (said | differing, done.get("refused")) == (done | differing, refused)
    assert len(shown) == sum(done.get(count, 0) for count in ("created", "updated", "unchanged"))
    for one in shown:
        card = desk[one["key"]]
        assert [one[name] for name in SHOWN] == [getattr(card, name) for name in SHOWN]
        assert one["assignee"] == (card.assignee and card.assignee.name)
