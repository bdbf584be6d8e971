"""Pages that have more to show than fits, or an odd shape to draw."""

from agents.models import Agent
from console.views import card as card_page
from console.views import report


def test_a_cut_report_keeps_the_reviews_that_wait_for_a_person(person, owner, monkeypatch):
    monkeypatch.setattr(report, "SHOWN", 1)
    ada, _ = owner.agent("ada"), owner.agent("bob")
    owner.patch("boards/main", review=True, reviewers=["bob"])
    for title, reason in (("queued", None), ("older", "Look."), ("newer", "Look.")):
        ada.call("complete", ada.claim(owner.card(title)), review=reason)
    text = person.open("board/main/report/").text
    assert "The first 1" in text and "older" in text and "queued" not in text and "newer" not in text


def test_the_report_has_a_review_on_another_board_that_its_cards_wait_for(person, owner):
    owner.board("api"), owner.card("schema", board="api", status="in_review")
    owner.card("page", "blocked-on:api#schema")
    assert "'schema schema' waits for your review" in person.open("board/main/report/").text


def test_the_plan_draws_a_cycle_that_a_finished_card_is_part_of(person, owner):
    owner.card("first", "blocked-on:second", status="done"), owner.card("second", "blocked-on:first")
    assert len(person.open("board/main/plan/").having("node")) == 2


def test_a_sequential_plan_gives_no_number_to_the_card_of_a_question(person, owner):
    owner.patch("boards/main", order="sequential"), owner.agent("boss")
    ada = owner.agent("ada", reports_to="boss")
    ada.call("ask", ada.claim(owner.card("one")), question="Which?")
    text = person.open("board/main/plan/").text
    assert "Any time" in text and "No. -1" not in text


def test_a_cards_page_says_what_it_has_left_out(person, owner, monkeypatch):
    monkeypatch.setattr(card_page, "SHOWN", 1)
    card, other = owner.card("base"), owner.card("one", "blocked-on:base")
    owner.card("two", "blocked-on:base")
    for where, body in ((card, "Earliest"), (card, "Latest"), (other, "Unrelated")):
        owner.steer("comments", where, body=body)
    page = person.open(f"card/{card['id']}/")
    assert "Blocks one one and more" in page.text
    link = next(attrs["href"] for _, attrs in page.tags if "boards/comment/" in attrs.get("href", ""))
    text = person.open(link.removeprefix("/admin/")).text
    assert "Earliest" in text and "Unrelated" not in text


def test_a_board_without_a_name_is_in_the_filter_by_its_slug(person, owner):
    owner.card("one"), owner.patch("boards/main", name="")
    assert "Board: main" in person.open("boards/card/?board=main").text


def test_the_settings_can_be_saved_with_hundreds_of_agents_ticked(person, owner):
    names = [f"agent-{n:03}" for n in range(600)]
    Agent.objects.bulk_create(Agent(owner=owner.user, name=name) for name in names)
    owner.configure(agents=names)
    assert person.submit("dispatch_queue/config/", max_attempts=7).status == 200
    saved = owner.get("dispatcher/config")
    assert (saved["max_attempts"], saved["agents"]) == (7, names)
