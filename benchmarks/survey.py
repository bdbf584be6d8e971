"""Times the other endpoints, commands and pages, for one owner with so many cards."""

import re
import statistics
import time
from collections.abc import Callable
from functools import partial

from benchmarks.stage import Stage
from benchmarks.throughput import backlog

_READS = (
    *("cards", "cards?board=main&status=todo", "cards?ready=true", "cards?label=rare", "cards?search=nowhere"),
    *("cards?assignee=worker", "cards?status=in_review", "cards/{id}", "cards/{id}/why", "cards/{id}/runs", "boards"),
    *("agents", "audit", "audit?card={id}", "dispatcher/preview", "dispatcher/status", "dispatcher/attention"),
)
_PAGES = ("", "boards/card/", "boards/card/?q=nowhere", "boards/card/{id}/change/", "boards/board/", "audit/entry/")
_COMMANDS = (["status"], ["why", "T50"], ["dispatch", "--dry-run"])


def _median(call: Callable[[], object], times: int = 5) -> float:
    spent = []
    for _ in range(times):
        began = time.perf_counter()
        call()
        spent.append(time.perf_counter() - began)
    return statistics.median(spent)


async def seconds_by_call(stage: Stage, cards: int) -> dict[str, float]:
    found = {"import by REST (all cards)": _median(partial(stage.load, "main", backlog(cards)), 1)}
    worker = stage.instance.client((await stage.agent("worker", ["main"])).token)
    owner, browser = stage.owner.api, stage.instance.client()
    card_id = (await stage.api.get("cards?key=T50"))["results"][0]["id"]
    await stage.enable()

    def call(method: str, path: str, body: object = None, client: object = owner) -> None:
        client.request(method, path.format(id=card_id), json=body, timeout=600).raise_for_status()

    found |= {f"GET /api/{path}": _median(partial(call, "GET", f"/api/{path}")) for path in _READS}
    found["GET /api/me/inbox"] = _median(partial(call, "GET", "/api/me/inbox", client=worker))
    found["GET /metrics"] = _median(partial(call, "GET", "/metrics"))
    for method, path, body in (
        ("POST", "/api/cards", {"board": "main", "title": "One more", "labels": ["blocked-on:T50"]}),
        ("PATCH", "/api/cards/{id}", {"priority": 2}),
        ("POST", "/api/cards/{id}/comments", {"body": "A remark."}),
        ("POST", "/api/cards/{id}/hold", None),
        ("POST", "/api/agents/worker/cancel-tasks", None),
    ):
        found[f"{method} {path}"] = _median(partial(call, method, path, body))

    token = re.search(r'csrfmiddlewaretoken" value="(\w+)', browser.get("/admin/login/").text)[1]
    login = {"username": stage.owner.username, "password": stage.owner.password, "csrfmiddlewaretoken": token}
    browser.post("/admin/login/", data=login)
    found |= {f"page /admin/{path}": _median(partial(call, "GET", f"/admin/{path}", client=browser)) for path in _PAGES}
    found |= {f"dispatcher {' '.join(words)}": _median(partial(stage.owner.run, *words), 3) for words in _COMMANDS}
    for words in (
        ["export_cards", "--board", "main"],
        ["rebalance", "--board", "main", "--rule", "claimable=worker"],
        *([verb, "--board", "main"] for verb in ("hold", "resume")),
    ):
        found[f"dispatcher {words[0]} (all cards)"] = _median(partial(stage.owner.run, *words), 1)
    found["DELETE /api/boards/main (all cards)"] = _median(partial(call, "DELETE", "/api/boards/main"), 1)
    return found
