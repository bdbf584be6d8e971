"""Harnesses that review each other's cards, split them, and answer each other's questions."""

from tests.harness.repos import commit

APPROVE = "echo 'It is right.'; echo 'DISPATCHER: approve'"
SPLIT = "echo 'Too much at once.\n\n- [ ] First part\n- [ ] Second part\n\nDISPATCHER: split'"


def program(script):
    """One script for all cards, since those that the server makes have none of their own."""
    return "--", "sh", "-c", f'K=$DISPATCHER_CARD_KEY; P="$OUT/$DISPATCHER_RUN.prompt"; cat > "$P"\n{script}'


def prompt_of(board, run):
    return board.prompt(run["id"])


def reviewing_pair(board, review, *options, work='echo "$DISPATCHER_RUN" >> "$K.txt"; echo "Wrote $K."'):
    agents = [board.agent(name) for name in ("ada", "bob")]
    board.patch(f"boards/{board.board}", review=True, reviewers=[agent.name for agent in agents])
    script = f'if [ "$DISPATCHER_KIND" = review ]; then {review}; else {work}; fi'
    for agent in agents:
        board.harness(*options, agent=agent, command=program(script))


def test_two_harnesses_finish_twenty_cards_and_none_reviews_its_own(board):
    cards = [board.card(f"Do {n}", *[f"blocked-on:k{n - 4}"] * (n > 3), key=f"k{n}") for n in range(20)]
    before = board.checkout_state()
    meddle = "echo x > README; mkdir -p deps; touch stray deps/stray; git checkout -qb mine"
    check = "test ! -e stray -a ! -e deps/stray && echo all good"
    reviewing_pair(board, f'test -f "$K.txt" || exit 1; {meddle}; {APPROVE}', "--check", check)
    board.until_done(*cards)
    for n, card in enumerate(cards):
        work, review = board.runs(card)
        assert (work["kind"], review["kind"]) == ("work", "review") and work["agent"] != review["agent"]
        shown = prompt_of(board, review)
        assert all(part in shown for part in (f"Do {n}", f"Wrote k{n}.", f"+{work['id']}", "all good"))
    assert board.files() == {f"k{n}.txt" for n in range(20)} and board.show("README") == "Hello"
    assert board.checkout_state() == before and board.needs("review") == []


def test_a_reviewer_that_always_rejects_ends_with_a_person_after_two_rounds(board):
    card = board.card(key="k")
    reviewing_pair(board, "echo 'Name it better.'; echo 'DISPATCHER: reject'")
    board.until(lambda: board.needs("review"))
    runs = board.runs(card)
    assert [run["kind"] for run in runs] == ["work", "review"] * 2 and board.landed() == ["k", "k"]
    assert "Name it better." in prompt_of(board, runs[2])
    assert runs[0]["evidence"]["commit"] in prompt_of(board, runs[3])
    assert board.get(f"cards/{card}")["status"] == "in_review"


def test_a_command_that_gives_no_verdict_has_not_approved(board):
    endings = ["echo 'Looks good.'", "echo 'DISPATCHER: done'", f"{APPROVE}; exit 1"]
    cards = [board.card(key=f"k{n}") for n in range(3)]
    board.patch("dispatcher/config", breaker_failures=100)
    reviewing_pair(board, "case $K in " + "".join(f"k{n}) {one};; " for n, one in enumerate(endings)) + "esac")
    board.until(lambda: len(board.needs("review")) == 3)
    for card in cards:
        found = board.get(f"cards/{card}")
        assert (found["status"], found["attempts"]) == ("in_review", 0)
        assert {run["state"] for run in board.runs(card)[1:]} == {"failed"}


def test_subtasks_run_in_their_parents_place_and_it_comes_back_with_its_work(board):
    board.patch(f"boards/{board.board}", order="sequential", agent_cards_claimable=True)
    cards = [board.card(f"Do {key}", key=key, position=n) for n, key in enumerate(("a", "big", "z"), 1)]
    script = f"""if [ $K = big -a ! -e notes ]; then echo begun > notes; {SPLIT}; exit; fi
    touch "$DISPATCHER_CARD"; echo "Made $DISPATCHER_CARD." """
    for _ in range(2):
        board.harness(command=program(script))
    board.until_done(*cards)
    parts = board.get("cards", parent=cards[1])["results"]
    assert [part["title"] for part in parts] == ["First part", "Second part"]
    assert board.landed() == ["a", *(part["key"] for part in parts), "big", "z"] and board.show("notes") == "begun"
    first, second = (prompt_of(board, run) for run in board.runs(cards[1]))
    assert "DISPATCHER: split" in first and all(f"Made {part['id']}." in second for part in parts)
    assert "Do big" in prompt_of(board, board.runs(parts[0]["id"])[0])


def test_a_command_that_always_splits_stops_at_the_limit(board):
    board.patch(f"boards/{board.board}", order="sequential", agent_cards_claimable=True)
    board.card(key="big")
    board.harness(command=program(SPLIT))
    [stuck] = board.until(lambda: board.needs("out_of_attempts"))
    runs = board.runs(stuck["card"])
    assert all("could not be split" in run["reason"] for run in runs)
    assert "DISPATCHER: split" not in prompt_of(board, runs[0])
    assert len(board.get("cards", board=board.board)["results"]) == 5


def test_a_question_goes_to_the_askers_manager_and_then_to_a_person(board):
    boss = board.agent("boss")
    ada = board.agent("ada", reports_to=boss.name)
    commit(board.repo, {"DECISIONS": "Use SQLite.\n"})
    easy, hard = (board.card(key=key, assignee=ada.name) for key in ("easy", "hard"))
    asks = """if grep -q 'Use SQLite' "$P"; then mv draft sqlite
    else touch draft; echo "Which store for the $K one?\nDISPATCHER: question"; fi"""
    answers = """if grep -q 'the easy one' "$P"; then cat DECISIONS; touch meddled
    else echo 'No idea.\nDISPATCHER: question'; fi"""
    board.harness(agent=boss, command=program(answers))
    board.harness(agent=ada, command=program(asks))
    board.until_done(easy)
    assert [item["card"] for item in board.until(lambda: board.needs("question"))] == [hard]
    assert board.files() == {"DECISIONS", "sqlite"}


def test_a_card_gets_the_commit_that_it_waited_for_on_another_board(board):
    other = f"{board.board}-lib"
    board.post("boards", slug=other)
    card = board.task("app", "cp lib.txt app.txt", f"blocked-on:{other}#lib")
    board.post("cards", board=other, key="lib", title="Lib", labels=["claimable"])
    (board.folder / "lib.sh").write_text("echo shared > lib.txt")
    board.post("grants", agent=(ada := board.agent()).name, board=other)
    board.harness(agent=ada)
    board.until_done(card)
    assert board.show("app.txt") == "shared"
