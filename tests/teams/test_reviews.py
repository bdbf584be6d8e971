from collections import Counter

import pytest

from boards.lifecycle import reviews


def handed_in(owner, author, title="one", **body):
    card = owner.card(title)
    author.call("complete", author.claim(card), result="Did it.", **body)
    return card


def test_a_reviewer_gets_the_card_with_its_diff_and_check_and_approves_it(owner, pair):
    ada, bob = pair
    check = {"command": "make test", "passed": True, "output": "ok"}
    card = handed_in(owner, ada, evidence={"commit": "abc", "diff": "+x", "check": check})
    owner.card("two", "blocked-on:one")
    assert (ada.next(), owner.needs()) == (None, [])
    claim = bob.next()
    review = claim["context"]["review"]
    assert (claim["kind"], review["agent"], review["result"]) == ("review", "ada", "Did it.")
    assert (review["evidence"]["diff"], review["evidence"]["check"]) == ("+x", check)
    assert (claim["card"]["status"], claim["card"]["claimed_by"]) == ("in_review", "ada")
    assert bob.refused("complete", claim) == (409, "wrong_kind")
    for _ in range(2):
        done = bob.call("approve", claim, comment="Good.", cost=2)
    assert (done["status"], done["claimed_by"], done["awaits_reviewer"]) == ("done", "ada", False)
    assert [(run["kind"], run["state"]) for run in owner.runs(card)] == [("work", "completed"), ("review", "approved")]
    usage = {a["name"]: (a["runs_today"], a["cost_today"]) for a in owner.get("dispatcher/status")["agents"]}
    assert usage["bob"] == (1, 2)
    assert ada.next()["card"]["title"] == "two"


@pytest.mark.parametrize(
    "board", [{}, {"order": "sequential"}, {"order": "sequential", "advance_on": "done"}, {"max_in_review": 1}]
)
def test_two_agents_finish_twenty_cards_with_no_person(owner, pair, board):
    owner.patch("boards/main", **board)
    cards = [owner.card(f"c{n}", *[f"blocked-on:c{n - 3}"] * (n > 2)) for n in range(20)]
    reviewed = Counter()
    while claims := [(agent, claim) for agent in pair if (claim := agent.next())]:
        for agent, claim in claims:
            title = claim["card"]["title"]
            if claim["kind"] == "work":
                agent.call("complete", claim)
                continue
            assert claim["context"]["review"]["agent"] != agent.name
            reviewed[title] += 1
            agent.call("reject" if (title[-1], reviewed[title]) == ("4", 1) else "approve", claim, comment="Because.")
    assert {card["status"] for card in owner.all("cards")} == {"done"}
    assert (reviewed.total(), owner.needs()) == (len(cards) + 2, [])


def test_a_reviewer_that_always_rejects_ends_with_a_person_after_two_rounds(owner, pair):
    ada, bob = pair
    card = handed_in(owner, ada)
    bob.call("reject", bob.next(), comment="No tests.")
    assert bob.next() is None
    rework = ada.next()
    assert [(note["outcome"], note["text"]) for note in rework["context"]["notes"]] == [
        ("rejected", "No tests.\n\nDid it.")
    ]
    ada.call("complete", rework)
    assert bob.call("reject", bob.next(), comment="Still none.")["status"] == "in_review"
    [item] = owner.get("dispatcher/attention")["needs_a_person"]
    assert (item["kind"], "Still none." in item["detail"], ada.next(), bob.next()) == ("review", True, None, None)
    assert owner.steer("approve", card)["status"] == "done"


def test_nobody_who_handed_in_a_version_reviews_a_later_one(owner, pair, clock):
    ada, bob = pair
    card = handed_in(owner, ada)
    bob.call("reject", bob.next(), comment="No.")
    clock.skip(reviews.AUTHOR_WAIT.total_seconds() + 1)
    owner.dispatch()
    bob.call("complete", bob.claim(card))
    assert (ada.next(), bob.next(), owner.needs()) == (None, None, ["review"])
    assert "no_reviewer" in owner.why(card)


def test_only_a_named_reviewer_with_a_grant_gets_a_review(owner):
    ada, bob, _ = owner.agent("ada"), owner.agent("bob"), owner.agent("cyd", boards=())
    owner.patch("boards/main", review=True)
    card = handed_in(owner, ada)
    assert (bob.next(), owner.needs()) == (None, ["review"])
    owner.patch("boards/main", reviewers=["cyd"])
    assert (owner.dispatch(), owner.needs()) == ({}, ["review"])
    assert bob.refusal("POST", f"cards/{card['id']}/claim") == (409, "not_waiting")
    assert bob.refusal("POST", f"cards/{card['id']}/approve") == (403, "forbidden")
    assert owner.refusal("PATCH", "boards/main", {"reviewers": ["nobody"]}) == (400, "invalid")
    owner.patch("boards/main", reviewers=["bob"])
    assert (owner.dispatch(), owner.needs()) == ({"one": "bob"}, [])
    claim = bob.claim(card)
    owner.patch("boards/main", reviewers=[])
    assert (bob.refused("approve", claim), owner.needs()) == ((409, "run_ended"), ["review"])


def test_an_agent_cannot_approve_its_own_claim(owner, pair):
    ada, _ = pair
    assert ada.refused("approve", ada.claim(owner.card("one"))) == (409, "wrong_kind")


def test_a_result_with_a_stated_reason_goes_to_a_person(owner, pair):
    handed_in(owner, pair[0], review="Nothing changed.")
    assert (owner.dispatch(), owner.needs()) == ({}, ["review"])


def test_a_reviewer_on_another_model_is_preferred(owner):
    models = {"ada": "opus", "bob": "Opus", "cyd": "gpt", "dot": "opus"}
    ada, *_ = [owner.agent(name, model=model) for name, model in models.items()]
    owner.patch("boards/main", review=True, reviewers=list(models))
    handed_in(owner, ada)
    owner.dispatch()
    assert [run["agent"] for run in owner.runs(owner.all("cards")[0])] == ["ada", "cyd"]


@pytest.mark.parametrize("ending", ["fail", "release", "expire"])
def test_no_verdict_never_approves_and_costs_no_attempt(owner, pair, clock, ending):
    ada, bob = pair
    card = handed_in(owner, ada)
    for _ in range(2):
        claim = bob.next(lease_seconds=5)
        clock.skip(6) if ending == "expire" else bob.call(ending, claim)
        owner.dispatch()
    now = owner.fresh(card)
    assert (now["status"], now["attempts"], now["claimed_by"]) == ("in_review", 0, "ada")
    assert (bob.next(), owner.needs()) == (None, ["review"])


def test_a_reviewer_that_was_cut_off_takes_its_review_up_again(owner, pair, clock):
    ada, bob = pair
    card = handed_in(owner, ada)
    bob.next(lease_seconds=5)
    owner.configure(enabled=False)
    clock.skip(6)
    owner.dispatch()
    assert bob.call("approve", bob.claim(card))["status"] == "done"


def test_a_reviewers_question_goes_to_a_person(owner, pair):
    ada, bob = pair
    handed_in(owner, ada)
    bob.call("ask", bob.next(), question="Is this in scope?")
    [item] = owner.get("dispatcher/attention")["needs_a_person"]
    assert (item["kind"], "Is this in scope?" in item["detail"], bob.next()) == ("review", True, None)


@pytest.mark.parametrize(("reads", "status"), [(True, "done"), (False, "in_review")])
def test_an_approval_must_have_read_what_a_person_said_meanwhile(owner, pair, reads, status):
    ada, bob = pair
    card = handed_in(owner, ada)
    claim = bob.next()
    owner.steer("comments", card, body="Look at the migration.")
    if reads:
        assert [update["text"] for update in bob.call("heartbeat", claim)["updates"]] == ["Look at the migration."]
    assert bob.call("approve", claim)["status"] == status


@pytest.mark.parametrize(("verb", "body"), [("approve", {}), ("reject", {"comment": "No."}), ("hold", {})])
def test_a_persons_decision_ends_the_agents_review(owner, pair, verb, body):
    ada, bob = pair
    card = handed_in(owner, ada)
    claim = bob.next()
    assert not owner.steer(verb, card, **body)["awaits_reviewer"]
    assert bob.refused("approve", claim) == (409, "run_ended")


@pytest.mark.parametrize("limit", ["cap", "budget", "board"])
def test_reviews_count_against_caps_and_budgets(owner, pair, limit):
    ada, bob = pair
    if limit == "budget":
        owner.patch("agents/bob", max_runs_per_day=0)
    elif limit == "cap":
        bob.claim(owner.card("other", claimable=False))
    else:
        owner.patch("boards/main", max_running=1)
        ada.claim(owner.card("other", claimable=False))
    card = handed_in(owner, ada)
    assert bob.next() is None
    assert {"cap": "at_capacity", "budget": "run_budget", "board": "board_limit"}[limit] in owner.why(card)


def test_a_review_that_no_reviewer_listens_for_needs_a_person(owner, pair, clock):
    handed_in(owner, pair[0])
    clock.skip(3600)
    assert owner.needs() == ["review"]


def test_splits_and_verdicts_go_over_mcp_too(owner, pair):
    def tool(agent, name, claim, **arguments):
        params = {"name": name, "arguments": {"card": claim["card"]["id"], "run": claim["run"], **arguments}}
        answer = agent.expect("POST", "/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
        return answer["result"]["structuredContent"]["status"]

    ada, bob = pair
    assert tool(ada, "split_card", ada.claim(owner.card("big")), cards=[{"key": "part", "title": "Part"}]) == "todo"
    [part] = owner.all("cards", key="part")
    for verdict, status in (("reject_card", "todo"), ("approve_card", "done")):
        ada.call("complete", ada.claim(part))
        assert tool(bob, verdict, bob.next(), comment="Read it.") == status
