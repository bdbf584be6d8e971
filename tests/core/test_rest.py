"""What all routes share."""

import asyncio
import re
from datetime import timedelta

import pytest
from django.db import DatabaseError, connection, transaction
from django.test.utils import CaptureQueriesContext
from django.utils import timezone

from agents import tokens
from api.models import StoredAnswer
from audit.models import Entry
from core.change import change
from dispatch_queue.models import Config

NEW = {"board": "main", "title": "One"}


@pytest.mark.parametrize("query", [{}, {"ready": True}])
def test_paging_goes_both_ways_without_a_gap(owner, query):
    for n in range(7):
        owner.card(f"c{n}", priority=n % 2)
    pages = [owner.get("cards", limit=3, **query)]
    while pages[-1]["next"]:
        pages.append(owner.get(pages[-1]["next"]))
    assert [card for page in pages for card in page["results"]] == owner.all("cards", **query)
    assert [len(page["results"]) for page in pages] == [3, 3, 1]
    assert [owner.get(page["previous"]) for page in pages[1:]] == pages[:2]


@pytest.mark.parametrize(
    ("query", "titles"),
    [
        ({"status": ["done", "todo"]}, "abc"),
        ({"label": ["UI", "big"]}, "a"),
        ({"assignee": "ada"}, "b"),
        ({"assignee": "@any", "board": "main"}, "a"),
        ({"search": "100%"}, "c"),
        ({"key": "B"}, "b"),
    ],
)
def test_filters(owner, query, titles):
    owner.board("side"), owner.agent("ada")
    owner.card("a", "ui", "Big", body="100 of them"), owner.card("b", "ui", assignee="ada", status="done")
    owner.card("c", board="side", body="All 100%")
    assert [card["title"] for card in owner.all("cards", **query)] == list(titles)


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ({"titel": "x"}, "titel"),
        ({"hold": "manual"}, "hold"),
        ({"title": " "}, "title"),
        ({"title": "a\0b"}, "title"),
        ({"priority": "soon"}, "priority"),
        ({"priority": 10**10}, "priority"),
        ({"labels": "claimable"}, "labels"),
        ({"labels": [f"l{n}" for n in range(101)]}, "limit of 100"),
        ({"assignee": "ghost"}, "ghost"),
        ({"pinned": True}, "assignee"),
        ({"pinned": True, "assignee": None}, "assignee"),
        ({"not_before": "tomorrow"}, "not_before"),
    ],
)
def test_a_bad_card_is_refused_with_the_cause(owner, bad, cause):
    problem = owner.ask("POST", "cards", NEW | bad).json()
    assert (problem["status"], problem["code"]) == (400, "invalid")
    assert cause in problem["detail"]
    assert owner.all("cards") == []


def test_other_mistakes_are_problem_documents_too(owner):
    assert owner.refusal("POST", "cards", content=b"{oops") == (400, "bad_json")
    assert owner.refusal("POST", "cards", []) == owner.refusal("POST", "cards", content=b"null") == (400, "invalid")
    assert owner.refusal("GET", "cards?stauts=done") == (400, "invalid")
    assert owner.refusal("GET", "cards?cursor=abc") == (400, "bad_cursor")
    assert owner.refusal("GET", "cardz") == owner.refusal("GET", "cards/a%00b") == (404, "not_found")
    assert owner.refusal("PUT", "cards", {}) == (405, "method_not_allowed")
    assert owner.refusal("POST", "boards", {"slug": "main"}) == (409, "exists")
    owner.card("T1")
    assert owner.refusal("POST", "cards", NEW | {"key": "t1"}) == (409, "key_taken")


def test_a_trailing_slash_a_missing_content_type_and_a_chunked_body_are_fine(owner):
    async def chunks():
        yield b'{"board": "main", '
        yield b'"title": "One"}'

    response = owner.ask("POST", "cards/", content=chunks())
    assert (response.status_code, response.json()["title"]) == (201, "One")


def test_a_repeated_creation_gives_the_first_answer_and_keeps_no_token_in_the_clear(owner, outsider):
    key = {"Idempotency-Key": "k"}
    first = owner.expect("POST", "agents", {"name": "ada"}, headers=key)
    assert owner.expect("POST", "agents", {"name": "ada"}, headers=key) == first
    assert first["token"].encode() not in bytes(StoredAnswer.objects.get().answer)
    assert owner.refusal("POST", "agents", {"name": "bob"}, headers=key) == (409, "idempotency_key_reused")
    assert outsider.expect("POST", "agents", {"name": "ada"}, headers=key) != first
    assert "token" not in owner.get("agents/ada")


@pytest.mark.parametrize("tamper", [lambda rows: rows.update(actor="nobody"), lambda rows: rows.delete()])
def test_the_audit_log_is_append_only(owner, tamper):
    with pytest.raises(DatabaseError), transaction.atomic():
        tamper(Entry.objects.all())


def queries(call):
    with CaptureQueriesContext(connection) as captured:
        call()
    return len([query for query in captured if not re.match("BEGIN|COMMIT|.*SAVEPOINT", query["sql"])])


@pytest.mark.parametrize("size", [2, 30])
def test_query_counts_do_not_grow_with_the_data(owner, size, monkeypatch):
    # Whether a token's last look-up is reused would depend on this test's speed.
    monkeypatch.setattr(tokens, "_found_in", lambda second: {})
    agents = [owner.agent(f"a{n}") for n in range(size)]
    cards = [owner.card(f"c{n}") for n in range(size + 5)]
    ada = agents[0]
    ada.get("me")
    counts = {"pass": queries(owner.dispatch) - size, "next": queries(ada.next)}
    claim = ada.get("me/inbox")["claims"][0]
    for agent in agents:
        agent.offers()
    # An inline pass is noted at most once a second, which would make the counts depend on this test's speed.
    Config.objects.update(last_pass_at=timezone.now() + timedelta(hours=1))
    counts |= {
        "heartbeat": queries(lambda: ada.call("heartbeat", claim)),
        "complete and next": queries(lambda: ada.call("complete", claim, next=True)),
        "create": queries(lambda: owner.card("new")),
        "why": queries(lambda: owner.why(cards[-1])),
        **{path: queries(lambda path=path: owner.get(path)) for path in ("cards", "agents", "grants", "audit")},
    }
    assert counts == {
        "pass": 13,
        "next": 7,
        "heartbeat": 2,
        "complete and next": 14,
        "create": 10,
        "why": 6,
        "cards": 3,
        "agents": 2,
        "grants": 2,
        "audit": 2,
    }


def test_the_probes_answer_while_every_thread_is_stuck(owner, monkeypatch):
    monkeypatch.setattr("core.threads.Pool.run", lambda *_: asyncio.Event().wait())
    monkeypatch.setattr("api.views.probes.PATIENCE_SECONDS", 0.01)
    assert owner.get("/healthz") == {"status": "ok"}
    assert owner.ask("GET", "/readyz").json()["detail"] == "Not working: database."


def test_a_search_gives_the_exact_key_first(owner):
    for key in ("SHOP-420", "SHOP-421", "SHOP-42"):
        owner.card(key)
    first = owner.get("cards", search="shop-42", limit=2)
    assert [card["key"] for card in first["results"] + owner.get(first["next"])["results"]] == [
        "SHOP-42",
        "SHOP-420",
        "SHOP-421",
    ]


def test_a_cards_audit_has_the_batch_that_created_it(owner):
    with change(owner.id, "user:owner") as current:
        current.record("cards.created", {"cards": ["tsk-1", "tsk-2"]})
    assert [len(owner.all("audit", card=card)) for card in ("tsk-2", "tsk-3")] == [1, 0]
