"""`dispatcher work` with the real clients, a real server and a real repository."""

import json
import threading
import time
from datetime import datetime

import pytest

from tests.clients.steps import Error, Mcp, Say, Shell, Write, done
from tests.clients.team import build, step_of

both = pytest.mark.parametrize("client", ["claude", "codex"])
all_three = pytest.mark.parametrize("client", ["claude", "codex", "gemini"])
SECRET = "correct-horse-battery"


def subscribe(team):
    """Claude Code states a limit's reset only on a subscription."""
    team.env["CLAUDE_CODE_OAUTH_TOKEN"] = team.env.pop("ANTHROPIC_API_KEY")


@pytest.mark.parametrize(("first", "second"), [("claude", "codex"), ("codex", "claude")])
def test_a_plan_moves_to_the_other_vendor_when_the_first_is_out_of_quota(team, first, second):
    subscribe(team)
    cards, reset = team.steps(3, chained=True), int(time.time()) + 7200

    def script(call):
        if call.client == first and step_of(call) == 2:
            return [Write("half.txt", "Half done.\n"), Error("quota", reset)]
        return build(call, on=step_of(call) - 1)

    team.model.script = script
    team.start(ada := team.agent("ada"), first)
    stopped = team.ended_run(cards[1])
    until = datetime.fromisoformat(team.get(f"agents/{ada.name}")["paused_until"])
    assert 0 <= until.timestamp() - reset <= 60
    assert (stopped["state"], stopped["tokens"], team.get(f"cards/{cards[1]}")["attempts"]) == ("released", 1100, 0)
    assert team.needs("agent_blocked") == []

    team.start(bob := team.agent("bob"), second)
    assert [team.finished(card)[-1]["agent"] for card in cards] == [ada.name, bob.name, bob.name]
    assert team.landed() == [f"s{n}: Build step {n}" for n in (1, 2, 3)]
    assert team.git("show", "dispatcher/app:half.txt") == "Half done.\n"
    assert "s2 'Build step 2'" in team.log


@all_three
def test_work_goes_on_by_itself_once_the_quota_is_back(team, client):
    [card] = team.steps(1)
    # More often than the card has attempts.
    team.model.script = lambda call: [Error("quota")] if len(team.model.calls) <= 3 else build(call)
    team.start(team.agent(), client, "--quota-pause", "1")
    assert [run["state"] for run in team.finished(card)] == ["released"] * 3 + ["completed"]


def test_a_card_that_always_brings_on_a_pause_does_not_starve_the_others(team):
    greedy, behind = team.steps(2)
    team.model.script = lambda call: [Error("quota")] if step_of(call) == 1 else build(call)
    team.start(team.agent(), "claude", "--quota-pause", "1")
    team.finished(behind)
    assert team.ended_run(greedy)["state"] == "released"


@pytest.mark.parametrize(("client", "error"), [("claude", "billing"), ("codex", "server"), ("gemini", "login")])
def test_a_client_that_cannot_work_needs_a_person_and_costs_no_attempt(team, client, error):
    [card] = team.steps(1)
    team.model.script = lambda call: [Error(error)]
    team.start(ada := team.agent(), client)
    assert team.ended_run(card)["state"] == "released"
    assert [item["agent"] for item in team.needs("agent_blocked")] == [ada.name]
    assert team.get(f"cards/{card}")["attempts"] == 0
    team.model.script = build
    team.post(f"agents/{ada.name}/resume")
    team.finished(card)


@pytest.mark.parametrize(("client", "tokens"), [("claude", (20_000, 2_000)), ("codex", (40_000, 4_000))])
def test_a_cost_budget_stops_the_work_where_it_runs_out(team, client, tokens):
    # Each request costs 0.09, and a card takes four. So the second card is stopped after two.
    team.model.tokens = tokens
    team.patch("dispatcher/config", max_cost_per_agent_per_day=0.5)
    cards = team.steps(6)

    def script(call):
        if len(team.model.calls) > 6:
            team.model.closing.wait()
        return build(call)

    team.model.script = script
    team.start(team.agent(), client)
    first, second = team.ended_run(cards[0]), team.ended_run(cards[1])
    assert [(run["state"], float(run["cost"])) for run in (first, second)] == [("completed", 0.36), ("released", 0.18)]
    assert "0.14" in team.model.calls[4].prompt
    assert "step_2.py" in team.git("ls-tree", "--name-only", second["evidence"]["saved"])
    assert "cost_budget" in json.dumps(team.get(f"cards/{cards[2]}/why"))
    assert [len(team.runs(card)) for card in cards] == [1, 1, 0, 0, 0, 0]


def test_a_cost_budget_on_a_model_with_no_known_price_needs_a_person(team):
    team.patch("dispatcher/config", max_cost_per_agent_per_day=0.5)
    [card] = team.steps(1)
    team.model.script = build
    team.start(ada := team.agent(), "codex --model home-made")
    assert team.finished(card)[0]["tokens"] == 4400
    [item] = team.until(lambda: team.get("dispatcher/status")["needs_a_person"])
    assert item["agent"] == ada.name and "cost" in item["detail"]


@pytest.mark.parametrize("ending", [Error("request"), Say(f"{SECRET} is refused.\nDISPATCHER: failed")], ids=repr)
def test_a_key_that_one_client_read_reaches_neither_the_server_nor_the_other_vendor(team, ending):
    (team.repo / ".env").write_text(f"PAYMENTS_KEY={SECRET}\nNOTE=only-in-tool-output\n")
    [card] = team.steps(1)
    team.model.script = lambda call: [Shell("cat .env"), ending] if call.client == "codex" else build(call)
    assert team.start(team.agent("ada"), "codex", "--once").wait(120) == 0
    assert SECRET in team.model.calls[-1].results[0]
    lines = team.lines(card)
    assert "  PAYMENTS_KEY=[secret]" in lines

    team.start(team.agent("bob"), "claude")
    runs = team.finished(card)
    to_other_vendor = json.dumps([call.body for call in team.model.calls if call.client == "claude"])
    assert [run["state"] for run in runs] == ["failed", "completed"]
    assert SECRET not in json.dumps([runs, lines, team.log]) + to_other_vendor
    assert "Notes from earlier attempts" in to_other_vendor and "only-in-tool-output" not in to_other_vendor


def test_a_commit_with_a_key_goes_back_and_lands_without_it(team):
    team.env["PAYMENTS_KEY"] = SECRET
    [card] = team.steps(1)
    team.model.script = lambda call: [Write("key.txt", SECRET if len(call.messages) == 1 else "None."), done()]
    team.start(team.agent(), "codex")
    [run] = team.finished(card)
    assert "PAYMENTS_KEY" in team.model.calls[-1].prompt and run["tokens"] == 4400
    assert SECRET not in team.git("log", "-p", "dispatcher/app")


@all_three
def test_a_comment_on_a_running_card_reaches_the_model_in_its_session(team, client):
    [card] = team.steps(1)
    thinking = threading.Event()

    def script(call):
        if "STOP: use SQLite" in call.prompt:
            return [Write("database.txt", "SQLite\n"), done("Used SQLite.")]
        if call.results:
            thinking.set()
            team.model.closing.wait()
        return [Write("database.txt", "Postgres\n")]

    team.model.script = script
    team.start(team.agent(), client)
    team.until(thinking.is_set)
    team.until(lambda: any("database.txt" in line for line in team.lines(card)))
    team.post(f"cards/{card}/comments", body="STOP: use SQLite")
    [run] = team.finished(card)
    assert (run["result"], run["tokens"]) == ("Used SQLite.", 3300)
    assert team.git("show", "dispatcher/app:database.txt") == "SQLite\n"
    assert "Postgres" in json.dumps(team.model.calls[-1].body)


@both
def test_repairs_answers_and_rejections_go_on_in_one_session(team, client):
    team.patch("boards/app", review=True)
    [card] = team.steps(1)
    turns = [
        [Say("Which database?\nDISPATCHER: question")],
        [Write("test_new.py", "raise SystemError('broken on purpose')\n"), done()],
        [Write("test_new.py", "# Mended.\n"), done()],
        [Write("notes.txt", "Notes.\n"), done()],
    ]
    team.model.script = lambda call: turns[len(call.messages) - 1]
    team.start(team.agent(), client)
    team.until(lambda: team.needs("question"))
    team.post(f"cards/{card}/answer", answer="Take SQLite.")
    team.until(lambda: team.get(f"cards/{card}")["status"] == "in_review")
    team.post(f"cards/{card}/reject", comment="Write notes too.")
    assert team.ended_run(card, 2)["state"] == "completed"
    _, answer, repair, rejection = team.model.calls[-1].messages
    assert "Take SQLite." in answer and "broken on purpose" in repair and "Write notes too." in rejection
    assert [run["tokens"] for run in team.runs(card)] == [1100, 4400, 2200]


@all_three
def test_a_linked_projects_run_can_use_the_bus_and_no_hook_takes_its_result(team, client):
    team.post("boards", slug="shop")
    team.owner.run("link", team.repo, "--board", "app", "--with", "shop", "--hooks")
    shop = team.post("boards/shop/bus-token")["url"]
    ask = {"name": "ask_agent", "arguments": {"project": "app", "question": "Which port?"}}
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": ask}
    assert "pending" in team.instance.client().post(shop, json=call, headers={"Accept": "application/json"}).text
    [card] = team.steps(1)
    asking = Mcp("dispatch", "ask_agent", {"project": "shop", "question": "Which currency?"})
    team.model.script = lambda call: [done("Built step 1.")] if "In NOK." in call.prompt else [asking, *build(call)]
    # Only in the folder itself does Claude Code find the hooks.
    team.start(team.agent(), client, *["--in-place"] * (client == "claude"))
    # The card is parked until its own question is answered. The other project's stays open throughout.
    team.until(lambda: any(run["state"] == "asked" for run in team.runs(card)))
    assert "pending" in team.model.calls[-1].results[0]
    [asked] = [one for one in team.get("questions")["results"] if one["question"] == "Which currency?"]
    team.post(f"questions/{asked['id']}/answer", answer="In NOK.")
    assert team.finished(card)[-1]["result"] == "Built step 1."
    assert "open question(s)" not in json.dumps([call.body for call in team.model.calls])
    if client != "claude":
        assert team.git("diff", "--name-only", "main", "dispatcher/app").split() == ["step_1.py", "test_step_1.py"]


@pytest.mark.parametrize("connected", [False, True])
@pytest.mark.parametrize(
    ("client", "command"),
    [
        ("claude-code", "claude -p --permission-mode acceptEdits --disallowedTools mcp__dispatcher"),
        ("codex", "codex exec --sandbox workspace-write -c mcp_servers.dispatcher.enabled=false -"),
    ],
    ids=["claude", "codex"],
)
def test_the_first_releases_lines_work_with_or_without_connect(team, client, command, connected):
    [card], ada = team.steps(1), team.agent()
    if connected:
        team.instance.run("connect", client, env={**team.env, "DISPATCHER_TOKEN": ada.token})
    team.model.script = build
    team.start(ada, command)
    assert team.finished(card)[0]["evidence"]["check"]["passed"]
    assert "Ran 2 tests" in team.model.calls[-1].results[-1]
    assert "next_card" not in json.dumps(team.model.calls[-1].body)


def test_no_log_keeps_the_output_on_the_machine(team):
    [card] = team.steps(1)
    team.model.script = build
    team.start(team.agent(), "claude", "--no-log")
    team.finished(card)
    assert team.lines(card) == []


@all_three
def test_a_client_cannot_take_the_users_stash(team, client):
    (team.repo / "step_0.py").write_text("VALUE = 0  # Mine.\n")
    team.git("-c", "user.name=Ada", "-c", "user.email=ada@example.com", "stash")
    (settings := team.folder / "home/.claude/settings.json").parent.mkdir()
    settings.write_text(json.dumps({"permissions": {"allow": ["Bash(git *)"]}}))
    [card] = team.steps(1)
    team.model.script = lambda call: [Shell("git stash pop"), Shell("git stash clear"), *build(call)]
    # Codex may write anywhere in /tmp, where this repository is and a user's is not.
    team.start(team.agent(), client + " -c sandbox_workspace_write.exclude_slash_tmp=true" * (client == "codex"))
    team.finished(card)
    assert team.git("stash", "list").count("\n") == 1 and "Mine" not in team.git("show", "dispatcher/app:step_0.py")
