"""A short run of the fault suite, and proof that its checker can fail."""

import copy
import random
import re

import pytest

from tests.trust.faults import checker, strikes
from tests.trust.faults.trial import Trial, commits_not_durable

# The outage tests keep servers down, tests/ops kills `up`, and check_faults.py has the slow ones.
KINDS = tuple(kind for kind in strikes.STRIKES if not re.search("^keep|^kill up|lease|break|neighbour", kind))


@pytest.fixture(scope="module")
def evidence(own_instance_of_two):
    trial = Trial(own_instance_of_two.admin, cards=100, seed=1, longest_fault=1)
    return trial.run(strikes.schedule(len(KINDS), random.Random(1), KINDS))


def test_every_promise_holds_through_each_kind_of_fault(evidence):
    assert checker.breaches(evidence) == []
    assert len(evidence["cards"]) == 100
    assert {"repeat", "heartbeat", "comment", "heard"} <= {note["what"] for note in evidence["journal"]}
    assert {"approve", "reject", "split", "ask"} <= {note["verb"] for note in notes(evidence, "team")}


def test_the_checker_catches_a_database_that_loses_commits(own_instance_of_two):
    trial = Trial(own_instance_of_two.new_owner(), cards=20, seed=1)
    with commits_not_durable(own_instance_of_two):
        planted = trial.run(["kill postgres"] * 2, to_the_end=False)
    assert "no lost write" in {broken for broken, _ in checker.breaches(planted)}


def entries(evidence, action, **wanted):
    return [e for e in evidence["audit"] if e["action"] == action and wanted.items() <= e.items()]


def notes(evidence, what):
    return [note for note in evidence["journal"] if note["what"] == what]


def lose_a_result(evidence):
    for run in evidence["runs"][notes(evidence, "complete")[0]["card"]]:
        run["result"] = ""


def double_a_comment(evidence):
    evidence["comments"][notes(evidence, "comment")[0]["card"]] *= 2


def accept_a_second_result(evidence):
    evidence["journal"].append(notes(evidence, "complete")[0] | {"run": "run-other"})


def offer_a_card_twice(evidence):
    first = entries(evidence, "card.assigned")[0]
    second = first | {"changes": first["changes"] | {"run": "run-other"}}
    evidence["audit"].insert(evidence["audit"].index(first) + 1, second)


def renew_a_replaced_run(evidence):
    result = notes(evidence, "complete")[0]
    evidence["journal"].append(result | {"what": "claim", "run": "run-other", "at": 0})
    evidence["journal"].append(result | {"what": "heartbeat", "run": "run-other"})


def offer_everything_to_one_agent(evidence):
    for entry in entries(evidence, "card.assigned"):
        entry["changes"]["assignee"] = "bob"


def finish_a_sequential_card_last(evidence):
    first = entries(evidence, "card.completed", board="line")[0]
    evidence["audit"].remove(first)
    evidence["audit"].append(first)


def finish_blockers_last(evidence):
    late = entries(evidence, "card.completed", board="pool")
    evidence["audit"] = [entry for entry in evidence["audit"] if entry not in late] + late


def turn_priorities_over(evidence):
    for note in notes(evidence, "card"):
        note["posted"]["priority"] *= -1


def forget_a_grant(evidence):
    evidence["audit"] = [e for e in evidence["audit"] if e not in entries(evidence, "grant.given", board="private")]


def report_an_answer_twice(evidence):
    evidence["journal"] += [notes(evidence, "heard")[0] | {"replayed": False}] * 2


def charge_a_healthy_card(evidence):
    unlucky = {note["card"] for note in notes(evidence, "mishap")}
    next(card for card in evidence["cards"].values() if card["id"] not in unlucky)["attempts"] = 1


def leave_a_card_unfinished(evidence):
    next(iter(evidence["cards"].values()))["status"] = "todo"


def team_card(evidence, errand):
    return next(card for card in evidence["team"] if card["title"].startswith(errand))


def review_ones_own_work(evidence):
    for run in team_card(evidence, "rework")["runs"]:
        run["agent"] = "kim"


def split_twice(evidence):
    evidence["team"].append(team_card(evidence, "part"))


def finish_without_the_answer(evidence):
    for run in team_card(evidence, "bus")["runs"]:
        run["result"] = ""


@pytest.mark.parametrize(
    ("falsify", "rule"),
    [
        (lose_a_result, "no lost write"),
        (double_a_comment, "no doubled write"),
        (accept_a_second_result, "one result"),
        (offer_a_card_twice, "one live run"),
        (renew_a_replaced_run, "one live run"),
        (offer_everything_to_one_agent, "cap"),
        (finish_a_sequential_card_last, "order"),
        (finish_blockers_last, "order"),
        (turn_priorities_over, "priority"),
        (forget_a_grant, "grant"),
        (report_an_answer_twice, "bus"),
        (charge_a_healthy_card, "attempts"),
        (leave_a_card_unfinished, "finished"),
        (review_ones_own_work, "review"),
        (split_twice, "split"),
        (finish_without_the_answer, "question"),
    ],
)
def test_the_checker_notices_a_breach_of_each_rule(evidence, falsify, rule):
    falsified = copy.deepcopy(evidence)
    falsify(falsified)
    assert rule in {broken for broken, _ in checker.breaches(falsified)}
