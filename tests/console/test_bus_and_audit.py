from audit.models import Entry
from boards.lifecycle import cards, rows
from boards.models import Card
from bus import lifecycle
from bus.models import Link, Question
from console import needs
from core.change import change
from dispatch_queue import attention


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
    assert [len(page.having(kind)) for kind in ("project", "dot")] == [2, 2] and len(page.having("answer")) == 2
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


def test_the_count_of_open_questions_has_no_cap(person, owner, monkeypatch):
    monkeypatch.setattr(attention, "MOST", 2)
    owner.board("api")
    person.press("map/link/", one="api", other="main")
    for n in range(3):
        ask(owner, f"{n}?")
    assert '"Messages": 3' in person.open("news/").html
    assert needs.tally([{"kind": "review", "cause": None}] * 2) == "2+"


def test_a_row_is_found_by_its_own_words_and_after_its_card_is_deleted(person, owner):
    card = owner.card("K-1")
    owner.edit(card, title='Paint the "old" shed')
    owner.agent("ada").claim(card)
    assert len(person.open('audit/entry/?q=ada started K-1 Paint the "old" shed').having("entry")) == 1
    owner.delete(f"cards/{card['id']}")
    assert 'ada started K-1 Paint the "old" shed' in person.open("audit/entry/?q=k-1").text


def test_cards_of_a_large_import_are_found_by_title_and_have_an_origin(person, owner):
    with change(owner.id, "user:owner") as now:
        board, made = owner.user.boards.get(), [Card(title=f"Translate screen {n}", position=n) for n in range(1100)]
        for n, card in enumerate(made):
            cards.prepare(now, board, card, f"tsk-{n:014}", n)
        rows.insert(made)
        now.record("cards.created", {"cards": [card.id for card in made]}, board="main")
    owner.steer("hold", {"id": made[0].id})
    assert "owner held Translate screen 0" in person.open("audit/entry/?q=translate screen").text
    assert "owner imported it, among 1,100 cards into main" in person.open(f"card/{made[5].id}/").text


def test_an_edit_far_into_a_text_shows_what_changed(person, owner):
    card = owner.card("a", body="x" * 9000 + "before")
    owner.edit(card, body="x" * 9000 + "after")
    owner.patch("boards/main", context="y" * 9000 + "old")
    owner.patch("boards/main", context="y" * 9000 + "new")
    text = person.open("audit/entry/").text
    assert all(end in text for end in ("xbefore", "xafter", "yold", "ynew"))


def test_rows_name_their_owners_links_and_repos(admin, outsider, tmp_path):
    admin.owner.board(), admin.owner.board("api")
    admin.press("map/link/", one="api", other="main")
    admin.submit(f"bus/link/{Link.objects.get().pk}/change/", daily_limit=5)
    admin.submit(f"auth/user/{outsider.id}/change/", revoke_token="on")
    admin.owner.command("link", str(tmp_path), "--board", "main")
    text = admin.open("audit/entry/").text
    for words in ("edited the link of main and api", "revoked the API token of outsider", "linked the repo /"):
        assert words in text
    assert outsider.ask("GET", "boards").status_code == 401
