"""Landing in repositories as people really have them, and while people use them."""

import signal

import pytest

from tests.harness.repos import commit, git, new_repo

NO_BAD_FILE = "! ls bad*"


def test_a_failing_branch_does_not_deadlock_but_needs_a_person_until_it_is_mended(board):
    cards = [board.task("red", "touch bad", "tests-first"), board.task("next", "touch next", "blocked-on:red")]
    harness = board.harness("--check", NO_BAD_FILE)
    board.until_done(*cards)
    assert [board.runs(card)[0]["evidence"]["check"]["passed"] for card in cards] == [False, False]
    assert board.git("log", "--format=%B", board.branch).count("Dispatcher-Check: failed") == 2
    assert board.needs("branch_failing")

    harness.terminate()
    harness.wait()
    board.git("switch", "-q", board.branch)
    board.git("rm", "-q", "bad")
    board.git("commit", "-qm", "Mend")
    board.git("switch", "-q", "main")
    board.harness("--check", NO_BAD_FILE)
    board.until(lambda: not board.needs("branch_failing"))


def test_stopped_work_goes_on_and_failed_work_starts_clean(board):
    script = """echo $TURN >> turns
                case $TURN in 1) exit 1;; 2) mark running; sleep 60;; 3) exit 75;; esac"""
    card = board.task("card", script)
    first = board.harness()
    board.written("running")
    first.send_signal(signal.SIGINT)
    assert first.wait(60) == 0
    board.harness("--quota-pause", 1)
    board.until_done(card)
    assert board.show("turns").split() == ["2", "3", "4"]


def test_a_conflict_that_the_command_cannot_repair_costs_no_attempt(board):
    cards = [board.task(key, "mark $K; await a; await b; echo $K >> README") for key in "ab"]
    board.harness("--concurrency", 2)
    board.until_done(*cards)
    assert sorted(board.show("README").split()) == ["Hello", "a", "b"]
    assert sorted(map(board.turns, "ab")) == [1, 4]
    assert [board.get(f"cards/{card}")["attempts"] for card in cards] == [0, 0]


def test_a_card_never_starts_without_the_commits_that_it_waited_for(board):
    git(board.folder, "clone", "-q", board.repo, "other")
    first = board.task("first", "touch first")
    assert board.harness("--once").wait(60) == 0
    second = board.task("second", "touch second", "blocked-on:first")
    assert board.harness("--once", cwd=board.folder / "other").wait(60) == 0
    assert board.ended_run(first)["evidence"]["commit"][:12] in board.get(f"cards/{second}")["hold_reason"]
    assert not (board.folder / "second.turns").exists()
    assert git(board.repo, "branch", "--list", "dispatcher/*") == board.branch


def test_the_branch_is_not_moved_while_it_is_checked_out(board):
    card = board.task("card", "mark running; await go; touch new")
    board.harness()
    board.written("running")
    board.git("switch", "-q", board.branch)
    board.mark("go")
    assert "is checked out in" in board.until(lambda: board.needs("agent_blocked"))[0]["detail"]
    assert board.landed() == [] and board.git("status", "--porcelain") == ""
    board.git("switch", "-q", "main")
    board.until_done(card, board.task("next", "true"))
    assert board.turns("card") == 1 and board.landed() == ["card"]


def test_the_users_later_commits_are_taken_in_if_they_merge_and_pass(board):
    commit(board.repo, {"tasks.md": "- [ ] one\n- [ ] two\n"})
    board.harness("--check", NO_BAD_FILE, "--plan", "tasks.md")
    board.until_done(board.task("one", "touch one"))
    commit(board.repo, {"users": "", "tasks.md": "- [ ] one\n- [ ] two, edited\n"})
    board.until_done(board.task("two", "cp users two"))
    assert board.show("tasks.md") == "- [x] one\n- [x] two, edited"
    commit(board.repo, {"bad": ""})
    board.until_done(board.task("three", "touch three"))
    assert board.files() == {"tasks.md", "one", "users", "two", "three"} and "fails the check" in board.log


def test_a_folder_below_the_top_gets_submodules_copies_and_one_setup(board):
    library = new_repo(board.folder / "library", {"lib.txt": "library\n"})
    board.git("submodule", "add", "-q", library, "vendor/lib")
    toml = 'copy = [".env", "local.ini"]\nsetup = "echo >> \\"$OUT/setups\\"; mkdir deps; touch deps/d unignored"\n'
    commit(board.repo, {"sub dir/dispatcher.toml": toml})
    for name in (".env", "local.ini"):
        (board.repo / "sub dir" / name).write_text("MODE=test\n")
    before = board.checkout_state()
    script = "set -e; cat ../vendor/lib/lib.txt .env local.ini deps/d unignored > $K; echo spoilt > .env"
    cards = [board.task("one", script), board.task("two", script)]
    board.harness(cwd=board.repo / "sub dir")
    board.until_done(*cards)
    assert board.show("sub dir/one") == board.show("sub dir/two") == "library\nMODE=test\nMODE=test"
    assert board.files() - board.files("main") == {"sub dir/one", "sub dir/two"}
    assert (board.folder / "setups").read_text() == "\n" and board.checkout_state() == before


def test_a_failing_hook_a_secret_and_a_slow_check_each_go_back_for_repair(board):
    hook = board.repo / ".git/hooks/pre-commit"
    hook.write_text("#!/bin/sh\n! git diff --cached --name-only | grep ugly\n")
    hook.chmod(0o755)
    (board.repo / ".env").write_text("API_KEY=made-up-9f8e7d6c5b4a\n")
    repairs = "[ $TURN = 1 ] || { rm ugly leak slow; touch $K; exit; }; "
    cards = [
        board.task("hook", repairs + "touch ugly"),
        board.task("secret", repairs + 'tee leak < "$OUT/my repo/.env"'),
        board.task("time", repairs + "touch slow"),
    ]
    board.harness("--check", 'cat "$OUT/my repo/.env"; [ ! -e slow ] || sleep 60', "--check-timeout", 3)
    board.until_done(*cards)
    assert board.files() == {"hook", "secret", "time"}
    assert "pre-commit" in board.prompt("hook") and "API_KEY" in board.prompt("secret")
    assert "timed out after 3 s" in board.prompt("time")
    sent = str([(board.runs(card), board.get(f"cards/{card}/log")) for card in cards])
    assert "API_KEY=[secret]" in sent and "9f8e7d6c5b4a" not in sent


def test_the_projects_own_tests_become_the_check_once_they_pass_on_the_branch(board):
    cards = [
        board.task("tests", r"printf 'test:\n\t! ls bad\n' > Makefile"),
        board.task("breaks", "[ $TURN = 1 ] && touch bad || mv bad good", "blocked-on:tests"),
    ]
    board.harness()
    board.until_done(*cards)
    assert board.runs(cards[0])[0]["evidence"]["check"] is None
    assert board.runs(cards[1])[0]["evidence"]["check"]["command"] == "make test"
    assert board.files() == {"Makefile", "good"}


def test_a_worktree_starts_with_the_users_node_packages_and_keeps_what_cards_install(board):
    (board.repo / "node_modules").mkdir()
    (board.repo / "node_modules/left-pad").write_text("users\n")
    cards = [board.task("one", "echo new > node_modules/new; touch one"), board.task("two", "cat node_modules/* > two")]
    board.harness()
    board.until_done(*cards)
    assert board.show("two") == "users\nnew" and not (board.repo / "node_modules/new").exists()


def test_a_card_moves_a_submodule_to_a_newer_commit_and_every_worktree_follows(board):
    library = new_repo(board.folder / "library", {"version": "1\n"})
    board.git("submodule", "add", "-q", library, "lib")
    board.git("commit", "-qm", "Add the library")
    commit(library, {"version": "2\n"})
    bump = board.task("bump", "cd lib; git fetch origin; git checkout origin/main")
    users = [board.task(key, "mark $K; await a; await b; cp lib/version $K", "blocked-on:bump") for key in "ab"]
    board.harness("--concurrency", 2, "--check", "test -s lib/version")
    board.until_done(bump, *users)
    assert (board.show("a"), board.show("b"), (board.repo / "lib/version").read_text()) == ("2", "2", "1\n")


def test_a_remote_that_is_away_costs_neither_an_attempt_nor_a_second_turn(board):
    shared, away = board.folder / "shared.git", board.folder / "away.git"
    git(board.folder, "clone", "-q", "--bare", board.repo, shared)
    board.git("remote", "add", "origin", shared)
    card = board.task("card", 'touch new; mv "$OUT/shared.git" "$OUT/away.git"')
    board.harness("--remote", "origin")
    board.until(lambda: "Could not fetch" in board.log)
    away.rename(shared)
    board.until_done(card)
    assert git(shared, "rev-parse", board.branch) == board.runs(card)[0]["evidence"]["commit"]
    assert board.turns("card") == 1


def test_odd_files_and_a_long_diff_land_whole(board):
    script = r"""seq 100000 > long; printf 'a\r\nb\377\r\n' > latin; printf '\0\1' > binary
                 touch "$(printf 'new\nline \377')" -- -rf; ln -s /etc/passwd link; chmod +x README"""
    card = board.task("odd", script, title='--amend "$(x)"')
    board.harness("--check", "test -x README")
    board.until_done(card)
    shown = board.runs(card)[0]["evidence"]
    assert len(board.files()) == 6 and board.show("long").endswith("100000")
    assert len(shown["diff"]) == 200_000 and "The diff is cut" in shown["diff"][-100:]
    assert board.git("log", "-1", "--format=%s", board.branch) == 'odd: --amend "$(x)"'


def test_a_busy_train_with_failures_and_conflicts_lands_each_good_card_once(board):
    commit(board.repo, {"shared": "start\n"})
    settle = "grep -v '^[<=>]' shared > new; mv new shared; grep -qx $K shared || echo $K >> shared"
    scripts = ["touch $K", settle, "[ $TURN = 1 ] && touch bad-$K || { rm -f bad-$K; touch $K; }", "touch $K"]
    cards = {f"k{n}": board.task(f"k{n}", scripts[n % 4]) for n in range(24)}
    for _ in range(3):
        board.harness("--concurrency", 2, "--check", f"sleep 0.2; {NO_BAD_FILE}")
    board.until_done(*cards.values())
    assert sorted(board.landed()) == sorted(cards) and len(board.show("shared").split()) == 7
    assert not any(name.startswith("bad") for tip in board.tips() for name in board.files(tip))
    assert {board.get(f"cards/{card}")["attempts"] for card in cards.values()} == {0}


def test_a_card_that_spoils_ignored_files_does_not_make_the_tip_look_failing(board):
    card = board.task("card", "rm deps/tool; touch new")
    board.harness("--once", "--setup", "mkdir -p deps; touch deps/tool", "--check", "ls deps/tool")
    assert board.ended_run(card)["state"] == "failed" and board.landed() == []


@pytest.mark.parametrize("making", ["git branch -D mine; git checkout -b mine", "git branch own; git checkout own"])
def test_a_commands_own_branch_goes_however_it_was_made(board, making):
    before = board.checkout_state()
    board.git("branch", "mine")
    # The second way makes its branch in one second, and goes to it in the next.
    dates = 'export GIT_COMMITTER_DATE="2000000000 +0000"; ' + making.replace(
        ";", '; GIT_COMMITTER_DATE="2000000001 +0000"'
    )
    card = board.task("k", f"{dates}; git branch -D mine; echo x > file")
    board.harness()
    board.until_done(card)
    assert board.checkout_state() == before
