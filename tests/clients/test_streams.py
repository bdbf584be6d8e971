"""Turns with programs that play back a client's events, and with plain commands."""

import asyncio
import json
import os
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest

from harness.clients import conversation
from harness.clients.adapter import Launch
from harness.clients.errors import kind_of_error, reset_time
from harness.clients.outcomes import WORK_OUTCOMES, split_outcome
from harness.command import ADAPTERS, Command, Limits
from harness.errors import HarnessError

STREAMS = Path(__file__).with_name("streams")
STRANGE = [
    '{"type": "from_the_future", "event": "from_the_future"}',
    '{"type": "assistant", "message": {"content": 5}}',
    '{"type": "item.completed", "item": {}}',
    '{"type": "result", "result": "cut sho',
    '{"a": ' + "[" * 5000,
    "An update is available.",
    "[1, 2]",
]
every_client = pytest.mark.parametrize("client", ADAPTERS)


@pytest.fixture
def turn(tmp_path):
    """Runs a shell script as the command. What a person would see of it is in `turn.lines`."""

    def run(script, client=None, limits=None, env=None, **options):
        command = Command.of(["sh", "-c", script], client, **options)
        if client:
            (program := tmp_path / "client").write_text(f"#!/bin/sh\n{script}")
            program.chmod(0o755)
            command = Command.of([str(program)], client, **options)
        env = {"PATH": os.environ["PATH"], "HOME": str(tmp_path), **(env or {})}
        return asyncio.run(command.turn("The card.", tmp_path, env, limits or Limits(60), on_line=run.lines.append))

    run.lines = []
    return run


def play(client, case="done"):
    return f"cat '{STREAMS}/{client}-{case}.jsonl'"


@every_client
def test_a_stream_is_read_past_unknown_events_and_a_line_of_ten_megabytes(turn, tmp_path, client):
    *events, last = (STREAMS / f"{client}-done.jsonl").read_text().splitlines()
    huge = json.dumps({**json.loads(last), "padding": "x" * 10_000_000})
    (tmp_path / "events").write_text("\n".join([events[0], *STRANGE, *events[1:], huge]))
    ended = turn("cat events", client)
    assert (ended.outcome, ended.text, ended.said, ended.tokens) == ("done", "Wrote it.", True, 3300)
    assert ended.session and "Wrote it." in turn.lines
    assert any(line.startswith("> ") and "cat a.txt" in line for line in turn.lines)
    # Codex names its model only in its config and its transcript, and here there is neither.
    assert ended.cost == pytest.approx({"claude-code": 0.0135, "codex": None}.get(client, 0.00675))


@every_client
def test_a_usage_limit_is_no_failure(turn, client):
    ended = turn(f"{play(client, 'quota')}; exit 1", client)
    assert ended.outcome == "quota"
    assert (ended.resets_at is not None) == (client in ("claude-code", "codex", "antigravity"))


@every_client
def test_exit_zero_without_a_last_event_is_not_done_and_leaves_no_tool_output(turn, client):
    ended = turn(f"{play(client)} | sed '$d'; echo what a tool printed about its quota >&2", client)
    assert ended.outcome == "failed" and "tool" not in ended.text


def test_a_silent_client_is_stopped_even_if_it_prints_noise(turn):
    script = f"{play('codex')} | head -3; while :; do echo waiting >&2; sleep 0.1; done"
    ended = turn(script, "codex", Limits(60, silence=0.5))
    assert (ended.outcome, ended.text) == ("timeout", "Codex was silent for 0.5 s, and was stopped.")


def test_a_client_that_hangs_after_its_answer_is_taken_at_its_word(turn, monkeypatch):
    monkeypatch.setattr(conversation, "LINGER_SECONDS", 0.1)
    assert turn(f"{play('claude-code')}; sleep 300", "claude-code").outcome == "done"


def test_one_server_error_is_tried_again(turn, monkeypatch):
    monkeypatch.setattr(conversation, "SERVER_ERROR_PAUSE_SECONDS", 0)
    script = f"if mkdir once; then echo 'status 503' >&2; exit 1; fi; {play('codex')}"
    assert turn(script, "codex").outcome == "done"


@pytest.mark.skipif(sys.platform != "linux", reason="Only there does the sandbox depend on the machine's settings.")
def test_a_sandbox_that_cannot_start_blocks_the_agent_until_it_can(tmp_path):
    refusal = f"[ $1 != sandbox ] || [ -e {tmp_path}/mended ] || {{ echo bwrap: No permissions; exit 1; }}"
    (program := tmp_path / "codex").write_text(f"#!/bin/sh\n{refusal}\n{play('codex')}")
    program.chmod(0o755)
    command = Command.of([str(program)])
    with pytest.raises(HarnessError, match="user namespaces"):
        asyncio.run(command.preflight())
    for outcome in ("blocked", "done"):
        assert asyncio.run(command.turn("", tmp_path, {"HOME": str(tmp_path)}, Limits())).outcome == outcome
        (tmp_path / "mended").touch()


def test_no_client_starts_without_budget(turn, tmp_path):
    assert turn("touch started", "codex", Limits(budget=0)).outcome == "budget"
    assert not (tmp_path / "started").exists()


def test_a_secret_is_masked_in_an_answer_that_comes_in_pieces(turn, tmp_path):
    pieces = [{"type": "message", "role": "assistant", "content": text} for text in ("hunter2-", "is-it")]
    (tmp_path / "events").write_text("\n".join(map(json.dumps, [*pieces, {"type": "result", "status": "success"}])))
    ended = turn("cat events", "gemini", env={"DB_PASSWORD": "hunter2-is-it"})
    assert ended.text == "[secret]" and "hunter2" not in "".join(turn.lines)


@pytest.mark.parametrize(
    ("script", "outcome", "text"),
    [
        ("echo A; echo B >&2", "done", "A"),
        ("echo B >&2", "done", "B"),
        ("echo Which?; echo DISPATCHER: question", "question", "Which?"),
        ("echo No.; echo DISPATCHER: failed", "failed", "No."),
        ("echo No.; echo DISPATCHER: failed; exit 1", "failed", "No."),
        ("echo DISPATCHER: done; exit 3", "failed", "The command exited with code 3.\n\nDISPATCHER: done"),
        ("echo A; echo DISPATCHER: failed >&2", "done", "A"),
        ("echo DISPATCHER: failed", "failed", "The command said that it failed, and gave no reason."),
        ("exit 75", "quota", "Out of quota."),
        ("echo Spent; exit 1", "quota", "Out of quota."),
        ("kill -9 $$", "failed", "The command was killed by signal 9.\n\n"),
    ],
)
def test_how_a_plain_command_ends(turn, script, outcome, text):
    ended = turn(script, quota_text="spent")
    assert (ended.outcome, ended.text, ended.cost) == (outcome, text, None)


@pytest.mark.parametrize(
    ("answer", "outcome"),
    [
        ("A\r\n**DISPATCHER: done**\r\n\r\n", "done"),
        ("A\n`Dispatcher: Question`.", "question"),
        ("A\n**DISPATCHER:** failed", "failed"),
        ("DISPATCHER: done\nOr is it?", None),
        ("The card says DISPATCHER: done", None),
        ("> DISPATCHER: done", None),
        ("DISPATCHER: done, almost", None),
        ("DISPATCHER: approve", None),
    ],
)
def test_only_a_last_line_of_its_own_gives_the_outcome(answer, outcome):
    assert split_outcome(answer, WORK_OUTCOMES)[0] == outcome


@pytest.mark.parametrize(
    ("message", "kind"),
    [
        ("exceeded retry limit, last status: 429 Too Many Requests", "quota"),
        ("Your access token could not be refreshed. Please log out and sign in again.", "blocked"),
        ("stream disconnected before completion: error sending request", "server"),
        ("The prompt is too long: 401503 tokens.", None),
    ],
)
def test_errors_without_a_code(message, kind):
    assert kind_of_error(message) == kind


def test_a_reset_given_as_a_span():
    left = reset_time("Your quota will reset after 1h2m3.5s.") - datetime.now(UTC)
    assert timedelta(minutes=61) < left <= timedelta(seconds=3723.5)


@every_client
@pytest.mark.parametrize("read_only", [False, True])
def test_no_default_switches_a_sandbox_off_or_shows_a_token(client, read_only, tmp_path):
    bus = "http://127.0.0.1:1/bus/dsb_hidden"
    adapter = ADAPTERS[client](Launch(["x"], [], {"HOME": str(tmp_path)}, tmp_path, read_only=read_only, bus_url=bus))
    with adapter.cleanup:
        line = " ".join(adapter.argv()).replace(str(tmp_path), "")
    assert [word for word in ("danger", "bypass", "yolo", "--force", "disabled", "dsb_") if word in line] == []
    assert os.listdir(tmp_path) == []


def test_a_client_is_known_by_its_name_or_by_choice(tmp_path, monkeypatch):
    for name in ("claude", "npx", "agent", "cursor-agent"):
        (tmp_path / name).touch(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert Command.of(["claude"]).client.title == "Claude Code"
    assert Command.of(["agent"]).client is None
    (tmp_path / "agent").unlink()
    (tmp_path / "agent").symlink_to("cursor-agent")
    assert Command.of(["agent"]).client.title == "Cursor"
    assert Command.of(["claude"], "none").client is Command.of(["npx", "codex"]).client is None
    assert Command.of(["npx", "-y", "@openai/codex@1", "-m", "m"], "codex")._program_and_flags()[1] == ["-m", "m"]
    with pytest.raises(HarnessError, match="npm install -g @openai/codex"):
        Command.of(["codex"])
    with pytest.raises(HarnessError, match="no client called 'clod'"):
        Command.of(["claude"], "clod")
