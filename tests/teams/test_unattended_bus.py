import pytest

from bus import unattended
from core import limits
from dispatch_queue import deadlines
from tests.support.cast import Api
from tests.teams.projects import Project


@pytest.fixture
def main(owner, shop):
    owner.post("links", boards=["main", "shop"])
    return Project(owner, "main")


@pytest.fixture
def shop(owner):
    owner.board("shop", answers_questions=True)
    return Project(owner, "shop")


@pytest.fixture
def claim(owner, main):
    return main.agent.claim(owner.card("page"))


@pytest.mark.parametrize(
    ("verb", "body"), [("complete", {}), ("release", {"blameless": True}), ("fail", {}), ("ask", {"question": "?"})]
)
def test_a_card_asks_is_parked_and_resumes_with_an_agents_answer(owner, main, shop, claim, verb, body):
    assert main.ask("shop", claim)["status"] == "pending"
    assert main.agent.call("heartbeat", claim)["awaited"] == 1
    for _ in range(2):
        main.agent.call(verb, claim, evidence={"saved": "refs/x"}, **body)
    parked = owner.fresh(claim["card"])
    assert (parked["hold"], parked["asked_of"], parked["attempts"], owner.needs()) == ("question", "shop", 0, [])
    answering = shop.agent.next()
    assert (answering["kind"], "Which port?" in answering["card"]["body"]) == ("answer", True)
    shop.agent.call("complete", answering, result="8080")
    again = main.agent.next()
    [question] = again["context"]["questions"]
    assert (question["project"], "\n8080\n" in question["answer"]) == ("shop", True)
    assert again["context"]["notes"][0]["saved"] == "refs/x"
    assert main.agent.call("complete", again)["card"]["status"] == "done"
    assert [one["answered_by"] for one in owner.all("questions")] == ["agent:shop"]


@pytest.mark.parametrize(("reader", "status"), [("run", "done"), ("session", "todo"), ("nobody", "todo")])
def test_a_card_finishes_only_if_its_run_was_given_the_answer(owner, main, shop, claim, reader, status):
    main.ask("shop", claim)
    shop.agent.call("complete", shop.agent.next(), result="8080")
    if reader != "nobody":
        assert len(main.tool("check_messages", claim if reader == "run" else None)["answers"]) == (reader == "run")
    card = main.agent.call("complete", claim)["card"]
    assert (card["status"], card["hold"]) == (status, None)


def test_two_projects_that_always_ask_back_stop_by_themselves(owner, main, shop):
    owner.patch("boards/main", answers_questions=True)
    owner.card("page"), owner.card("cart", board="shop")
    refusals = set()
    while turns := [(one, other, c) for one, other in ((main, "shop"), (shop, "main")) if (c := one.agent.next())]:
        for project, other, claim in turns:
            refusals.add(project.ask(other, claim, f"And {claim['run']}?").get("code"))
            project.agent.call("complete", claim, result="Ask yourself.")
    assert refusals == {None, "may_not_ask", "too_many_questions"}
    assert len(owner.all("questions")) == 2 * limits.QUESTIONS_PER_CARD
    assert {card["status"] for card in owner.all("cards")} == {"done"}


@pytest.mark.parametrize("who", ["person", "session"])
def test_another_answer_cancels_the_card(owner, main, shop, who):
    question = main.ask("shop")["question_id"]
    answering = shop.agent.next()
    if who == "person":
        owner.post(f"questions/{question}/answer", answer="9000")
    else:
        shop.tool("answer_agent", question_id=question, answer="9000")
    assert shop.agent.refused("complete", answering, result="8080") == (409, "run_ended")
    assert owner.fresh(answering["card"])["status"] == "cancelled"


@pytest.mark.parametrize("reads", [False, True])
def test_a_connected_session_has_the_question_first(owner, main, shop, clock, reads):
    shop.tool("list_projects")
    main.ask("shop")
    if reads:
        shop.tool("check_messages")
    assert owner.dispatch() == {}
    clock.skip(unattended.SESSION_WAIT.total_seconds() + 1)
    assert bool(owner.dispatch()) != reads
    clock.skip(unattended.PICK_UP.total_seconds())
    owner.dispatch()
    assert [card["kind"] for card in owner.all("cards")] == ["answer"]


def test_where_it_is_off_an_unread_question_needs_a_person_after_five_minutes(owner, main, shop, clock):
    owner.patch("boards/shop", answers_questions=False)
    main.ask("shop")
    clock.skip(290)
    assert (owner.dispatch(), owner.needs()) == ({}, [])
    clock.skip(11)
    assert (owner.dispatch(), owner.needs(), owner.all("cards")) == ({}, ["question"], [])
    shop.tool("check_messages")
    assert owner.needs() == []


def test_a_question_that_the_agent_cannot_answer_needs_a_person(owner, main, shop, claim):
    question = main.ask("shop", claim)["question_id"]
    main.agent.call("complete", claim)
    shop.agent.call("fail", shop.agent.next())
    [item] = owner.get("boards/main/report")["needs_a_person"]
    assert (item["kind"], item["card"], owner.dispatch()) == ("question", claim["card"]["id"], {})
    owner.post(f"questions/{question}/close")
    assert "No answer came from shop." in main.agent.next()["context"]["questions"][0]["answer"]


def test_a_person_can_move_a_parked_card_on(owner, main, shop, claim):
    main.ask("shop", claim)
    main.agent.call("complete", claim)
    owner.steer("answer", claim["card"], answer="Use 80.")
    again = main.agent.next()
    main.agent.call("ask", again, question="Really?")
    shop.agent.call("complete", shop.agent.next(), result="8080")
    assert owner.fresh(claim["card"])["hold_reason"] == "Really?"


def test_only_a_live_run_of_the_projects_own_board_asks_for_a_card(owner, main, shop, claim):
    call = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
    assert Api("").ask("POST", shop.path, call, headers={"Dispatcher-Run": claim["run"]}).status_code == 404
    main.agent.call("complete", claim)
    assert main.ask("shop", claim)["code"] == "run_ended"


def test_a_day_with_no_work_wakes_nobody(owner, main, shop, claim, clock):
    boss = owner.agent("boss")
    owner.patch("agents/main", reports_to="boss")
    owner.patch("boards/main", review=True, reviewers=["boss"], answers_questions=True, agent_cards_claimable=True)
    main.ask("shop", claim)
    main.agent.call("complete", claim)
    shop.agent.call("complete", shop.agent.next(), result="8080")
    main.agent.call("ask", main.agent.next(), question="Go on?")
    boss.call("complete", boss.next(), result="Yes.")
    main.agent.call("split", main.agent.next(), cards=[{"title": "part"}])
    for _ in ("part", "page"):
        main.agent.call("complete", main.agent.next())
        boss.call("approve", boss.next())
    assert {card["status"] for card in owner.all("cards")} == {"done"}
    entries = len(owner.all("audit"))
    for _ in range(48):
        clock.skip(1800)
        assert (owner.dispatch(), deadlines.owners_due(clock.now()), owner.needs()) == ({}, [], [])
    assert len(owner.all("audit")) == entries
