"""What the console shows of teams. test_every_page.py covers escaping and query counts."""

from agents.tokens import Caller
from bus import lifecycle as bus
from console import team
from core.change import change


def test_the_team_page_draws_the_lines_with_scores_records_and_cost(person, owner):
    owner.agent("lead", title="Tech lead")
    ada = owner.agent("ada", reports_to="lead", model="Large")
    owner.agent("bob", reports_to="lead")
    owner.agent("cy", reports_to="ada")
    owner.post("scores", model="large", role="ui", score=8.5)
    ada.call("complete", ada.claim(owner.card("One", "role:ui")), cost=1.25)
    rows, _ = team.rows(Caller(owner.id, owner.name))
    drawn = [(row.agent.name, row.lines) for row in rows]
    assert drawn == [("lead", []), ("ada", [True]), ("cy", [True, False]), ("bob", [False])]
    text = person.open("team/").text
    assert (
        "lead Tech lead" in text and "Large Reports to lead" in text and "ui 8.50 1 done Cost today 1.25 1 run" in text
    )


def test_a_long_line_is_drawn_to_a_bounded_depth(owner):
    for n in range(10):
        owner.agent(f"a{n}", reports_to=f"a{n - 1}" if n else None)
    assert [len(row.lines) for row in team.rows(Caller(owner.id, ""))[0]] == [0, 1, 2, 3, 4, 5, 6, 6, 6, 6]


def test_a_title_and_a_line_are_edited_and_a_cycle_is_refused(person, owner):
    owner.agent("lead", boards=())
    owner.agent("ada")
    person.press("team/ada/", title="Builder", reports_to="lead")
    assert "lead has no grant on main" in person.open("team/").text
    assert "cycle" in person.press("team/lead/", reports_to="ada").text
    lead, ada = (owner.user.agents.get(name=name) for name in ("lead", "ada"))
    assert "cycle" in person.submit(f"agents/agent/{lead.pk}/change/", reports_to=ada.pk).text
    assert [(one["title"], one["reports_to"]) for one in owner.all("agents")] == [("Builder", "lead"), ("", None)]


def test_reviewers_are_set_on_the_board_and_their_verdicts_show(person, owner):
    ada, rex = owner.agent("ada"), owner.agent("rex")
    form = f"boards/board/{owner.user.boards.get().pk}/change/"
    person.submit(form, review="on", reviewers=["rex"], answers_questions="on")
    assert owner.get("boards/main")["answers_questions"]
    owner.configure(enabled=True)
    card = owner.card("One")
    for verdict, words in (("reject", "Too slow"), ("approve", "Fast now")):
        ada.call("complete", ada.next())
        assert "for an agent" in person.open("board/main/report/").text
        review = rex.next()
        assert "rex is reviewing it" in person.open("board/main/").text
        rex.call(verdict, review, comment=words)
    assert "rex rejected it. Too slow rex approved it. Fast now" in person.open("board/main/report/").text
    assert "rex as reviewer approved" in person.open(f"card/{card['id']}/").text


def test_a_split_card_and_its_subtasks_lead_to_each_other(person, owner):
    ada, card = owner.agent("ada"), owner.card("Whole", key="W")
    ada.call("split", ada.claim(card), cards=[{"title": "First"}, {"title": "Second"}])
    text = person.open(f"card/{card['id']}/").text
    assert "0 of 2 finished" in text and "W.1 First" in text and "ada split it" in text
    assert "A subtask of W Whole" in person.open(f"card/{owner.all('cards', key='W.1')[0]['id']}/").text
    assert "Part of" in person.open("board/main/").text


def test_an_escalated_question_says_who_has_it(person, owner):
    owner.agent("lead")
    ada, card = owner.agent("ada", reports_to="lead"), owner.card("One")
    ada.call("ask", ada.claim(card), question="Which?")
    assert "The agent asks lead Its answer is on the way." in person.open(f"card/{card['id']}/").text
    assert "with lead" in person.open("board/main/report/").text


def test_a_blocker_on_another_board_is_named_with_its_board(person, owner):
    owner.board("api")
    blocker, card = owner.card("Endpoint", board="api", key="A-1"), owner.card("Page", "blocked-on:api#A-1", key="P")
    assert "Waits for api#A-1 Endpoint" in person.open(f"card/{card['id']}/").text
    assert "Blocks main#P Page" in person.open(f"card/{blocker['id']}/").text
    assert "after api#A-1" in person.open("board/main/plan/").text


def test_an_unread_bus_question_has_a_button_that_leads_to_its_answer_box(person, owner, clock):
    owner.board("api")
    owner.post("links", boards=["main", "api"])
    with change(owner.id, "user:x") as now:
        asked = bus.ask(now, owner.user.boards.get(slug="main"), "api", "Which port?")
    clock.skip(301)
    page = person.open("board/api/report/")
    assert f"/admin/messages/{asked.id}/" in [attrs.get("href") for attrs in page.having("btn")]
