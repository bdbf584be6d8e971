"""/mcp on a running instance, which has two web processes."""

import asyncio
import json
import select
from functools import partial
from http.client import HTTPResponse

import pytest

from bus.framing import fenced
from tests.connecting.mcp_client import CURRENT, HANDSHAKE_ERA, connected, post_without_reading, tool_request, whole
from tests.support.instance import wait_until
from tests.trust.scene import Scene
from tests.trust.tools import call_tool, outcome


def call(agent, tool, /, **arguments):
    headers, body = tool_request(agent.token, tool, arguments)
    return agent.api.post("/mcp", headers=headers, content=body).json()["result"]["structuredContent"]


def start_waiting(project, agent, version=HANDSHAKE_ERA, session=None):
    headers, body = tool_request(agent.token, "next_card", {"wait_seconds": 50}, version)
    connection = post_without_reading(f"{project.instance.url}/mcp", headers | (session or {}), body)
    wait_until(lambda: project.is_waiting(agent))
    return connection


@pytest.mark.parametrize("mode", ["legacy", "auto"])
def test_the_official_client_waits_for_a_card_and_completes_it(project, mode):
    agent = project.agent()

    async def session():
        async with connected(f"{project.instance.url}/mcp", agent.token, mode) as client:
            tools = (await client.list_tools()).tools
            waiting = asyncio.create_task(client.call_tool("next_card", {"wait_seconds": 50}))
            await asyncio.to_thread(wait_until, lambda: project.is_waiting(agent))
            cards = [project.card(key="first"), project.card("Then", "blocked-on:first")]
            claim = (await waiting).structured_content
            ending = {"card": claim["card"]["id"], "run": claim["run"], "result": "Did it.", "next": True}
            return tools, cards, (await client.call_tool("complete_card", ending)).structured_content

    tools, cards, done = asyncio.run(session())
    assert (done["card"]["id"], done["card"]["status"], done["next"]["card"]["id"]) == (cards[0], "done", cards[1])
    assert done["next"]["context"]["results"][0]["result"] == "Did it."
    assert {tool.name: sorted(tool.input_schema["required"]) for tool in tools} == {
        "approve_card": ["card", "run"],
        "reject_card": ["card", "comment", "run"],
        "split_card": ["card", "run"],
        "next_card": [],
        "list_cards": [],
        "get_card": ["card"],
        "claim_card": ["card"],
        "heartbeat": ["card", "run"],
        "complete_card": ["card", "run"],
        "fail_card": ["card", "run"],
        "release_card": ["card", "run"],
        "comment": ["body", "card"],
        "create_card": ["board", "title"],
        "read_more": ["part"],
        "ask_owner": ["card", "question", "run"],
        "append_log": ["card", "lines", "run"],
        "report_branch": ["board"],
        "pause": [],
        "resume": [],
        "set_model": ["model"],
    }


@pytest.mark.parametrize("version", [HANDSHAKE_ERA, CURRENT])
def test_a_caller_that_disconnects_while_waiting_claims_nothing(project, version):
    agent = project.agent()
    start_waiting(project, agent, version).close()
    wait_until(lambda: not project.is_waiting(agent), 30)
    card = project.card()
    wait_until(lambda: project.get(f"cards/{card}")["assignee"])
    assert project.runs(card) == []


def test_only_its_own_cancellation_ends_a_wait_whose_connection_stays_open(project):
    ada, bob = project.agent("ada"), project.agent("bob")
    cancellation = {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 1}}
    with start_waiting(project, ada), start_waiting(project, bob):
        headers, _ = tool_request(ada.token, "", {})
        assert ada.api.post("/mcp", headers=headers, content=json.dumps(cancellation)).status_code == 202
        wait_until(lambda: not project.is_waiting(ada), 30)
        assert project.is_waiting(bob)


def test_a_cancellation_ends_no_wait_of_another_session_with_the_same_token_and_id(project):
    agent = project.agent()
    headers, _ = tool_request(agent.token, "", {})
    greeting = {"protocolVersion": HANDSHAKE_ERA, "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}

    def post(session, **message):
        return agent.api.post("/mcp", headers=headers | session, json={"jsonrpc": "2.0", **message})

    one, other = (
        {"Mcp-Session-Id": post({}, id=0, method="initialize", params=greeting).headers["Mcp-Session-Id"]}
        for _ in range(2)
    )
    with start_waiting(project, agent, session=one) as cancelled, start_waiting(project, agent, session=other) as kept:

        def answered():
            post(one, method="notifications/cancelled", params={"requestId": 1})
            return select.select([cancelled], [], [], 0.2)[0]

        wait_until(answered)
        card = project.card()
        answer = HTTPResponse(kept)
        answer.begin()
        assert json.loads(answer.read())["result"]["structuredContent"]["card"]["id"] == card


@pytest.mark.parametrize("unit", ["word ", "\N{SNOWMAN}", '"\x01'])
def test_a_long_claim_is_cut_to_fit_and_can_be_read_whole(project, unit):
    agent, body = project.agent(), unit * 40_000
    card = project.post("cards", board=project.board, title="Long", body=body)["id"]
    claim = call(agent, "claim_card", card=card)
    assert (claim["card"]["id"], claim["card"]["body"][:100]) == (card, body[:100])
    assert whole(claim, partial(call, agent, "read_more")) == agent.api.post(f"/api/cards/{card}/claim").json()
    assert call(project.agent("bob"), "read_more", part=claim["cut"]["part"])["code"] == "not_found"


def test_a_long_list_comes_in_shorter_pages(project):
    agent = project.agent()
    cards = [project.post("cards", board=project.board, title="Long", body="x" * 9000)["id"] for _ in range(5)]
    first = call(agent, "list_cards")
    pages = [first, call(agent, "list_cards", cursor=first["next"])]
    assert [card["id"] for page in pages for card in page["results"]] == cards
    assert not any("cut" in page for page in pages)


def test_a_long_answer_on_the_bus_stays_fenced_and_can_be_read_whole(instance):
    scene, text = Scene(instance), "\N{SNOWMAN}" * 16_384
    scene.post(f"questions/{scene.question}/answer", answer=text)

    def check(**arguments):
        return outcome(call_tool(instance.client(), scene.far_bus, "check_messages", arguments))[1]

    mail = check()
    assert mail["answers"][0]["answer"].endswith(fenced(text).rpartition("\n")[2])
    assert whole(mail, check)["answers"][0]["answer"] == fenced(text)


def test_a_model_at_its_cap_is_told_what_it_holds(project):
    agent, _, _ = project.agent(), project.card(), project.card()
    claim = call(agent, "next_card")
    answer = call(agent, "next_card", wait_seconds=50)
    assert (answer["run"], answer["reason"], answer["claims"]) == (None, "at_capacity", [claim])


def test_a_model_with_no_card_is_told_why(project):
    agent = project.agent()
    assert call(agent, "next_card", wait_seconds=0.05)["reason"] == "no_work"
    project.post(f"agents/{agent.name}/pause", reason="Night.")
    assert call(agent, "next_card")["detail"] == f"{agent.name} is paused (Night.)."


def test_tools_answer_as_rest_does(project):
    agent, card = project.agent(), project.card()
    claim = call(agent, "claim_card", card=card)
    ours = {"card": card, "run": claim["run"]}
    assert claim == agent.api.post(f"/api/cards/{card}/claim").json()
    assert call(agent, "get_card", card=card) == project.get(f"cards/{card}")
    assert call(agent, "list_cards", status=["in_progress"]) == agent.api.get("/api/cards").json()
    assert call(agent, "comment", card=card, body="Hm.") == project.get(f"cards/{card}/comments")["results"][0]
    assert call(agent, "heartbeat", **ours)["lease_expires_at"] > claim["lease_expires_at"]
    assert call(agent, "release_card", **ours, reason="Later.")["attempts"] == 0
    late = agent.api.post(f"/api/cards/{card}/heartbeat", json={"run": claim["run"]}).json()
    assert call(agent, "heartbeat", **ours) == late and late["code"] == "run_ended"
    again = call(agent, "claim_card", card=card)
    assert call(agent, "fail_card", card=card, run=again["run"], reason="No.")["attempts"] == 1


def test_a_question_holds_the_card_and_its_answer_comes_with_the_next_claim(project):
    agent, card = project.agent(), project.card()
    run = call(agent, "next_card", wait_seconds=30)["run"]
    saved = {"saved": "refs/work"}
    asked = call(agent, "ask_owner", card=card, run=run, question="Which database?", tokens=7, evidence=saved)
    assert (asked["hold"], asked["attempts"]) == ("question", 0)
    project.post(f"cards/{card}/answer", answer="SQLite.")
    context = call(agent, "next_card", wait_seconds=30)["context"]
    assert context["questions"] == [{"question": "Which database?", "answer": "SQLite.", "project": None}]
    assert context["notes"][0]["saved"] == "refs/work"


def test_a_model_can_tell_the_server_all_that_a_harness_can(project):
    agent, card = project.agent(), project.card()
    ours = {"card": card, "run": call(agent, "claim_card", card=card)["run"]}
    call(agent, "append_log", **ours, lines=["Reading."])
    assert [line["text"] for line in project.get(f"cards/{card}/log")["lines"]] == ["Reading."]
    project.post(f"cards/{card}/comments", body="Use SQLite.")
    [update] = call(agent, "heartbeat", **ours, seen=0)["updates"]
    evidence = {"branch": "work", "commit": "abc", "check": {"command": "make", "passed": True}}
    done = call(agent, "complete_card", **ours, seen=update["n"], tokens=12, evidence=evidence)
    [run] = project.runs(card)
    assert (update["text"], done["card"]["status"]) == ("Use SQLite.", "done")
    assert (run["tokens"], run["evidence"]["commit"], run["evidence"]["check"]["passed"]) == (12, "abc", True)
    tip = call(agent, "report_branch", board=project.board, commit="def", check={"passed": False})
    assert tip == project.get(f"boards/{project.board}/branch") and tip["commit"] == "def"
    call(agent, "set_model", model="large")
    call(agent, "pause", reason="Logged out.", blocked=True)
    assert call(agent, "next_card")["reason"] == "paused"
    call(agent, "resume")
    assert call(agent, "next_card")["reason"] == "no_work"
    assert project.get(f"agents/{agent.name}")["model"] == "large"


def test_a_project_can_give_its_token_in_a_header(instance):
    token = Scene(instance).bus.rpartition("/")[2]
    assert outcome(call_tool(instance.client(token), "/bus/-", "list_projects", {}))[1]["count"] == 1
    assert call_tool(instance.client(), "/bus/-", "list_projects", {}).status_code == 404


def test_a_list_goes_on_from_its_cursor(project):
    agent, cards = project.agent(), [project.card(), project.card()]
    first = call(agent, "list_cards", limit=1)
    assert [page["results"][0]["id"] for page in (first, call(agent, "list_cards", cursor=first["next"]))] == cards


def test_an_agents_card_is_not_claimable_unless_the_board_allows_it(project):
    wanted = {"board": project.board, "title": "More", "labels": ["Claimable", "bug"]}
    assert call(project.agent("bob"), "create_card", **wanted)["code"] == "forbidden"
    manager = project.agent(scope="project_tasks_manage")
    assert call(manager, "create_card", **wanted)["labels"] == ["bug"]
    assert call(manager, "next_card")["run"] is None
    project.patch(f"boards/{project.board}", agent_cards_claimable=True)
    assert call(manager, "create_card", **wanted)["labels"] == ["Claimable", "bug"]


def test_a_card_on_a_board_without_a_grant_does_not_exist(project):
    project.post("boards", slug=f"{project.board}-private")
    agent, card = project.agent(), project.post("cards", board=f"{project.board}-private", title="Secret")["id"]
    assert call(agent, "list_cards")["results"] == []
    for tool, more in {"get_card": {}, "claim_card": {}, "comment": {"body": "Hi."}}.items():
        assert call(agent, tool, card=card, **more)["code"] == "not_found"


def test_a_bad_argument_is_named(project):
    agent = project.agent()
    for tool, arguments, named in [
        ("next_card", {"wait": 5}, "wait_seconds"),
        ("next_card", {"wait_seconds": "soon"}, "wait_seconds"),
        ("get_card", {"card": "a\0b"}, "card"),
        ("complete_card", {"card": "tsk-1"}, "run"),
        ("complete_card", {"card": "tsk-1", "run": "run-1", "result": "x" * 70_000}, "result"),
    ]:
        problem = call(agent, tool, **arguments)
        assert problem["code"] == "invalid" and named in problem["detail"]


def test_only_an_agents_token_is_let_in(project):
    for token, status in [("dsa_wrong", 401), (project.owner.token, 403)]:
        headers, body = tool_request(token, "next_card", {})
        assert project.owner.api.post("/mcp", headers=headers, content=body).status_code == status
