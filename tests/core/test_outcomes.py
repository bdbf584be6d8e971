"""Questions, evidence, reviews for a reason, updates, live output and the report."""

import pytest

from core import limits

CHECK = {"command": "make test", "passed": True, "output": "ok"}


@pytest.fixture
def ann(owner):
    return owner.agent("ann")


def test_a_question_parks_one_card_and_its_answer_goes_to_the_same_agent(owner, ann):
    bob = owner.agent("bob")
    card, _ = owner.card("a"), owner.card("b")
    first = ann.claim(card)
    for _ in range(2):
        asked = ann.call("ask", first, question="Which?", cost=0.5, tokens=7, evidence={"saved": "refs/x"})
    assert (asked["hold"], asked["hold_reason"], asked["attempts"]) == ("question", "Which?", 0)
    assert owner.needs() == ["question"]
    ann.call("complete", ann.next())

    assert owner.steer("answer", card, answer="SQLite")["hold"] is None
    assert owner.refusal("POST", f"cards/{card['id']}/answer", {"answer": "Again"}) == (409, "no_question")
    assert owner.dispatch() == {"a": "ann"}, f"{bob.name} has been idle longer"
    context = ann.next()["context"]
    assert context["questions"] == [{"question": "Which?", "answer": "SQLite", "project": None}]
    assert [(note["run"], note["saved"]) for note in context["notes"]] == [(first["run"], "refs/x")]
    run = owner.runs(card)[0]
    assert (run["state"], run["answer"], run["cost"], run["tokens"]) == ("asked", "SQLite", 0.5, 7)


def test_a_sixth_question_is_refused_and_the_claim_stays(owner, ann):
    card = owner.card("a")
    for _ in range(limits.QUESTIONS_PER_CARD):
        ann.call("ask", ann.next(), question="Which?")
        owner.steer("answer", card, answer="That")
    claim = ann.next()
    assert ann.refused("ask", claim, question="Sure?", cost=1) == (409, "too_many_questions")
    assert ann.call("complete", claim, cost=2)["card"]["status"] == "done"
    assert owner.get("dispatcher/status")["agents"][0]["cost_today"] == 2


def test_evidence_is_kept_within_its_limits_and_reaches_the_next_card(owner, ann):
    card, _ = owner.card("a"), owner.card("b", "blocked-on:a")
    check = CHECK | {"output": "x" * limits.CHECK_OUTPUT + "\0end"}
    evidence = {"branch": "work", "commit": "abc", "diff": "+" * (limits.DIFF + 1), "check": check}
    following = ann.call("complete", ann.next(), evidence=evidence, next=True)["next"]
    kept = owner.runs(card)[0]["evidence"]
    assert (len(kept["diff"]), kept["diff_cut"], kept["commit"]) == (limits.DIFF, True, "abc")
    assert len(kept["check"]["output"]) == limits.CHECK_OUTPUT and kept["check"]["output"].endswith("\ufffdend")
    assert [(one["branch"], one["commit"]) for one in following["context"]["results"]] == [("work", "abc")]
    owner.delete("boards/main")


def test_a_cancelled_run_still_says_where_its_work_is(owner, ann):
    card = owner.card("a")
    claim = ann.next()
    owner.steer("hold", card)
    assert ann.refused("release", claim, tokens=3, evidence={"saved": "refs/x"}) == (409, "run_ended")
    [run] = owner.runs(card)
    assert (run["tokens"], run["evidence"]["saved"], run["evidence"]["check"]) == (3, "refs/x", None)


def test_a_reason_sends_a_result_to_review_on_any_board(owner, ann):
    card, after = owner.card("a"), owner.card("b", "blocked-on:a")
    assert ann.call("complete", ann.next(), review="Nothing changed.")["card"]["status"] == "in_review"
    assert owner.runs(card)[0]["review"] == "Nothing changed."
    assert owner.needs() == ["review"] and "blocked" in owner.why(after)


def test_heartbeats_pass_on_what_people_say_and_change(owner, ann):
    card = owner.card("a")
    claim = ann.next()
    ann.post(f"cards/{card['id']}/comments", body="My own")
    owner.steer("comments", card, body="STOP: use SQLite")
    owner.edit(card, body="New text", priority=3)
    updates = ann.call("heartbeat", claim)["updates"]
    assert [(one["n"], one["kind"], one["author"]) for one in updates] == [
        (1, "comment", "user:owner"),
        (2, "edit", "user:owner"),
    ]
    assert updates[0]["text"] == "STOP: use SQLite" and "New text" in updates[1]["text"]
    assert ann.call("heartbeat", claim)["updates"] == []
    assert ann.call("heartbeat", claim, seen=1)["updates"] == updates[1:]
    assert ann.call("complete", claim)["card"]["status"] == "done"


@pytest.mark.parametrize(("beats", "seen"), [(False, {}), (True, {"seen": 0})])
def test_a_result_that_missed_an_update_goes_to_review(owner, ann, beats, seen):
    card = owner.card("a")
    claim = ann.next()
    owner.steer("comments", card, body="STOP")
    if beats:
        ann.call("heartbeat", claim)
    assert ann.call("complete", claim, **seen)["card"]["status"] == "in_review"


def test_a_claim_says_what_is_left_of_the_budget_and_how_many_comments_it_omits(owner, ann):
    card, _ = owner.card("a"), owner.card("b")
    for n in range(22):
        owner.steer("comments", card, body=str(n))
    claim = ann.next()
    assert (claim["context"]["budget"], claim["context"]["comments_omitted"]) == (None, 2)
    owner.configure(max_cost_per_agent_per_day=2)
    assert ann.call("complete", claim, cost=0.5, next=True)["next"]["context"]["budget"] == 1.5


def test_the_log_keeps_its_latest_lines_once_each(owner, ann):
    card = owner.card("a")
    path = f"cards/{card['id']}/log"
    assert owner.get(path) == {"run": None, "live": False, "lines": []}
    claim = ann.next()
    ann.call("log", claim, lines=["one", "two"], first=1)
    ann.call("log", claim, lines=["two", "x" * 5000], first=2)
    ann.call("log", claim, lines=["", "a\0"])
    log = owner.get(path, after=1)
    assert log["live"] and [line["text"] for line in log["lines"]] == ["two", "x" * limits.LOG_LINE, "", "a\ufffd"]
    ann.call("complete", claim)
    ann.call("log", claim, lines=["last"], first=limits.LOG_LINES_PER_RUN + 4)
    log = owner.get(path, wait=30)
    assert not log["live"] and [line["n"] for line in log["lines"]] == [5, limits.LOG_LINES_PER_RUN + 4]
    assert owner.agent("bob").refused("log", claim, lines=["mine"]) == (404, "not_found")


def test_the_branch_follows_the_order_of_landing_not_of_reporting(owner, ann, clock):
    first, second = (ann.claim(owner.card(title)) for title in "ab")
    ann.call("complete", second, evidence={"commit": "two", "check": CHECK, "landed_at": clock.after(-1)})
    ann.call("complete", first, evidence={"commit": "one", "landed_at": clock.after(-2)})
    tip = ann.get("boards/main/branch")
    assert (tip["commit"], tip["check"]) == ("two", CHECK)


def test_the_report_tells_what_happened_since(owner, ann, clock):
    cards = {title: owner.card(title) for title in ("old", "new", "asks", "reviewed")}
    ann.call("complete", ann.claim(cards["old"]), cost=100)
    since = clock.after(0)
    ann.call("fail", ann.claim(cards["new"]), reason="Broke", cost=1, tokens=10)
    ann.call("complete", ann.claim(cards["new"]), cost=2, tokens=20, evidence={"commit": "abc"})
    ann.call("ask", ann.claim(cards["asks"]), question="Which?")
    ann.call("complete", ann.claim(cards["reviewed"]), review="Unsure")
    report = owner.get("boards/main/report", since=since)
    shown = {
        name: [(card["key"], card["commit"], card["cost"], card["reason"]) for card in report[name]]
        for name in ("landed", "failures", "questions", "in_review")
    }
    assert shown == {
        "landed": [("new", "abc", 3, "")],
        "failures": [("new", None, 1, "Broke")],
        "questions": [("asks", None, None, "Which?")],
        "in_review": [("reviewed", None, None, "Unsure")],
    }
    assert report["cost_by_agent"] == [{"agent": "ann", "runs": 4, "cost": 3, "tokens": 30}]
    assert (report["counts"]["done"], report["counts"]["landed"], report["branch"]["commit"]) == (2, 1, "abc")
    assert {item["kind"] for item in report["needs_a_person"]} == {"question", "review"}
