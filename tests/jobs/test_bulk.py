"""Verbs on many cards at once."""

import random
from datetime import timedelta
from functools import partial

import pytest
from django.db import transaction
from django.utils import timezone

from agents.models import Agent
from agents.tokens import Caller
from audit.models import Entry
from boards import routing
from boards.lifecycle import bulk, cards, operator_actions
from boards.models import Board, Card, Dependency, Hold, Run, Status
from core.change import change
from dispatch_queue import filters
from dispatch_queue.bulk import perform


def fill(owner, chance, agent_id):
    """Groups of three cards in random states, some of which wait for earlier ones."""
    board, made, later = Board.objects.get(slug="main"), [], timezone.now() + timedelta(days=1)
    for _ in range(14):
        state = {
            "status": chance.choice([*Status.values, "todo", "todo", "todo"]),
            "hold": (hold := chance.choice([*Hold.values, *[""] * 6])),
            "hold_reason": hold and chance.choice(["", "Earlier."]),
            "assignee_id": chance.choice([None, None, agent_id]),
            "attempts": chance.choice([0, 2]),
            "failed_by": chance.choice([[], [agent_id]]),
            "not_before": chance.choice([None, None, None, later]),
            "priority": chance.choice([0, 3]),
        }
        labels = chance.sample(["ui", "role:x", "db"], chance.randrange(3)) + ["claimable"] * (chance.random() < 0.8)
        for _ in range(3):
            waits = [f"blocked-on:K{chance.randrange(len(made))}"] if made and chance.random() < 0.3 else []
            state["last_run"] = chance.choice(["", *[f"run-{len(made)}"] * 3])
            at, title = chance.randrange(3), chance.choice(["A card", "A card", "A page"])
            spelt = [chance.choice([label, label.upper()]) for label in labels]
            made.append(Card(key=f"K{len(made)}", title=title, labels=[*spelt[:at], *waits, *spelt[at:]], **state))
    with change(owner.id, "user:owner") as current:
        cards.create_cards(current, board, made)


def outcome(owner, now, act):
    """Everything that `act` does, which is then undone."""
    before = Entry.objects.order_by("-id")[0].pk
    with transaction.atomic():
        with change(owner.id, "user:owner") as current:
            current.now = now
            count = act(current)
        entries = Entry.objects.filter(id__gt=before).order_by("card", "action")
        rows = [list(model.objects.order_by("id").values()) for model in (Card, Run)]
        rows.append(set(Dependency.objects.values_list("card", "board", "ref", "blocker")))
        found = count, current.actions, list(entries.values("actor", "action", "board", "card", "changes")), rows
        transaction.set_rollback(True)
    return found


@pytest.mark.parametrize("seed", range(4))
def test_a_verb_does_to_cards_in_groups_exactly_what_it_does_to_each(owner, seed, monkeypatch):
    monkeypatch.setattr(bulk, "_SMALLEST_GROUP", 2)
    chance, ann, now = random.Random(seed), owner.agent("ann", max_concurrent=2), timezone.now()
    agent_id = Agent.objects.get().pk
    fill(owner, chance, agent_id)
    ann.next()
    owner.dispatch()
    edits = [{"priority": 3}, {"assignee_id": None}, {"assignee_id": agent_id}, {"not_before": None}, {"wave": 2}]
    for verb in (
        partial(operator_actions.hold, reason="Later."),
        operator_actions.resume,
        operator_actions.rerun,
        *(
            partial(operator_actions.edit_alike, wanted=one)
            for one in [*edits, {"status": chance.choice(Status.values)}]
        ),
    ):
        singly = outcome(owner, now, lambda current, verb=verb: verb(current, cards.each(Card.objects.all())))
        assert outcome(owner, now, partial(bulk.apply, chosen=Card.objects.all(), verb=verb)) == singly


@pytest.mark.parametrize("seed", range(3))
def test_labels_are_edited_in_groups_exactly_as_on_each_card(owner, seed, monkeypatch):
    chance, caller, now = random.Random(seed), Caller(owner.id, "owner"), timezone.now()
    owner.agent("ann"), owner.agent("bob")
    owner.post(
        "boards/main/rebalance", routing=[{"label": "ui", "agents": ["ann"]}, {"title": "page", "agents": ["bob"]}]
    )
    fill(owner, chance, Agent.objects.first().pk)
    monkeypatch.setattr(timezone, "now", lambda: now)
    for add, remove in [
        (["New", "DB"], []),
        ([], ["claimable", " Role:X"]),
        (["role:y", "claimable"], ["db"]),
        (["ui"], []),
        ([], ["ui"]),
        (["db"], ["DB"]),
        ([], ["blocked-on:K1", "blocked-on:K2"]),
        (["blocked-on:none"], []),
    ]:
        arguments = {"filter": {"board": "main"}, "add_labels": add, "remove_labels": remove, "set": {"priority": 3}}
        outcomes = []
        for smallest in (2, 1000):
            monkeypatch.setattr(bulk, "_SMALLEST_GROUP", smallest)
            outcomes.append(outcome(owner, now, lambda _, given=arguments: perform(caller, "edit", given)))
        assert outcomes[0] == outcomes[1]


def test_after_any_rebalance_each_card_goes_by_its_first_matching_rule(owner):
    chance, names = random.Random(1), ["ann", "bob", "cat"]
    for name in names:
        owner.agent(name)
    for _ in range(12):
        for _ in range(3):
            owner.card("A card", *chance.sample("abc", chance.randrange(3)), key="")
        labels = chance.sample([*"abc", "claimable"], chance.randrange(4))
        rules = [{"label": label, "agents": [chance.choice(names)]} for label in labels]
        before = agents_by_card()
        answer = owner.post("boards/main/rebalance", routing=rules)
        after = agents_by_card()
        assert after == {
            card.id: next((rule["agents"] for rule in rules if rule["label"] in card.labels), None)
            for card in Card.objects.all()
        }
        assert answer == {"changed": sum(before[one] != after[one] for one in after)}


def agents_by_card():
    return {card.id: routing.agents_of(card.board, card.route) for card in Card.objects.select_related("board")}


def test_a_rebalance_leaves_the_largest_group_of_cards_as_it_is_stored(owner):
    owner.agent("ann"), owner.agent("bob", max_concurrent=5)
    few, many = owner.card("Other"), [owner.card(f"Page {n}", "ui") for n in range(2)]
    owner.post("boards/main/rebalance", routing=[{"label": "ui", "agents": ["bob"]}])
    assert [card.id for card in Card.objects.exclude(route=0)] == [few["id"]]
    many.append(owner.card("Page 2", "ui"))
    assert owner.dispatch() == {"Other": "ann"} | {card["title"]: "bob" for card in many}


def test_alike_cards_are_held_without_being_read(owner, monkeypatch):
    with change(owner.id, "user:owner") as current:
        cards.create_cards(current, Board.objects.get(), [Card(title="A card") for _ in range(600)])
    given, hold = [], operator_actions.hold
    monkeypatch.setattr(operator_actions, "hold", lambda at, some, **_: given.extend(some := [*some]) or hold(at, some))
    assert perform(Caller(owner.id, "owner"), "hold", {"filter": {"board": "main"}}) == {"changed": 600}
    assert (len(given), Card.objects.filter(hold="manual").count()) == (1, 600)


def test_deleting_many_cards_frees_what_waited_for_them_and_logs_each(owner):
    gone = [owner.card("A", "old"), owner.card("B", "old", "blocked-on:A")]
    left = owner.card("C", "blocked-on:B")
    assert owner.post("cards/delete", filter={"label": ["old"]}) == {"changed": 2}
    assert {entry["card"] for entry in owner.all("audit", action="card.deleted")} == {card["id"] for card in gone}
    assert "blocked" not in owner.why(left)


@pytest.mark.parametrize("rare", [1, 1000])
def test_a_label_filter_finds_the_same_cards_with_its_index_or_without(owner, outsider, rare, monkeypatch):
    monkeypatch.setattr(filters, "_RARE", rare)
    outsider.board()
    outsider.card("Theirs", "ui")
    owner.card("A", "UI"), owner.card("B", "ui", "blocked-on:A", claimable=False), owner.card("C", "ui", "db")

    def titles(*labels):
        return "".join(card["title"] for card in owner.all("cards", label=labels))

    assert [titles("Ui"), titles("ui", "claimable"), titles("blocked-on:a"), titles("none")] == ["ABC", "AC", "B", ""]
