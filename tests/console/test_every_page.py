"""What must hold on all pages."""

from django.apps import apps
from django.contrib import admin as django_admin
from django.contrib.contenttypes.models import ContentType
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from audit.models import Entry
from tests.console.browsing import Page, Person
from tests.console.furniture import every_address, furnish

SCRIPT = """"'><img src=x onerror=alert(1)></textarea></title><script>alert(1)</script>[a](javascript:alert(1))"""
SEARCHES = ["search/?s={}", *(f"{one}/?q={{}}" for one in ("boards/card", "boards/comment", "audit/entry"))]


def test_the_screens_pass_djangos_checks(person):
    assert person.open("").status == 200
    assert django_admin.site.check(None) == []


def test_a_second_owner_sees_and_changes_nothing_of_the_firsts(owner, outsider):
    furnish(owner, "zeta", "classified")
    furnish(outsider, "mine", "my own")
    stranger, written = Person(outsider), Entry.objects.filter(owner_id=owner.id).count()
    addresses = list(every_address(owner, "zeta"))
    assert len(addresses) > 120
    said = {"comment": "x", "reason": "x", "answer": "x", "text": "x", "agents": "mine-0", "agent": "mine-0"}
    for path, names_a_row in addresses:
        for page in (stranger.open(path), stranger.press(path, **said) if names_a_row else None):
            if page:
                assert "classified" not in page.html, path
                assert page.status in (403, 404, 405) if names_a_row else "zeta" not in page.html, (path, page.status)
    assert Entry.objects.filter(owner_id=owner.id).count() == written


def test_no_search_filter_or_autocomplete_reaches_another_owner(owner, outsider):
    furnish(owner, "zeta", "classified")
    card = owner.all("cards", board="zeta")[0]["id"]
    autocomplete = "autocomplete/?app_label=boards&model_name={}&field_name={}"
    paths = [
        *(search.format(text) for search in SEARCHES for text in ("classif", card)),
        *(f"{one}/?board=zeta" for one in ("boards/card", "boards/run", "boards/dependency", "audit/entry")),
        f"audit/entry/?card={card}",
        "bus/question/?q=classif",
        "boards/card/?assignee=zeta-0",
        autocomplete.format("card", "board"),
        autocomplete.format("comment", "card"),
    ]
    own, stranger = Person(owner), Person(outsider)
    for path in paths:
        assert "classified" not in stranger.open(path).html, path
    assert sum("classified" in own.open(path).html for path in paths) == len(paths)
    assert stranger.open(autocomplete.format("card", "assignee")).response.json()["results"] == []
    assert stranger.open(autocomplete.format("card", "owner")).status == 403


def test_forms_and_bulk_actions_do_not_take_another_owners_rows(owner, outsider):
    card, _ = owner.card("one"), owner.agent("ada")
    board, agent = owner.user.boards.get().pk, owner.user.agents.get().pk
    outsider.board("own")
    outsider.card("mine", board="own")
    stranger, own = Person(outsider), outsider.user.boards.get().pk
    written = Entry.objects.count()
    for path, values in [
        ("boards/card/add/", {"board": board, "title": "x"}),
        ("boards/card/add/", {"board": own, "title": "x", "pinned_to": agent}),
        ("boards/grant/add/", {"board": own, "agent": agent}),
        ("agents/agent/add/", {"name": "x", "boards": [board]}),
        ("bus/link/add/", {"first": own, "second": board}),
    ]:
        assert "Select a valid choice" in stranger.submit(path, **values).text
    assert "Deleted 0 cards" in stranger.in_bulk("boards/card/", "delete_cards", card["id"], confirmed="yes").text
    assert Entry.objects.count() == written


def test_every_page_needs_a_login(owner):
    furnish(owner, "zeta", "classified")
    nobody = Client(headers={"Host": "localhost"})
    for path, _ in every_address(owner, "zeta"):
        for response in (nobody.get(f"/admin/{path}"), nobody.post(f"/admin/{path}")):
            assert response.url.startswith("/admin/login/"), path
    assert nobody.get("/admin/", headers={"HX-Request": "true"})["HX-Refresh"] == "true"


def test_script_stays_text_on_every_page(admin):
    furnish(admin.owner, "zeta", SCRIPT)
    paths = [path for path, _ in every_address(admin.owner, "zeta") if "export" not in path and "/output/" not in path]
    pages = [admin.open(path) for path in [*paths, *(search.format("alert") for search in SEARCHES)]]
    pages.append(admin.press("import/", text=f"- [ ] {SCRIPT}", board="new"))
    pages.append(admin.submit("boards/card/add/", title=SCRIPT, board=admin.owner.user.boards.first().pk))
    for page in pages:
        where = page.response.request["PATH_INFO"]
        assert page.status in (200, 403, 404, 405), where
        assert "<script>alert" not in page.html, where
        for tag, attrs in page.tags:
            assert tag != "img" and "onerror" not in attrs, where
            assert not (attrs.get("href") or "").startswith("javascript:"), where
    assert sum("onerror=alert(1)" in page.text for page in pages) > 40


def test_no_pages_query_count_grows_with_the_data(admin):
    def query_counts(paths):
        counts = {}
        for path in paths:
            with CaptureQueriesContext(connection) as queries:
                status = admin.open(path).status
            counts[path] = status, len(queries)
        return counts

    furnish(admin.owner, "zeta", "text")
    # The admin reads each of these once and keeps it, which would count against a page's first visit only.
    ContentType.objects.get_for_models(*apps.get_models())
    paths = [path for path, _ in every_address(admin.owner, "zeta")] + [one.format("text") for one in SEARCHES]
    few = {path: found for path, found in query_counts(paths).items() if found[0] == 200}
    assert len(few) > 70
    # Lists stay within one page: a second costs two more queries, however many follow.
    furnish(admin.owner, "zeta", "text", count=2)
    assert query_counts(few) == few


def test_a_poll_is_answered_empty_until_something_happens(person, owner, monkeypatch):
    monkeypatch.setattr("console.pages._REDRAW_SECONDS", 10**12)
    asking = {"HX-Request": "true", "X-Stamp": person.open("board/main/").response["X-Stamp"]}
    assert person.open("board/main/", **asking).status == 204
    owner.card("News")
    update = person.open("board/main/", **asking)
    assert "News" in update.text and "<html" not in update.html


def test_odd_addresses_get_an_answer_and_no_error(person):
    for path in (
        "card/%00/",
        "boards/card/?q=%00",
        "boards/card/?p=99&o=x",
        "boards/card/?owner__password__startswith=p",
        "boards/board/99999999999999999999999/change/",
        "boards/board/x/delete/",
        "audit/entry/?before=99999999999999999999999",
        "dispatch_queue/config/add/",
        "dispatch_queue/config/99999999999999999999999/change/",
        "chart/?span=x",
        "boards/",
    ):
        assert Page(person.client.get(f"/admin/{path}", follow=True)).status < 500, path
