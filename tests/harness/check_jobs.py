"""What a job does around its command: corrections, cost, turns in a folder, and a harness that is frozen or stopped."""

import signal

import pytest

from tests.harness.repos import COMMAND, commit

# Speaks Claude Code's event stream around the card's script, at 0.25 a turn.
CLIENT = f"""#!/bin/sh
[ "$1" = auth ] && exit
echo "$*" > "$OUT/$DISPATCHER_CARD_KEY.flags"
echo '{{"type": "system", "subtype": "init", "session_id": "session-1"}}'
echo '{{"type": "assistant", "message": {{"id": "m", "content": [{{"type": "text", "text": "On it."}}]}}}}'
SAY='Did it.\\nDISPATCHER: done'
{COMMAND}
printf '{{"type": "result", "result": "%s", "total_cost_usd": %se-2, ' "$SAY" $((TURN * 25))
printf '"modelUsage": {{"m": {{"outputTokens": %s}}}}}}\\n' $((TURN * 10))
"""


@pytest.fixture
def client(tmp_path):
    (tmp_path / "claude").write_text(CLIENT)
    (tmp_path / "claude").chmod(0o755)
    return "--", str(tmp_path / "claude")


def test_a_killed_runs_work_is_named_to_the_next_agent_and_on_the_card(board):
    script = """if [ $TURN = 1 ]; then touch half; mark now; sleep 60; fi
                ls > found; git ls-tree --name-only $(grep -o 'refs/dispatcher[^`]*' "$OUT/card.prompt") > told"""
    card = board.task("card", script)
    killed = board.harness("--lease", 2)
    board.written("now")
    board.harness()
    board.until(lambda: board.log.count("is waiting") == 2)
    killed.kill()
    board.until_done(card)
    [comment] = board.get(f"cards/{card}/comments")["results"]
    assert f"refs/dispatcher/runs/{board.runs(card)[0]['id']}-killed" in comment["body"]
    assert "half" in board.show("told") and "half" not in board.show("found")


def test_a_killed_runs_cost_counts_against_the_budget_before_its_agent_claims_again(board, client):
    used = '{"id": "n", "model": "claude-sonnet-4-5", "content": [], "usage": {"output_tokens": 100000}}'
    script = f"""touch bad; [ $TURN = 1 ] || {{ echo '{{"type": "assistant", "message": {used}}}'; sleep 60; }}"""
    card, ada = board.task("card", script), board.agent(max_cost_per_day=10)
    killed = board.harness("--check", "! ls bad", command=client, agent=ada)
    board.until(lambda: any("1.75" in path.read_text() for path in board.folder.glob("work trees/cards/*.spent")))
    board.harness("--idle-exit", 1, agent=ada).wait(60)
    assert board.runs(card)[0]["state"] == "claimed"
    killed.kill()
    board.patch(f"agents/{ada.name}", max_cost_per_day=1)
    for _ in range(2):
        assert board.harness("--idle-exit", 1, agent=ada).wait(60) == 0
    assert [(run["cost"], run["tokens"]) for run in board.runs(card)] == [(1.75, 100_010)]
    assert "-killed" in board.get(f"cards/{card}/comments")["results"][0]["body"]


def test_no_command_reaches_the_users_stash_but_other_repositories_keep_theirs(board):
    (board.repo / "README").write_text("stashed\n")
    board.git("stash")
    before = board.git("stash", "list")
    script = """touch new; git stash pop; git stash -u; git -c alias.wipe='stash clear' wipe 2> refusal
                git config user.kept > kept
                git clone -q . "$OUT/scratch"; cd "$OUT/scratch"; touch file; git stash -u"""
    card = board.task("card", script)
    board.harness(
        env={"GIT_CONFIG_PARAMETERS": "'user.kept'='yes'", "DISPATCHER_WORKTREES": str(board.folder / "it's")}
    )
    board.until_done(card)
    assert board.git("stash", "list") == before and board.show("README") == "Hello" and board.show("kept") == "yes"
    assert "new" in board.files() and "worktrees share the stash" in board.show("refusal")


def test_a_repair_and_an_answer_resume_the_session_and_every_turn_is_paid_for(board, client):
    script = r"case $TURN in 1) SAY='Which?\nDISPATCHER: question';; 2) touch bad;; 3) mv bad good;; esac"
    card = board.task("card", script)
    board.harness("--check", "! ls bad", command=client)
    assert board.ended_run(card)["state"] == "asked"
    board.post(f"cards/{card}/answer", answer="That one.")
    board.until_done(card)
    assert "--resume session-1" in board.written("card.flags") and board.files() == {"good"}
    assert board.prompt("card").lstrip().startswith("# To put right first")
    assert [(run["cost"], run["tokens"]) for run in board.runs(card)] == [(0.25, 10), (0.5, 20)]
    assert "On it." in str(board.get(f"cards/{card}/log"))


@pytest.mark.parametrize("when", ["turn", "check"])
def test_a_comment_reaches_a_client_before_its_work_lands(board, client, when):
    first = "touch postgres" + ("; mark now; sleep 60" if when == "turn" else "")
    card = board.task("card", f'if grep -q STOP "$OUT/card.prompt"; then mv postgres sqlite; else {first}; fi')
    check = 'echo > "$OUT/now"; until [ -e "$OUT/go" ]; do sleep 0.02; done'
    board.harness("--check", check, "--lease", 3 if when == "turn" else 60, "--no-log", command=client)
    board.written("now")
    board.post(f"cards/{card}/comments", body="STOP: use SQLite")
    board.mark("go")
    board.until_done(card)
    assert board.files() == {"sqlite"} and len(board.tips()) == 2
    assert board.get(f"cards/{card}/log")["lines"] == []


def test_results_that_nobody_can_vouch_for_go_to_review(board, client):
    idle = board.task("idle", "true")
    assert board.harness("--once", command=client).wait(60) == 0
    assert "changed nothing" in board.ended_run(idle)["review"]
    deaf = board.task("deaf", "mark now; await go; echo $TURN >> file")
    board.harness()
    board.written("now")
    board.post(f"cards/{deaf}/comments", body="STOP")
    board.mark("go")
    board.until_done(idle, deaf, status="in_review")
    assert "did not get that" in board.ended_run(deaf)["review"]
    board.post(f"cards/{deaf}/reject", comment="Once more.")
    board.until_done(deaf)
    assert board.landed() == ["deaf", "deaf"] and board.show("file") == "1\n2"


def test_a_run_ends_at_its_budget_with_its_work_saved(board, client):
    card = board.task("card", "touch bad")
    board.harness("--check", "! ls bad", command=client, agent=board.agent(max_cost_per_day=0.4))
    run = board.ended_run(card)
    assert (run["state"], run["cost"], board.get(f"cards/{card}")["attempts"]) == ("released", 0.5, 0)
    assert board.files(run["evidence"]["saved"]) == {"bad"}


def test_in_place_clients_take_turns_across_harnesses(board, client):
    cards = [board.task(key, "mkdir busy || mark clash; sleep 0.5; echo $K >> README; rmdir busy") for key in "abcd"]
    for _ in range(2):
        board.harness("--in-place", "--concurrency", 2, command=client)
    board.until_done(*cards)
    assert not (board.folder / "clash").exists() and "waits for its turn" in board.log
    assert sorted((board.repo / "README").read_text().split()) == ["Hello", *"abcd"]
    assert board.git("branch", "--list", "dispatcher/*") == ""


def test_one_process_runs_the_agents_of_dispatcher_toml_and_outlives_one_of_them(board):
    ada, bob = board.agent("ada"), board.agent("bob")
    command = f"command = ['sh', '-c', '''{COMMAND}''']"
    toml = f"[agents.ada]\n{command}\nmodel = 'm1'\n[agents.bob]\n{command}\ntoken_env = 'BOBS'\n"
    commit(board.repo, {"dispatcher.toml": toml})
    cards = [board.task(key, 'mark $K; await a; await b; env > "$OUT/$K.env"; touch $K') for key in "ab"]
    board.harness(agent=ada, env={"DISPATCHER_TOKEN_ADA": ada.token, "BOBS": bob.token}, command=())
    board.until_done(*cards)
    assert {board.runs(card)[0]["agent"] for card in cards} == {ada.name, bob.name}
    assert "dsa_" not in board.written("a.env") and board.get(f"agents/{ada.name}")["model"] == "m1"
    board.post(f"agents/{bob.name}/token")
    board.until_done(*(board.task(key, "touch $K") for key in "cd"))


def test_a_frozen_harness_holds_up_nobody_and_is_charged_nothing(board):
    check = '[ ! -e frozen ] || { echo > "$OUT/now"; until [ -e "$OUT/go" ]; do sleep 0.02; done; }'
    ada = board.agent("ada")
    card = board.task("frozen", "touch frozen")
    board.patch(f"cards/{card}", assignee=ada.name, pinned=True)
    harness = board.harness("--check", check, "--lease", 2, agent=ada)
    board.written("now")
    harness.send_signal(signal.SIGSTOP)
    board.harness("--check", check)
    board.until_done(board.task("other", "touch other"))
    assert board.ended_run(card)["state"] == "expired"
    board.mark("go")
    harness.send_signal(signal.SIGCONT)
    board.until_done(card)
    assert board.landed() == ["other", "frozen"] and board.turns("frozen") == 1
    assert board.get(f"cards/{card}")["attempts"] == 0


def test_a_rotated_token_costs_neither_an_attempt_nor_the_work(board):
    ada = board.agent("ada")
    card = board.task("card", "echo $TURN >> file; [ $TURN = 2 ] || { mark now; sleep 60; }")
    harness = board.harness("--lease", 3, agent=ada)
    board.written("now")
    ada.token = board.post(f"agents/{ada.name}/token")["token"]
    assert harness.wait(60) == 1
    board.harness(agent=ada)
    board.until_done(card)
    assert board.show("file") == "1\n2" and board.get(f"cards/{card}")["attempts"] == 0


def test_a_harness_that_is_stopped_while_its_claim_is_on_the_way_gives_it_back(board):
    ada = board.agent("ada")
    harness = board.harness(agent=ada)
    board.until(lambda: board.is_waiting(ada))
    harness.send_signal(signal.SIGSTOP)
    card = board.task("card", "sleep 60")
    board.until(lambda: board.runs(card))
    harness.send_signal(signal.SIGTERM)
    harness.send_signal(signal.SIGCONT)
    assert harness.wait(60) == 0
    assert [run["state"] for run in board.runs(card)] == ["released"]
