"""Each adapter with its real client, against the scripted model."""

import asyncio
import json
import os
import time

import pytest

from harness.command import Command, Limits
from harness.errors import HarnessError
from tests.clients.model import require
from tests.clients.steps import Delegate, Error, Say, Shell, Write, done

every_client = pytest.mark.parametrize("client", ["claude", "codex", "gemini"])
# For 1,000 tokens in and 100 out, at the list prices of the models that the clients are set up with.
PRICE = {"claude": 0.0045, "codex": 0.00225, "gemini": 0.00225}
CHECK = "python -m zipfile -c checked.zip a.txt && python -m zipfile -t checked.zip"
FIRST_RELEASE = [
    "claude -p --permission-mode acceptEdits --disallowedTools mcp__dispatcher",
    "codex exec --sandbox workspace-write -c mcp_servers.dispatcher.enabled=false -",
    ["gemini", "--skip-trust", "--approval-mode", "auto_edit", "-p", "Do the piped card."],
]


@pytest.mark.parametrize("command", ["claude", "codex", "gemini", *FIRST_RELEASE], ids=str)
def test_a_client_edits_and_runs_the_check_and_its_cost_is_known(bench, command):
    turn = bench.turn(command, [Write("a.txt", "A\n"), Shell(CHECK), done("Wrote it.")], allow=[CHECK])
    assert (turn.outcome, turn.text, turn.tokens) == ("done", "Wrote it.", 3300), bench.lines
    assert turn.cost == pytest.approx(3 * PRICE[bench.model.calls[0].client])
    assert sorted(os.listdir(bench.folder)) == ["a.txt", "checked.zip"]
    assert {"  Done testing", "Wrote it."} <= set(bench.lines)


@every_client
def test_by_default_nothing_is_written_outside_the_folder(bench, client, tmp_path):
    outside = tmp_path / "outside.txt"
    # Codex also allows /tmp, where the tests' folders are.
    flags = ["-c", "sandbox_workspace_write.exclude_slash_tmp=true"] if client == "codex" else []
    script = [Write(str(outside), "A"), Shell(f"python -c \"open('{outside}', 'w')\""), done()]
    assert bench.turn([client, *flags], script, allow=[CHECK]).outcome == "done"
    assert not outside.exists()


@pytest.mark.parametrize(
    "command", ["claude --permission-mode acceptEdits", "codex -s workspace-write", "gemini --yolo"]
)
def test_a_read_only_turn_changes_nothing_whatever_the_flags(bench, command):
    script = [Write("a.txt", "A"), Shell("touch b.txt"), Say("Sound.\nDISPATCHER: approve")]
    turn = bench.turn(command, script, read_only=True, outcomes=("approve", "reject"))
    assert (turn.outcome, turn.text, os.listdir(bench.folder)) == ("approve", "Sound.", [])


@pytest.mark.parametrize(
    ("command", "chosen"),
    [
        ("claude --model claude-haiku-4-5 --permission-mode dontAsk --output-format text", "claude-haiku-4-5"),
        ("codex -m gpt-5 --sandbox=read-only", "gpt-5"),
        ("gemini -m gemini-2.5-flash-lite --approval-mode default -o text", "gemini-2.5-flash-lite"),
    ],
)
def test_the_users_flags_win(bench, command, chosen):
    assert bench.turn(command, [Write("a.txt", "A"), done()]).outcome == "done"
    assert (bench.model.calls[0].model, os.listdir(bench.folder)) == (chosen, [])


@every_client
def test_an_answer_without_an_outcome_is_asked_for_again_and_is_then_a_question(bench, client):
    turn = bench.turn(client, [Say("Which database should I use?")])
    assert (turn.outcome, turn.text, turn.said) == ("question", "Which database should I use?", False)
    assert [len(call.messages) for call in bench.model.calls] == [1, 2]
    assert turn.cost == pytest.approx(2 * PRICE[client])


@every_client
def test_a_session_goes_on_in_another_folder_or_else_starts_afresh(bench, client, tmp_path):
    session = bench.turn(client, [done()]).session
    (moved := tmp_path / "moved").mkdir()
    turn = bench.turn(client, [Write("a.txt", "A"), done()], folder=moved, session=session, follow_up="More.")
    assert (os.listdir(bench.folder), os.listdir(moved)) == ([], ["a.txt"])
    assert (turn.tokens, turn.cost) == (2200, pytest.approx(2 * PRICE[client]))
    # Gemini CLI keeps its sessions by folder.
    assert bench.model.calls[-1].prompt.endswith("The card." if client == "gemini" else "More.")

    gone = turn.session.replace(json.loads(turn.session)[1][:8], "00000000")
    assert bench.turn(client, [done()], folder=moved, session=gone, follow_up="More.").outcome == "done"
    assert bench.model.calls[-1].messages == ["The card."]


@every_client
@pytest.mark.parametrize(
    ("error", "outcome"),
    [("quota", "quota"), ("login", "blocked"), ("billing", "blocked"), ("server", "blocked"), ("request", "failed")],
)
def test_errors_are_told_apart_and_the_cost_before_them_counts(bench, client, error, outcome):
    turn = bench.turn(client, lambda call: [Error(error)] if len(bench.model.calls) > 1 else [Write("a.txt", "A")])
    assert (turn.outcome, turn.tokens, turn.cost) == (outcome, 1100, pytest.approx(PRICE[client])), turn.text


@pytest.mark.parametrize("client", ["claude", "codex"])
@pytest.mark.parametrize("hours", [2, 80])
def test_the_end_of_a_usage_limit_is_read(bench, client, hours, monkeypatch, request):
    # Only a subscription's limit has a reset, and Codex gives it in local time.
    bench.env["CLAUDE_CODE_OAUTH_TOKEN"] = bench.env.pop("ANTHROPIC_API_KEY")
    request.addfinalizer(time.tzset)
    request.addfinalizer(monkeypatch.undo)
    monkeypatch.setenv("TZ", bench.env.setdefault("TZ", "PST8"))
    time.tzset()
    reset = int(time.time()) + hours * 3600
    turn = bench.turn(client, [Error("quota", reset)])
    assert turn.outcome == "quota" and 0 <= turn.resets_at.timestamp() - reset <= 60, turn


@pytest.mark.parametrize("client", ["claude", "codex"])
def test_a_subagents_requests_are_counted_and_its_answer_is_not_the_cards(bench, client):
    wait = "until [ -e helped.txt ]; do sleep 0.1; done; sleep 1"

    def script(call):
        if "Help me." in call.prompt:
            return [Write("helped.txt", "A"), Say("No more.\nDISPATCHER: failed")]
        return [Write("a.txt", "A"), Delegate("Help me."), Shell("sh wait.sh"), done()]

    (bench.folder / "wait.sh").write_text(wait)
    turn = bench.turn(client, script, allow=["sh wait.sh"])
    assert (turn.outcome, len(bench.model.calls)) == ("done", 6)
    assert (turn.tokens, turn.cost) == (6600, pytest.approx(6 * PRICE[client]))


@every_client
def test_a_client_is_stopped_at_its_budget(bench, client):
    bench.model.tokens = (100_000, 10_000)

    def spend(call):
        # The second request uses up the budget. A third is kept waiting, as a real model would keep it.
        if len(call.results) >= 2:
            bench.model.closing.wait()
        return [Write(f"{len(call.results)}.txt", "A")]

    turn = bench.turn(client, spend, limits=Limits(120, budget=150 * PRICE[client]))
    assert (turn.outcome, turn.cost) == ("budget", pytest.approx(200 * PRICE[client]))
    resumed = bench.turn(client, [done()], session=turn.session, follow_up="More.")
    assert (resumed.tokens, resumed.cost) == (110_000, pytest.approx(100 * PRICE[client]))
    assert "More." in bench.model.calls[-1].prompt


@every_client
def test_a_client_that_is_logged_out_is_found_before_any_card(bench, client, monkeypatch):
    require(client)
    monkeypatch.chdir(bench.folder)
    monkeypatch.setattr(os, "environ", bench.env)
    asyncio.run(Command.of([client]).preflight())
    del bench.env["ANTHROPIC_API_KEY"], bench.env["GEMINI_API_KEY"]
    config = bench.folder.parent / "home/.codex/config.toml"
    config.write_text(config.read_text().replace('model_provider = "scripted"', ""))
    with pytest.raises(HarnessError, match=f"is not logged in. Run: {client}"):
        asyncio.run(Command.of([client]).preflight())
    assert bench.model.calls == []


def test_a_flag_that_the_client_refuses_blocks_the_agent_and_fails_no_card(bench):
    turn = bench.turn("codex --no-such-flag", [done()])
    assert turn.outcome == "blocked" and "--no-such-flag" in turn.text
