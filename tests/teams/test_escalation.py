import pytest

from boards.lifecycle import answers


@pytest.fixture
def team(owner):
    boss = owner.agent("boss", title="Tech lead")
    return owner.agent("ada", reports_to="boss"), boss


@pytest.fixture
def asked(owner, team):
    owner.patch("boards/main", order="sequential", review=True, max_in_review=1)
    card = owner.card("one", body="Serve it.")
    owner.card("two")
    return team[0].call("ask", team[0].claim(card), question="Which port?")


def test_reporting_lines_have_no_cycles(owner, outsider, team):
    owner.agent("cyd", reports_to="ada")
    outsider.agent("eve", boards=())
    assert (owner.get("agents/boss")["title"], owner.get("agents/ada")["reports_to"]) == ("Tech lead", "boss")
    for manager in ("boss", "cyd"):
        assert owner.refusal("PATCH", "agents/boss", {"reports_to": manager}) == (409, "cycle")
    assert owner.refusal("PATCH", "agents/boss", {"reports_to": "eve"}) == (400, "invalid")
    owner.delete("agents/ada")
    assert owner.get("agents/cyd")["reports_to"] is None


def test_a_question_goes_to_the_manager_first(owner, team, asked):
    ada, boss = team
    assert (asked["asked_of"], owner.needs(), ada.next()) == ("boss", [], None)
    claim = boss.next()
    assert (claim["kind"], "Which port?" in claim["card"]["body"]) == ("answer", True)
    assert "Serve it." in claim["context"]["plan"]
    assert boss.refused("split", claim, cards=[{"title": "x"}]) == (409, "wrong_kind")
    assert boss.call("complete", claim, result="8080")["card"]["status"] == "done"
    [question] = ada.next()["context"]["questions"]
    assert (question["question"], question["answer"]) == ("Which port?", "8080")
    assert [entry["actor"] for entry in owner.all("audit") if entry["action"] == "card.answered"] == ["agent:boss"]


@pytest.mark.parametrize(
    ("verb", "body"), [("fail", {}), ("ask", {"question": "No idea."}), ("complete", {"result": " "})]
)
def test_a_manager_that_cannot_answer_passes_it_to_a_person(owner, team, asked, verb, body):
    boss = team[1]
    boss.call(verb, boss.next(), **body)
    assert (owner.needs(), boss.next(), owner.fresh(asked)["hold_reason"]) == (["question"], None, "Which port?")


def test_a_question_that_the_manager_does_not_take_in_time_goes_to_a_person(owner, team, asked, clock):
    clock.skip(answers.MANAGER_WAIT.total_seconds() + 1)
    owner.dispatch()
    assert (owner.needs(), team[1].next()) == (["question"], None)


def test_deleting_the_manager_does_not_lose_the_question(owner, team, asked):
    owner.delete("agents/boss")
    assert owner.needs() == ["question"]


def test_a_persons_answer_cancels_the_managers_card(owner, team, asked):
    ada, boss = team
    claim = boss.next()
    owner.steer("answer", asked, answer="9000")
    assert boss.refused("complete", claim, result="8080") == (409, "run_ended")
    assert ada.next()["context"]["questions"][0]["answer"] == "9000"


def test_a_reporting_line_does_not_widen_a_grant(owner):
    boss, ada = owner.agent("boss", boards=()), owner.agent("ada", reports_to="boss")
    ada.call("ask", ada.claim(owner.card("one")), question="Which port?")
    assert (boss.next(), owner.needs(), len(owner.all("cards"))) == (None, ["question"], 1)
