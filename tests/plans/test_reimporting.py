import random

import pytest

from boards.lifecycle import cards
from tests.plans.test_importing import OTHER, PLAN, warnings


def keys(desk):
    return " ".join(card.key for card in desk.cards())


def test_an_edited_file_updates_its_cards(desk):
    desk.load(PLAN)
    edited = PLAN.replace("[H] Add the schema", "[M] Draw the tables").replace("[ ] T003", "[x] T003")
    assert desk.counts(edited.replace("on T002", "on T003") + "- [ ] T005 Pay\n") == (1, 3, 1)
    assert (desk["T002"].title, desk["T002"].labels) == ("Draw the tables", ["phase:1", "M"])
    assert (desk["T003"].status, desk["T004"].open_blockers, desk["T005"].wave) == ("done", 0, 4)


@pytest.mark.parametrize("status", ["done", "cancelled", "in_review"])
def test_finished_work_is_never_reopened(desk, status):
    desk.load(PLAN)
    desk.edit("T002", status=status)
    desk.load(PLAN)
    desk.load(PLAN.replace("[x] T001", "[ ] T001").replace("[ ] T002", "[-] T002"))
    desk.load(PLAN)
    assert (desk["T001"].status, desk["T002"].status) == ("done", status)


def test_edits_made_here_survive_and_a_clash_is_named(desk):
    desk.agent("ada")
    plan = PLAN.replace("[H]", "[H] [ada]")
    desk.load(plan, claimable=True)
    desk.edit("T001", status="todo")
    desk.edit("T002", title="Mine", priority=9, labels=["mine"], assignee_id=None, wave=3)
    assert desk.counts(plan, claimable=True) == (0, 0, 4)

    summary = desk.load(plan.replace("Add the schema", "[new] Add the schema, twice").replace("small", "tiny"))
    card = desk["T002"]
    assert (card.title, card.priority, card.labels, card.pinned, card.wave) == ("Mine", 9, ["mine", "new"], False, 3)
    assert (card.body, desk["T001"].status) == ("- Keep it tiny", "todo")
    assert "T002 keeps the title" in warnings(summary)


@pytest.mark.parametrize("hold", ["attempts", "manual", "drained"])
def test_a_held_card_stays_held_whatever_the_file_now_says(desk, hold):
    desk.agent("ada")
    rows = "key,title,status,assignee,hold,body\nA,One,{},{},{},{}\n"
    desk.load(rows.format("todo", "", "", "old"), claimable=True)
    desk.edit("A", hold=hold, attempts=3)
    for status, agent, held in [("todo", "", ""), ("ready", "ada", hold), ("backlog", "", ""), ("todo", "", "")]:
        desk.load(rows.format(status, agent, held, "new"), claimable=True)
        card = desk["A"]
        assert (card.hold, card.attempts, card.candidate, card.body) == (hold, 3, False, "new")


def test_work_that_the_file_defers_is_held_until_the_file_takes_it_up(desk):
    for status, hold in [("pending", ""), ("deferred", "backlog"), ("pending", "")]:
        desk.load({"tasks": [{"id": 1, "title": "One", "status": status}]})
        assert desk["1"].hold == hold


def test_a_task_inserted_in_the_file_takes_its_place_and_a_later_plan_makes_room(desk):
    desk.load(PLAN, order="sequential")
    desk.load(OTHER, prefix="b-")
    desk.load(PLAN.replace("## Phase 2", "- [ ] T003a Squeeze in\n## Phase 2") + "- [ ] T005 Pay\n")
    assert keys(desk) == "T001 T002 T003 T003a T004 T005 b-T001 b-T002"
    assert desk.counts(OTHER, prefix="b-") == (0, 0, 2)
    desk.load(OTHER.replace("- [ ] T002", "- [ ] T009 Between\n- [ ] T002"), prefix="b-")
    assert keys(desk).endswith("T005 b-T001 b-T009 b-T002")


def test_a_task_dropped_from_the_file_keeps_its_place_and_is_named(desk):
    desk.load(PLAN, order="sequential")
    summary = desk.load(PLAN.replace("- [ ] T003 [P] [P1] Add the linter\n", ""))
    assert [(card.key, card.position) for card in desk.cards()] == [(f"T00{n}", n) for n in (1, 2, 3, 4)]
    assert "left on the board: T003" in warnings(summary)


def test_a_shorter_tracker_export_moves_no_card(desk):
    desk.load([{"number": n, "title": f"Issue {n}"} for n in (3, 2, 1)])
    assert desk.counts([{"number": n, "title": f"Issue {n}"} for n in (4, 3)]) == (1, 0, 1)
    assert keys(desk) == "1 2 3 4"


@pytest.mark.parametrize("order", ["sequential", "plan"])
def test_however_two_plans_are_edited_each_runs_in_its_files_order(desk, order):
    chance = random.Random(8)
    plans = {prefix: list(range(6)) for prefix in ("a-", "b-")}
    for fresh in range(6, 30):
        prefix = chance.choice(list(plans))
        numbers = plans[prefix]
        numbers.insert(chance.randrange(6), numbers.pop(chance.randrange(6)) if chance.random() < 0.5 else fresh)
        if len(numbers) > 6 and chance.random() < 0.5:
            numbers.pop(chance.randrange(7))
        desk.load("".join(f"- [ ] T{n} Task {n}.\n" for n in numbers), prefix=prefix, order=order)
        stages = {card.key: card.stage for card in desk.cards()}
        assert len(set(stages.values())) == len(stages)
        assert sorted(numbers, key=lambda n: stages[f"{prefix}T{n}"]) == numbers


def numbered(*titles):
    return "".join(f"- [ ] T00{number} {title}\n" for number, title in enumerate(titles, 1))


def test_progress_follows_a_task_to_its_new_number(desk):
    desk.load(numbered("Dig", "Sow", "Water the beds", "Reap (depends on T003)"))
    for key in ("T001", "T002", "T003"):
        desk.edit(key, status="done")
    watered = desk["T003"].id
    desk.add(key="mine", title="Mine", labels=["blocked-on:T004"])
    regenerated = numbered("Dig", "Sow", "Weed", "Water all the beds", "Reap (depends on T004)")
    assert desk.counts(regenerated) == (1, 2, 2)
    assert [(card.key, card.status) for card in desk.cards()[2:5]] == [
        ("T003", "todo"),
        ("T004", "done"),
        ("T005", "todo"),
    ]
    assert (desk["T004"].id, desk["T005"].open_blockers) == (watered, 0)
    assert (desk["mine"].labels, desk["mine"].open_blockers) == (["blocked-on:T005"], 1)
    assert desk.counts(regenerated) == (0, 0, 5)


def test_a_new_task_in_a_finished_ones_place_is_not_done(desk):
    desk.load(numbered("Dig", "Sow", "Create the User model"))
    desk.edit("T003", status="done")
    desk.load(numbered("Dig", "Sow", "Create the Order model"))
    assert (desk["T003"].status, desk["T003~old"].status) == ("todo", "done")


def test_however_a_plan_is_renumbered_each_task_keeps_its_card(desk):
    chance, titles, ids = random.Random(3), ["Dig", "Sow", "Weed", "Water", "Reap", "Sell"], {}
    for _ in range(8):
        chance.shuffle(titles)
        desk.load(numbered(*titles[:5]))
        for number, title in enumerate(titles[:5], 1):
            card = desk[f"T00{number}"]
            assert (card.title, card.id) == (title, ids.setdefault(title, card.id))
            desk.edit(card.key, status="done")


def test_a_deleted_card_stays_deleted_until_it_is_asked_for(desk):
    desk.load(numbered("Dig", "Sow", "Reap"))
    with desk.change() as current:
        cards.delete_cards(current, [desk["T002"]])
    assert "--restore-deleted" in warnings(desk.load(numbered("Dig", "Sow", "Reap")))
    desk.load(numbered("Dig", "Weed", "Sow", "Reap"))
    assert [card.title for card in desk.cards()] == ["Dig", "Weed", "Reap"]
    assert desk.counts(numbered("Dig", "Weed", "Sow", "Reap"), restore_deleted=True)[0] == 1
    assert [card.title for card in desk.cards()] == ["Dig", "Weed", "Sow", "Reap"]


def test_an_item_that_has_left_the_file_is_held_once_and_freed_if_it_returns(desk):
    issues = [{"number": n, "title": f"Issue {n}"} for n in (1, 2, 3)]
    desk.load(issues)
    assert desk.load(issues[:1])["held"] == 2
    assert "no longer in the file" in desk["2"].hold_reason
    desk.edit("3", hold="", hold_reason="")
    desk.load(issues[:2])
    assert [card.hold for card in desk.cards()] == ["", "", ""]


def test_a_plan_gets_its_order_on_a_board_whose_cards_are_all_finished(desk):
    desk.load("key,title,status\nA,One,done\n")
    assert (desk.load(PLAN)["warnings"], desk.board().order, desk["T004"].wave) == ([], "waves", 3)
