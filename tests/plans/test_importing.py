import pytest
from django.db import connection

from audit.models import Entry
from boards.importers.records import BadPlan
from boards.importers.writing import new_cards
from boards.lifecycle.boards import create_board
from boards.models import Board, Card
from core.errors import Conflict

PLAN = """
# Tasks: Shop
## Phase 1: Setup
- [x] T001 Lay out the project
- [ ] T002 [P] [H] Add the schema
  - Keep it small
- [ ] T003 [P] [P1] Add the linter
## Phase 2: Cart
- [ ] T004 [US1] Build the cart (depends on T002)
"""
OTHER = """
# Tasks: Sign-in
- [ ] T001 Lay out the project
- [ ] T002 Add passwords (depends on T001)
"""


def warnings(summary):
    return "\n".join(summary["warnings"])


def test_a_card_keeps_what_its_task_said(desk):
    summary = desk.load(PLAN)
    assert [summary[name] for name in ("created", "updated", "unchanged", "dependencies")] == [4, 0, 0, 1]
    assert (desk.board().order, summary["warnings"]) == ("waves", [])
    assert [(c.key, c.status, c.priority, c.position, c.wave, c.labels, c.body) for c in desk.cards()] == [
        ("T001", "done", 0, 1, 1, ["phase:1"], ""),
        ("T002", "todo", 0, 2, 2, ["phase:1", "H"], "- Keep it small"),
        ("T003", "todo", 3, 3, 2, ["phase:1"], ""),
        ("T004", "todo", 0, 4, 3, ["phase:2", "US1", "blocked-on:T002"], ""),
    ]
    assert desk["T004"].open_blockers == 1
    assert Entry.objects.get(action="board.imported").changes["created"] == 4


def test_cards_are_claimable_only_when_asked_and_the_summary_says_how(desk):
    rows = "key,title,labels\nA,One,Claimable\nB,Two,fleet:claimable\nC,Three,\n"
    summary = desk.load(rows)
    assert not any(card.claimable for card in desk.cards())
    assert "--claimable" in summary["next_step"]
    assert desk.counts(rows, claimable=True) == (0, 3, 0)
    assert desk.counts(rows) == (0, 0, 3)
    assert all(card.claimable for card in desk.cards())


def test_a_tag_that_names_one_of_the_owners_agents_pins_the_card(desk):
    ada = desk.agent("Ada")
    desk.load("- [ ] T1 [ada] One\n- [ ] T2 Two, for @ada\n- [ ] T3 [bob] Three, with @ada/cli\n")
    assert [(card.assignee_id, card.pinned) for card in desk.cards()] == [(ada.pk, True), (ada.pk, True), (None, False)]


def test_a_long_title_overflows_into_the_body(desk):
    title = " ".join(["word"] * 200)
    desk.load(f"- [ ] T1 {title}\n  - detail\n")
    assert len(desk["T1"].title) <= 500
    assert desk["T1"].body == f"{title}\n\n- detail"


def test_an_unknown_ref_warns_and_blocks_once_its_card_appears(desk):
    summary = desk.load("key,title,blocked_on\nA,One,Z\n")
    assert ("line 2: A waits for Z" in warnings(summary), summary["dependencies"]) == (True, 0)
    summary = desk.load("key,title,blocked_on\nZ,Last,\nB,Two,A\n")
    assert (summary["dependencies"], desk["A"].open_blockers, desk["B"].open_blockers) == (1, 1, 1)


@pytest.mark.parametrize(
    ("row", "message"),
    [
        ("C,,", "title is empty"),
        ("C,Th\0ree,", "NUL"),
        ("C\0,Three,", "NUL"),
        ("C,Three," + "x" * 200_001, "body is over"),
    ],
    ids=lambda value: value[:12].replace("\0", "_"),
)
def test_a_bad_last_row_stores_nothing_and_names_its_line(desk, monkeypatch, row, message):
    monkeypatch.setattr(new_cards, "BATCH", 1)
    with pytest.raises(BadPlan, match=f"line 4: .*{message}"):
        desk.load(f"key,title,body\nA,One,\nB,Two,\n{row}\n")
    assert not Board.objects.filter(owner=desk.owner).exists()
    assert not Entry.objects.filter(owner_id=desk.owner.pk).exists()


def test_links_resolve_across_batches_and_age_follows_the_file(desk, monkeypatch):
    monkeypatch.setattr(new_cards, "BATCH", 2)
    desk.load("key,title,blocked_on\nA,t,E\nB,t,\nC,t,A\nD,t,\nE,t,B\n")
    assert [card.open_blockers for card in desk.cards()] == [1, 0, 1, 0, 1]
    assert [card.key for card in Card.objects.filter(owner=desk.owner).order_by("created_at", "id")] == list("ABCDE")
    audited = [card for entry in Entry.objects.filter(action="cards.created") for card in entry.changes["cards"]]
    assert sorted(audited) == sorted(card.id for card in desk.cards())


def test_a_cycle_with_cards_already_on_the_board_is_refused(desk):
    desk.load("key,title,blocked_on\nA,One,B\n")
    for dry_run in (True, False):
        with pytest.raises(Conflict, match="cycle"):
            desk.load("key,title,blocked_on\nB,Two,A\n", dry_run=dry_run)
    assert len(desk.cards()) == 1


def test_a_dry_run_shows_the_cards_in_order_and_stores_nothing(desk):
    summary = desk.load(PLAN.replace("the project", "the project (after T004)"), order="sequential", dry_run=True)
    assert [(card["key"], card["position"], card["action"]) for card in summary["cards"]] == [
        (key, position, "created") for position, key in enumerate(["T002", "T003", "T004", "T001"], 1)
    ]
    assert not Board.objects.filter(owner=desk.owner).exists()
    assert not Entry.objects.filter(owner_id=desk.owner.pk).exists()


def test_a_board_with_cards_keeps_its_order_unless_asked(desk):
    desk.load("key,title\nA,One\n")
    assert "keeps its priority order" in warnings(desk.load(PLAN))
    assert desk.board().order == "priority"
    assert "changes from priority to waves" in warnings(desk.load(PLAN, order="plan"))
    assert [card.wave for card in desk.cards()] == [None, 1, 2, 2, 3]


def test_an_empty_board_keeps_an_order_that_its_owner_chose(desk):
    with desk.change() as current:
        create_board(current, "plan", order="sequential")
    assert desk.load("key,title\nA,One\n")["order"] == desk.board().order == "sequential"


@pytest.mark.parametrize("order", ["priority", "sequential", "phases", "plan"])
def test_importing_again_changes_nothing_even_without_the_options(desk, order):
    desk.load(PLAN, order=order, claimable=True)
    before, entries = list(Card.objects.order_by("id").values()), Entry.objects.count()
    summary = desk.load(PLAN)
    assert (summary["unchanged"], summary["warnings"]) == (4, [])
    assert (list(Card.objects.order_by("id").values()), Entry.objects.count()) == (before, entries)


@pytest.mark.parametrize(
    "other",
    [OTHER, OTHER.replace("Sign-in", "Shop").replace("Lay out", "Pick"), "key,title\nT002,Something else\n"],
    ids=["another name", "other titles", "another format"],
)
def test_a_different_plan_with_the_same_keys_is_refused(desk, other):
    desk.load(PLAN)
    with pytest.raises(Conflict, match="--prefix"):
        desk.load(other)
    assert desk["T002"].title == "Add the schema"


def test_a_card_made_by_hand_is_never_overwritten(desk):
    desk.load(PLAN)
    desk.add(key="t005", title="Mine")
    with pytest.raises(Conflict, match="--prefix"):
        desk.load(PLAN + "- [ ] T005 Theirs\n")
    desk.edit("t005", title="Theirs", body="My notes")
    desk.load(PLAN + "- [ ] T005 Theirs\n")
    assert desk["t005"].body == "My notes"


def test_two_checklists_that_share_a_line_are_different_plans(desk):
    desk.load("- [x] Test\n- [ ] Paint\n- [ ] Sand\n")
    with pytest.raises(Conflict, match="--prefix"):
        desk.load("- [ ] Test\n- [ ] Cook\n- [ ] Eat\n")


def test_with_a_prefix_a_second_plan_runs_after_the_first(desk):
    desk.load(PLAN)
    desk.load(OTHER, prefix="auth-")
    assert [(card.key, card.wave) for card in desk.cards()[3:]] == [("T004", 3), ("auth-T001", 4), ("auth-T002", 5)]
    assert desk["auth-T002"].labels == ["blocked-on:auth-T001"]


def test_a_rewritten_plan_updates_its_cards_when_the_owner_says_so(desk):
    desk.load(PLAN)
    desk.load(OTHER, same_plan=True)
    assert desk["T002"].title == "Add passwords (depends on T001)"


def test_a_tracker_item_is_known_by_its_own_id_whatever_its_title(desk):
    desk.load("Summary,Issue key,Issue id\nOld,WEB-1,501\n")
    assert desk.counts("Summary,Issue key,Issue id\nNew,WEB-1,501\n") == (0, 1, 0)
    with pytest.raises(Conflict, match="--prefix"):
        desk.load("Summary,Issue key,Issue id\nElse,WEB-1,77\n")


def test_a_board_that_the_statistics_have_not_seen_is_not_read_once_per_card(desk, monkeypatch):
    def rows_read():
        cursor.execute(
            "SELECT seq_tup_read + idx_tup_fetch FROM pg_stat_xact_user_tables WHERE relname = 'boards_card'"
        )
        return cursor.fetchone()[0]

    monkeypatch.setattr(new_cards, "BATCH", 250)
    chain = "key,title,blocked_on\nK0,First,\n" + "".join(f"K{n},Step,K{n // 2}\n" for n in range(1, 1000))
    desk.load(chain, board="older")
    with connection.cursor() as cursor:
        cursor.execute("ANALYZE boards_card, boards_dependency")
        before = rows_read()
        assert [desk.counts(chain), desk.counts(chain)] == [(1000, 0, 0), (0, 0, 1000)]
        assert rows_read() - before < 20 * 1000
