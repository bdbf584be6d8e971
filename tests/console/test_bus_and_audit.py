from audit.models import Entry
from bus import lifecycle
from bus.models import Link, Question
from core.change import change


def ask(owner, text):
    with change(owner.id, "project:main") as now:
        return lifecycle.ask(now, owner.user.boards.get(slug="main"), "api", text).id


def test_the_map_links_carries_a_dot_for_each_message_and_unlinks(person, owner):
    owner.board("api")
    assert "two different boards" in person.press("map/link/", one="main", other="main").text
    person.press("map/link/", one="api", other="main")
    first, second = ask(owner, "One?"), ask(owner, "Two?")
    person.press(f"messages/{first}/answer/", answer="Yes")
    page = person.open("map/")
    assert [len(page.having(kind)) for kind in ("station", "dot")] == [2, 2] and len(page.having("answer")) == 2
    person.press(f"bus/link/{Link.objects.get().pk}/delete/")
    assert Question.objects.get(id=second).status == "closed"


def test_the_first_answer_stands(person, owner):
    owner.board("api")
    person.submit("bus/link/add/", first=owner.user.boards.latest("id").pk, second=owner.user.boards.earliest("id").pk)
    question = ask(owner, "Which port?")
    assert "The answer is empty" in person.press(f"messages/{question}/answer/", answer=" ").text
    person.press(f"messages/{question}/answer/", answer="8000")
    assert "first answer stands" in person.press(f"messages/{question}/close/").text
    assert list(Question.objects.values_list("answer", "answered_by")) == [("8000", "user:owner")]


def test_the_audit_log_is_searched_by_key_title_actor_and_content(person, owner):
    card = owner.card("K-1")
    owner.edit(card, title="Paint the shed")
    owner.agent("ada").claim(card)
    owner.steer("hold", card, reason="Rain")
    for text, count in (("k-1", 5), (card["id"], 5), ("shed", 5), ("agent:ada", 1), ("rain", 2), ("snow", 0)):
        assert len(person.open(f"audit/entry/?q={text}").having("entry")) == count, text


def test_a_search_of_a_long_log_goes_on_where_it_stopped(person, owner, monkeypatch):
    monkeypatch.setattr("console.views.audit.SEARCHED_AT_ONCE", 2)
    for n in range(5):
        owner.agent(f"needle{n}", boards=())
    query, found = "?q=needle", 0
    while query:
        page = person.open(f"audit/entry/{query}")
        found += len(page.having("entry"))
        query = next((a["href"] for _, a in page.tags if "before=" in (a.get("href") or "")), None)
    assert found == 5


def test_the_audit_log_is_read_only_even_for_an_admin(admin):
    admin.owner.board()
    at = f"audit/entry/{Entry.objects.get().pk}/"
    assert admin.press(at + "delete/").status == admin.press("audit/entry/add/").status == 403
    admin.press(at + "change/", actor="x")
    assert Entry.objects.get().actor == "user:root"
