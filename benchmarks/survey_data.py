"""A workspace that is large in all that a call can read. The API makes one of each thing, and SQL copies it."""

import secrets
from collections.abc import Callable
from typing import Any

import psycopg

from tests.support.instance import Owner, wait_until

#: How many copies of each card there are at size 1, with its subtasks, runs, evidence, comments and audit entries.
CARDS = {"done": 400, "todo": 200, "draft": 100, "queued": 50, "review": 50, "asking": 30, "split": 20, "blocked": 25}
AGENTS, BOARDS, MEMBERS, SCHEDULES, QUESTIONS = 10, 3, 5, 5, 100

_COLUMNS = """
SELECT column_name, data_type FROM information_schema.columns
WHERE table_name = %s AND table_schema = 'public' AND is_generated = 'NEVER' AND is_identity = 'NO'
"""
_NAMES = {"id", "key", "folded_key", "card", "card_id", "run_id", "last_run", "parent_id", "blocker_id", "ref"}
_NAMES |= {"slug", "name", "username"}
_FAMILY = """
SELECT id FROM boards_card WHERE id = %(id)s OR parent_id = %(id)s
UNION SELECT blocker_id FROM boards_dependency WHERE card_id = %(id)s
"""
_FILE = "diff --git a/f{0}.py b/f{0}.py\n--- a/f{0}.py\n+++ b/f{0}.py\n@@ -0,0 +1,50 @@\n"


def diff(files: int) -> str:
    """A hundred files reach the limit."""
    return "".join(_FILE.format(n) + "+total = add(total, 'a line of code')  #\n" * 50 for n in range(files))


def call(client: Any, path: str, /, **body: Any) -> Any:
    answer = client.post(f"/api/{path}", json=body).raise_for_status()
    return answer.json() if answer.content else None


def tool(name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    return {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}}


def _job(owner: Owner, worker: Any, known: dict[str, Any]) -> int:
    if "job" not in known:
        nothing = {"cards": [f"{key}-{n}" for key in ("done", "todo") for n in range(1, CARDS[key] + 1)]}
        answer = owner.api.post("/api/cards/resume", json=nothing, headers={"Prefer": "respond-async"})
        known["job"] = answer.raise_for_status().json()["id"]
        wait_until(lambda: owner.api.get(f"/api/jobs/{known['job']}").json()["state"] == "done")
    return known["job"]


def _part(owner: Owner, worker: Any, known: dict[str, Any]) -> str:
    card = call(owner.api, "cards", board="main", title="Long", body="Many words. " * 5000)
    answer = worker.post("/mcp", json=tool("get_card", {"card": card["id"]})).json()
    return answer["result"]["structuredContent"]["cut"]["part"]


def _guest(owner: Owner, worker: Any, known: dict[str, Any]) -> str:
    other = owner.instance.new_owner()
    call(other.api, "members", username=owner.username)
    return other.username


def _question(owner: Owner, worker: Any, known: dict[str, Any]) -> str:
    return owner.api.get("/api/questions?status=pending").json()["results"][0]["id"]


def _spare(owner: Owner, path: str, name: str, **fields: Any) -> Any:
    return call(owner.api, path, **{name: f"spare-{secrets.token_hex(4)}"}, **fields)


#: What a call needs that has to be made or found for it.
FRESH: dict[str, Callable[..., Any]] = {
    "job": _job,
    "part": _part,
    "guest": _guest,
    "question": _question,
    "spare_agent": lambda owner, *_: _spare(owner, "agents", "name", boards=["main"])["name"],
    "spare_board": lambda owner, *_: _spare(owner, "boards", "slug")["slug"],
    "spare_member": lambda owner, *_: _spare(owner, "members", "username", new_account=True)["username"],
    "spare_schedule": lambda owner, *_: _spare(owner, "schedules", "title", board="main", cron="@yearly")["id"],
}


def furnish(owner: Owner, size: int) -> dict[str, str]:
    """Gives the agents' tokens and the ids of the originals, by name. The nth copy of each has `-n` after its id."""
    known = _originals(owner, size)
    with psycopg.connect(owner.instance.database_url, autocommit=True) as database:
        _multiply(database, owner.username, known, size)
        # Otherwise the load's own clean-up would be timed with the calls.
        database.execute("VACUUM ANALYZE")
        database.execute("CHECKPOINT")
    owner.api.patch("/api/dispatcher/config", json={"enabled": True}).raise_for_status()
    return known


def _originals(owner: Owner, size: int) -> dict[str, str]:
    api, known = owner.api, {"owner": owner.username}
    call(api, "boards", slug="main", review=True, agent_cards_claimable=True)
    call(api, "boards", slug="side", order="waves")
    for name, manager in (("boss", None), ("worker", "boss"), ("reviewer", None), ("agent", "boss")):
        known[name] = call(api, "agents", name=name, boards=["main"], reports_to=manager, model="m")["token"]
    api.patch("/api/boards/main", json={"reviewers": ["reviewer"]}).raise_for_status()
    agent = owner.instance.client(known["agent"])

    def card(key: str, *labels: str, board: str = "main", **fields: Any) -> None:
        fields |= {"title": f"A card that is {key}", "body": "What is to be done. " * 15}
        known[key] = call(api, "cards", board=board, key=key, labels=labels, **fields)["id"]

    def work(key: str, verb: str, files: int = 1, **body: Any) -> None:
        known[f"{key}_run"] = run = call(agent, f"cards/{known[key]}/claim")["run"]
        evidence = {"branch": "work", "commit": "c" * 40, "diff": diff(files), "check": {"passed": True}}
        call(agent, f"cards/{known[key]}/{verb}", run=run, cost=0.5, tokens=9000, evidence=evidence, **body)

    for key in ("done", "todo", "queued", "review", "asking", "split", "large", "running"):
        card(key, "claimable", "role:code", priority=5 * (key == "queued"))
    card("draft")
    card("blocker", "claimable", board="side")
    card("blocked", "claimable", "blocked-on:side#blocker")
    card("beside", "claimable", board="side", wave=1)
    card("stopped", board="side", wave=1)
    card("later", "claimable", board="side", wave=2)
    work("done", "fail", reason="The check failed.")
    work("done", "complete", result="It works.")
    call(api, f"cards/{known['done']}/comments", body="Good.")
    call(api, f"cards/{known['done']}/approve")
    work("queued", "complete")
    work("review", "complete", review="Please look.")
    work("large", "complete", size, review="Please look.")
    work("split", "split", cards=[{"title": f"Part {n}"} for n in range(3)])
    call(agent, f"cards/{known['large']}/log", run=known["large_run"], lines=["A line of output. " * 5])
    call(api, f"cards/{known['large']}/comments", body="A remark.")
    call(api, "agents/boss/pause")
    work("asking", "ask", question="Which one?")
    call(api, "agents/boss/resume")
    call(agent, f"cards/{known['running']}/claim")

    call(api, "members", username=f"{owner.username}-member", new_account=True)
    known["schedule"] = call(api, "schedules", board="main", title="Nightly", cron="0 3 1 * *")["id"]
    call(api, "links", boards=["main", "side"])
    known["bus"] = "/bus/" + call(api, "boards/side/bus-token")["url"].rpartition("/")[2]
    asking = tool("ask_agent", {"project": "main", "question": "Which port?", "wait_seconds": 0})
    api.post(known["bus"], json=asking).raise_for_status()
    return known


def _multiply(database: psycopg.Connection[Any], username: str, known: dict[str, str], size: int) -> None:
    [(owner,)] = database.execute("SELECT id FROM auth_user WHERE username = %s", [username])

    def copy(table: str, which: str, count: int, /, **different: str) -> None:
        """Each copy is ten seconds older than the one before."""
        values = {}
        for name, kind in database.execute(_COLUMNS, [table]).fetchall():
            is_past = kind.startswith("timestamp") and name not in ("expires_at", "next_at")
            usual = f"t.{name} - copy * interval '10 s'" if is_past else f't."{name}"'
            numbered = f"CASE WHEN t.{name} <> '' THEN t.{name} || '-' || copy ELSE t.{name} END"
            values[f'"{name}"'] = different.get(name, numbered if name in _NAMES else usual)
        database.execute(
            f"INSERT INTO {table} ({', '.join(values)}) SELECT {', '.join(values.values())} "
            f"FROM (SELECT * FROM {table} WHERE {which}) t, generate_series({count * size}, 1, -1) copies(copy)"
        )

    def nth(table: str, column: str, stem: str, count: int, n: str = "copy") -> str:
        ids = f"SELECT id FROM {table} WHERE owner_id = {owner} AND {column} LIKE '{stem}-%' ORDER BY id DESC"
        return f"(ARRAY({ids}))[({n} - 1) % {count * size} + 1]"

    def copy_cards(key: str, count: int, **different: str) -> None:
        ids = ", ".join(f"'{one}'" for (one,) in database.execute(_FAMILY, {"id": known[key]}))
        name = f"'agent-' || (copy - 1) % {AGENTS * size} + 1"
        copy("boards_card", f"id IN ({ids})", count, **different)
        copy("boards_run", f"card_id IN ({ids})", count, agent_id=agent, agent_name=name)
        copy("boards_evidence", f"run_id IN (SELECT id FROM boards_run WHERE card_id IN ({ids}))", count)
        copy("boards_dependency", f"card_id IN ({ids})", count)
        copy("boards_comment", f"card_id IN ({ids})", count)
        copy("audit_entry", f"card IN ({ids})", count)

    agent, board = nth("agents_agent", "name", "agent", AGENTS), nth("boards_board", "slug", "side", BOARDS)
    own = f"owner_id = {owner}"
    [(known["board"],)] = database.execute(f"SELECT id::text FROM boards_board WHERE {own} AND slug = 'main'")
    its_own = f"agent_id = (SELECT id FROM agents_agent WHERE {own} AND name = 'agent')"
    copy("boards_board", f"{own} AND slug = 'side'", BOARDS)
    copy("agents_agent", f"{own} AND name = 'agent'", AGENTS)
    manager = nth("agents_agent", "name", "agent", AGENTS, "substr(name, 7)::int / 5")
    database.execute(f"UPDATE agents_agent SET reports_to_id = {manager} WHERE {own} AND name ~ '^agent-(..|[5-9])'")
    copy("agents_record", its_own, AGENTS, agent_id=agent)
    copy("boards_grant", its_own, AGENTS, agent_id=agent)
    copy("boards_grant", f"{its_own} LIMIT 1", AGENTS, agent_id=agent, board_id=board)
    for key, count in CARDS.items():
        copy_cards(key, count)
    copy_cards("running", AGENTS, assignee_id=agent, claimed_by_id=agent)
    for key in ("beside", "stopped", "later"):
        copy_cards(key, 3 * BOARDS, board_id=board)
    copy("boards_logline", f"run_id = '{known['large_run']}'", 99, run_id="run_id", n="n + copy", at="at")
    copy("boards_comment", f"card_id = '{known['large']}'", 10, card_id="card_id")
    copy("schedules_schedule", own, SCHEDULES, board_id=board)
    copy("auth_user", f"username = '{username}-member'", MEMBERS)
    user = f"(SELECT id FROM auth_user WHERE username = '{username}-member-' || copy)"
    copy("members_member", own, MEMBERS, user_id=user)
    copy("bus_link", own, BOARDS, second_id=board)
    copy("bus_question", own, QUESTIONS, id="left(md5(id || copy), 20)", asker_id=board, digest="md5(digest || copy)")
    answered = "status = 'answered', answer = 'That one.', digest = NULL, ended_at = asked_at, reported_at = asked_at"
    database.execute(f"UPDATE bus_question SET {answered} WHERE {own} AND digest > '2'")
