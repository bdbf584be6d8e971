import random

import pytest

from boards.importers.records import BadPlan
from tests.plans.reading import Read

PLAN = """
    # Tasks: Shop
    ## Phase 1: Setup
    - [ ] T1 a
    - [ ] T2 [P] b
    - [ ] T3 [P] c
    ## Phase 2: Cart
    ### Tests
    - [ ] T4 [P] d
    - [ ] T5 [P] e
    ### Code
    - [ ] T6 [P] f
    - [ ] T7 g
    - [ ] T8 [P] h
"""


def test_under_plan_only_parallel_neighbours_under_one_heading_share_a_wave():
    assert Read(PLAN).waves == ["T1", "T2 T3", "T4 T5", "T6", "T7", "T8"]


def test_under_phases_each_phase_is_a_wave():
    assert Read(PLAN, "phases").waves == ["T1 T2 T3", "T4 T5 T6 T7 T8"]


@pytest.mark.parametrize("order", ["sequential", "priority"])
def test_the_other_orders_keep_file_order_and_have_no_waves(order):
    plan = Read(PLAN, order)
    assert (plan.keys, set(plan.each("wave"))) == ([f"T{n}" for n in range(1, 9)], {None})


def test_a_task_that_depends_on_a_later_one_is_put_off_and_nothing_starts_early():
    edited = PLAN.replace("T1 a", "T1 a (depends on T4)")
    assert Read(edited).waves == ["T2 T3", "T4 T5", "T1", "T6", "T7", "T8"]
    assert Read(edited, "phases").waves == ["T2 T3", "T4 T5 T6 T7 T8 T1"]
    assert Read(edited, "sequential").keys[:5] == ["T2", "T3", "T4", "T1", "T5"]


def test_a_stated_cycle_among_unfinished_tasks_fails_with_its_line():
    with pytest.raises(BadPlan, match=r"line 3: .* B → C → B"):
        Read("key,title,blocked_on\nA,a,B\nB,b,C\nC,c,B\n")


def test_a_cycle_through_finished_work_is_cut_there():
    assert Read("key,title,status,blocked_on\nA,a,done,B\nB,b,todo,A\n").waits == {"A": ["B"]}


def test_a_stated_dependency_wins_over_a_parent_waiting_for_its_child():
    plan = Read("key,title,parent,blocked_on\nE,e,,\nA,a,E,E\nB,b,E,\n")
    assert plan.waits == {"A": ["E"], "E": ["B"]}
    assert "E does not wait for A" in plan.warnings


def test_grandchildren_wait_for_what_their_ancestors_wait_for():
    plan = Read("key,title,parent,blocked_on\nG,g,C,\nC,c,E,\nE,e,,X\nX,x,,\n")
    assert plan.waits == {"G": ["X"], "C": ["G", "X"], "E": ["C", "X"]}


def test_a_repeated_id_keeps_both_tasks_and_a_ref_means_the_nearest_above():
    plan = Read("- [ ] T1 a\n- [ ] T2 b (depends on T1)\n- [ ] T1 c\n- [ ] T3 d (depends on T1)\n")
    assert plan.waits == {"T2": ["T1"], "T3": ["T1~2"]}
    assert "line 3: T1 is also the id at line 1" in plan.warnings


def test_a_very_long_backward_chain_is_ordered():
    rows = "".join(f"K{n},t,K{n + 1}\n" for n in range(5000))
    assert Read(f"key,title,blocked_on\n{rows}", "sequential").keys == [f"K{n}" for n in reversed(range(5000))]


@pytest.mark.parametrize("order", ["sequential", "phases", "plan"])
def test_no_card_ever_waits_for_a_later_one(order):
    chance = random.Random(3)
    for _ in range(60):
        rank = chance.sample(range(15), 15)
        lines, stated = [], []
        for n in range(15):
            needs = [other for other in range(15) if rank[other] < rank[n] and chance.random() < 0.15]
            stated += [(f"T{n}", f"T{other}") for other in needs]
            lines += [f"## Phase {n}"] * (chance.random() < 0.2)
            indent, tag = chance.choice(["", "", "  "]) * bool(n), chance.choice(["", "[P]"])
            lines.append(f"{indent}- [ ] T{n} {tag} Work, depends on {', '.join(f'T{other}' for other in needs)}")
        plan = Read("\n".join(lines), order)
        assert len(plan.keys) == 15
        assert all(other in plan.waits[key] for key, other in stated)
        for key, others in plan.waits.items():
            assert all(plan[other].position < plan[key].position for other in others)
            assert all((plan[other].wave or 0) <= (plan[key].wave or 0) for other in others)
