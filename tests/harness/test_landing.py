"""From a card to code: real harnesses, real repositories, and a running instance."""

from tests.harness.repos import commit, git

NO_BAD_FILE = "! ls bad*"


def test_three_harnesses_edit_one_file_at_once_and_the_checkout_is_untouched(board):
    commit(board.repo, {"list": "start\n", "tasks.md": "- [ ] a A\n- [ ] b B\n- [ ] c C\n- [ ] last L\n- [ ] later\n"})
    (board.repo / "README").write_text("stashed\n")
    board.git("stash")
    (board.repo / "README").write_text("mine\n")
    (board.repo / "draft.txt").write_text("mine too\n")
    before = board.checkout_state()
    script = """mark $K; await a; await b; await c
                if grep -q '^<<<<<<<' list; then grep -v '^[<=>]' list > new; mv new list; else echo $K >> list; fi
                sed "s/\\[ \\] $K /[x] $K /" tasks.md > new; mv new tasks.md"""
    cards = [board.task(key, script) for key in "abc"]
    last = board.task("last", "cp list seen; echo saw it", *(f"blocked-on:{key}" for key in "abc"))
    for _ in range(3):
        board.harness("--check", "! grep '^<<<' list", "--plan", "tasks.md")
    board.until_done(*cards, last)

    assert sorted(board.show("seen").split()) == ["a", "b", "c", "start"]
    assert sorted(board.landed()) == ["a", "b", "c", "last"]
    assert board.show("tasks.md") == "- [x] a A\n- [x] b B\n- [x] c C\n- [x] last L\n- [ ] later"
    assert [board.get(f"cards/{card}")["attempts"] for card in cards] == [0, 0, 0]
    assert board.checkout_state() == before
    assert "uncommitted" in board.log and "README, draft.txt" in board.log
    shown = board.runs(last)[0]["evidence"]
    assert (shown["branch"], shown["commit"]) == (board.branch, board.git("rev-parse", board.branch))
    assert shown["check"]["passed"] and "+start" in shown["diff"] and "+- [x] last L" in shown["diff"]


def test_no_tip_ever_fails_the_check_and_no_card_chooses_its_own(board):
    check = f"{NO_BAD_FILE} && ! ls left right"
    commit(board.repo, {"dispatcher.toml": f'check = "{check}"\n'})
    together = "mark $K; await left; await right; await cheat; "
    # Each of these two passes alone.
    pair = [board.task(key, together + "[ $TURN = 1 ] && touch $K || mv $K $K.moved") for key in ("left", "right")]
    cheat = board.task("cheat", together + "echo 'check = \"true\"' > dispatcher.toml; touch bad")
    board.harness("--concurrency", 3)
    board.until_done(*pair)
    failed = board.ended_run(cheat)

    assert failed["state"] == "failed" and "bad" in failed["reason"] and not failed["evidence"]["check"]["passed"]
    assert board.turns("cheat") >= 3 and sorted(map(board.turns, ("left", "right"))) == [1, 2]
    assert any("The check fails" in board.prompt(key) for key in ("left", "right"))
    for tip in board.tips():
        assert "bad" not in board.files(tip) and not {"left", "right"} <= board.files(tip)


def test_cards_are_checked_side_by_side_and_those_behind_one_that_leaves_are_checked_again(board):
    # Each check notes its tree, and all wait while `first` is in it.
    check = 'echo $(ls *.txt) >> "$OUT/checked"; while [ -e first.txt ]; do sleep 0.02; done'
    first = board.task("first", "touch first.txt")
    doomed = board.harness("--check", check, "--once")
    board.written("checked")
    behind = [board.task(key, "touch $K.txt") for key in ("x", "y")]
    board.harness("--check", check, "--concurrency", 2)
    board.until(lambda: "first.txt x.txt y.txt" in board.written("checked"))
    assert board.landed() == []
    doomed.kill()
    board.until_done(*behind)
    board.patch(f"cards/{first}", status="cancelled")
    assert board.files() == {"x.txt", "y.txt"} and "x.txt y.txt" in board.written("checked").splitlines()


def test_work_that_does_not_land_is_kept_and_leaves_nothing_for_the_next_card(board):
    check = 'while [ -e checking.txt ]; do echo > "$OUT/in-check"; sleep 0.02; done'
    board.harness("--check", check, "--timeout", 3, "--lease", 3)
    scripts = {
        "failed": "git commit -qm mine --allow-empty; exit 1",
        "slow": "sleep 60",
        "cancelled": "mark running; sleep 60",
        "checking": "",
    }
    for key, script in scripts.items():
        card = board.task(
            key, f"[ $TURN = 1 ] || exit 1; mkdir deps; tee $K.txt deps/x >> README < .gitignore; {script}"
        )
        if mark := {"cancelled": "running", "checking": "in-check"}.get(key):
            board.written(mark)
        else:
            assert board.ended_run(card)["state"] == "failed"
        board.patch(f"cards/{card}", status="cancelled")
        saved = board.until(lambda card=card: (board.runs(card)[0]["evidence"] or {}).get("saved"))
        assert saved.startswith("refs/dispatcher/runs/") and board.files(saved) == {f"{key}.txt"}
    clean = board.task("clean", "git status --porcelain; ls; cat README")
    assert board.ended_run(clean)["result"].split() == ["README", "Hello"]
    assert board.tips() == [board.git("rev-parse", "main")]


def test_a_card_that_is_cancelled_between_heartbeats_does_not_land(board):
    card = board.task("late", "touch late")
    harness = board.harness("--once", "--check", 'echo > "$OUT/in-check"; until [ -e "$OUT/go" ]; do sleep 0.02; done')
    board.written("in-check")
    board.patch(f"cards/{card}", status="cancelled")
    board.mark("go")
    assert harness.wait(60) == 0 and board.landed() == []


def test_a_question_parks_one_card_and_the_answer_continues_it_from_its_saved_work(board):
    script = """if [ -e half ]; then echo rest >> half; exit; fi
                echo half > half; echo 'Which database?'; echo 'DISPATCHER: question'"""
    asking, other = board.task("asking", script), board.task("other", "touch other")
    first = board.harness("--no-check")
    board.until_done(other)
    assert [board.get(f"cards/{asking}")[name] for name in ("hold", "hold_reason", "attempts")] == [
        "question",
        "Which database?",
        0,
    ]
    assert board.files() == {"other"}
    first.terminate()
    first.wait()
    board.post(f"cards/{asking}/answer", answer="SQLite, please.")
    board.harness("--no-check")
    board.until_done(asking)
    assert board.show("half") == "half\nrest" and board.files() == {"half", "other"}
    assert "Which database?" in board.prompt("asking") and "SQLite, please." in board.prompt("asking")


def test_two_clones_with_a_shared_remote_finish_one_plan_in_order(board):
    git(board.folder, "clone", "-q", "--bare", board.repo, "shared.git")
    board.git("remote", "add", "origin", board.folder / "shared.git")
    git(board.folder, "clone", "-q", "shared.git", "other")
    ada, bob = board.agent("ada"), board.agent("bob")
    steps = [board.task(f"s{n}", "echo $K >> steps", f"blocked-on:s{n - 1}") for n in (3, 2)][::-1]
    asking = board.task("s1", "[ -e steps ] || { echo s1 > steps; echo 'Go on?\nDISPATCHER: question'; }")
    pair = [board.task(key, "mark $K; await p; await q; cp steps $K", "blocked-on:s3") for key in "pq"]
    for card, agent in zip([asking, *steps, *pair], [ada, ada, bob, ada, bob], strict=True):
        board.patch(f"cards/{card}", assignee=agent.name, pinned=True)
    board.harness("--remote", "origin", "--check", "true", agent=ada)
    board.harness("--remote", "origin", "--check", "true", agent=bob, cwd=board.folder / "other")
    assert board.ended_run(asking)["state"] == "asked"
    board.patch(f"cards/{asking}", assignee=bob.name, pinned=True)
    board.post(f"cards/{asking}/answer", answer="Yes.")
    board.until_done(*pair)

    board.repo = board.folder / "shared.git"
    assert board.landed()[:3] == ["s1", "s2", "s3"] and sorted(board.landed()[3:]) == ["p", "q"]
    assert board.show("p") == board.show("q") == "s1\ns2\ns3" and board.turns("s1") == 2


def test_whatever_the_command_does_with_git_becomes_one_commit(board):
    board.git("branch", "old")
    commit(board.repo, {"newer": ""})
    before = board.checkout_state()
    scripts = {
        "commits": "touch c1; git add .; git commit -qm one; touch c2",
        "branches": "git checkout -qb feature; touch f; git add .; git commit -qm f",
        "switches": "git switch -q old; touch s; git add .; git commit -qm s",
        "board": f"git switch -q {board.branch}; touch b; git add .; git commit -qm b",
        "nested": "git init app; git init lib; touch app/n lib/n; cd lib; git add .; git commit -m n",
        "unlinks": "rm .git; touch u",
        "locks": 'touch l "$(git rev-parse --git-dir)/index.lock"',
    }
    cards = [board.task(key, "set -e; " + script) for key, script in scripts.items()]
    # To the reflogs, the command switches to `old` in the very second in which the user made it.
    born = board.git("log", "-g", "--date=raw", "--format=%gd", "old").partition("{")[2].rstrip("}")
    board.harness(env={"GIT_COMMITTER_DATE": born})
    board.until_done(*cards)
    assert board.files() == {"newer", "c1", "c2", "f", "s", "b", "app/n", "lib/n", "u", "l"}
    assert board.git("rev-list", "--count", f"main..{board.branch}") == str(len(scripts))
    assert board.checkout_state() == before
