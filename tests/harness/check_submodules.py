"""Cards that change files inside submodules."""

import pytest

from tests.harness.repos import commit, git, new_repo

LINES = "".join(f"{n}\n" for n in range(9))


@pytest.fixture
def lib(board):
    """The user's clone of a submodule, which has a submodule of its own. Both origins are bare."""
    inner = new_repo(board.folder / "inner", {"deep": "deep\n"})
    git(board.folder, "clone", "-q", "--bare", inner, "inner.git")
    library = new_repo(board.folder / "library", {"code": LINES, "list": "start\n", ".gitignore": "*.gen\n"})
    git(library, "submodule", "add", "-q", board.folder / "inner.git", "inner")
    git(library, "commit", "-qm", "Add inner")
    git(board.folder, "clone", "-q", "--bare", library, "library.git")
    board.git("submodule", "add", "-q", board.folder / "library.git", "my lib")
    board.git("submodule", "update", "-q", "--init", "--recursive")
    board.git("commit", "-qm", "Add the library")
    return board.repo / "my lib"


def share(board):
    git(board.folder, "clone", "-q", "--bare", board.repo, "shared.git")
    board.git("remote", "add", "origin", "../shared.git")


def fresh_clone(board, name="fresh", branch=None):
    git(
        board.folder,
        "clone",
        "-q",
        "--recurse-submodules",
        "--no-local",
        "-b",
        branch or board.branch,
        "shared.git",
        name,
    )
    return board.folder / name / "my lib"


def take(board):
    board.git("merge", "-q", board.branch)
    board.git("submodule", "update", "-q", "--recursive")


def question(board, card):
    assert board.ended_run(card)["state"] == "asked" and board.needs("question")
    return board.get(f"cards/{card}")["hold_reason"]


def test_parallel_cards_in_one_submodule_lose_nothing_and_the_checkout_is_untouched(board, lib):
    before, own = board.checkout_state(), git(lib, "rev-parse", "HEAD", "main")
    start = "cd 'my lib'; mark $K; for k in top end p q; do await $k; done; "
    append = "if grep -q '^<<<' list; then grep -v '^[<=>]' list > new; mv new list; else echo $K >> list; fi"
    cards = [
        board.task("top", start + "sed 's/^0/top/' code > new; mv new code; echo top >> inner/deep; touch ../outside"),
        board.task("end", start + "echo end >> code; touch inner/end; git commit -qam Mine"),
        board.task("p", start + append),
        board.task("q", start + append),
    ]
    # Agents often leave a detached HEAD for the branch, which lacks the other cards' work.
    script = "cd 'my lib'; git checkout -q main; touch last"
    last = board.task("last", script, *(f"blocked-on:{key}" for key in ("top", "end", "p", "q")))
    board.harness("--concurrency", 4, "--check", "test -s 'my lib/inner/deep'")
    board.until_done(*cards, last)

    assert board.checkout_state() == before and git(lib, "rev-parse", "HEAD", "main") == own
    assert git(lib, "status", "--porcelain") == "" and sorted(map(board.turns, "pq")) == [1, 2]
    assert "+++ b/my lib/inner/deep" in board.runs(cards[0])[0]["evidence"]["diff"]
    subjects = git(lib, "log", "--format=%s", f"main..{board.branch}").splitlines()
    assert sorted(subjects) == [f"{key}: Do {key}" for key in ("end", "last", "p", "q", "top")]
    git(lib, "gc", "-q", "--prune=now")
    take(board)
    assert (lib / "code").read_text() == f"top{LINES[1:]}end\n" and (lib / "last").exists()
    assert sorted((lib / "list").read_text().split()) == ["p", "q", "start"]
    assert (lib / "inner/deep").read_text() == "deep\ntop\n" and (lib / "inner/end").exists()
    assert git(board.folder / "library.git", "for-each-ref", "--format=%(refname)") == "refs/heads/main"


def test_work_in_a_submodule_is_checked_repaired_saved_and_continued_like_any_other(board, lib):
    (board.repo / ".env").write_text("API_KEY=made-up-9f8e7d6c5b4a\n")
    failing = board.task(
        "failing", "cd 'my lib'; git checkout -q main; touch half half.gen; git add .; git commit -m x; false"
    )
    board.harness("--once").wait(60)
    board.patch(f"cards/{failing}", status="cancelled")
    script = """cd 'my lib'; case $TURN in
                  1) git checkout -q main; ls > first; echo 'Go on?'; echo 'DISPATCHER: question';;
                  2) cp "$OUT/my repo/.env" leak;;
                  3) cp "$OUT/card.prompt" "$OUT/refusal"; rm leak; touch needs needed.gen;;
                  4) rm needs;;
                esac"""
    card = board.task("card", script)
    board.harness("--check", "cd 'my lib'; [ ! -e needs ] || ls needed.gen")
    assert question(board, card) == "Go on?"
    board.post(f"cards/{card}/answer", answer="Yes.")
    board.until_done(card)
    assert "my lib/leak would hold" in board.written("refusal") and "my lib/needed.gen" in board.prompt("card")
    assert git(lib, "log", "--format=", "--name-only", f"main..{board.branch}") == "first"
    assert "half" not in git(lib, "show", f"{board.branch}:first")
    saved = board.git("rev-parse", f"{board.runs(failing)[0]['evidence']['saved']}:my lib")
    assert "half" in git(lib, "ls-tree", saved)


def test_two_machines_publish_a_submodules_commits_before_the_pointer(board, lib):
    share(board)
    other = fresh_clone(board, "other", "main").parent
    cards = [board.task(key, 'mark $K; await a; await b; touch "my lib/$K" "my lib/inner/$K"') for key in "ab"]
    for folder in (board.repo, other):
        board.harness("--remote", "origin", "--once", "--check", "true", cwd=folder)
    board.until_done(*cards)
    fresh = fresh_clone(board)
    assert all((fresh / name).exists() for name in ("a", "b", "inner/a", "inner/b"))
    git(fresh.parent, "checkout", "-q", "--recurse-submodules", "HEAD^")
    assert git(board.folder / "library.git", "rev-list", "--count", "main") == "2"


def test_a_submodule_that_refuses_the_push_needs_a_person_but_can_still_be_upgraded(board, lib):
    share(board)
    commit(board.folder / "inner", {"deep": "newer\n"})
    git(board.folder / "inner", "push", "-q", "../inner.git", "main")
    library = board.folder / "library"
    git(library, "submodule", "update", "-q", "--remote")
    git(library, "commit", "-qam", "Upgrade inner")
    git(library, "push", "-q", "../library.git", "main")
    hook = board.folder / "library.git/hooks/pre-receive"
    hook.write_text("#!/bin/sh\necho Read only; false\n")
    hook.chmod(0o755)
    upgrade = board.task("upgrade", "cd 'my lib'; git fetch --no-recurse-submodules origin; git checkout origin/main")
    card = board.task("card", "[ $TURN = 2 ] || touch 'my lib/new'", "blocked-on:upgrade")
    board.harness("--remote", "origin")
    board.until_done(upgrade)
    assert "Read only" in question(board, card)
    assert git(fresh_clone(board, "early"), "rev-parse", "HEAD") == git(library, "rev-parse", "HEAD")
    hook.unlink()
    board.post(f"cards/{card}/answer", answer="You may push now.")
    board.until_done(card)
    fresh = fresh_clone(board)
    assert (fresh / "new").exists() and (fresh / "inner/deep").read_text() == "newer\n"


def test_a_submodule_that_the_user_has_not_checked_out_needs_a_person(board, lib):
    board.git("submodule", "deinit", "-q", "--all")
    script = "git -c protocol.file.allow=always submodule update --init; echo $TURN >> 'my lib/list'"
    card = board.task("card", script)
    board.harness()
    saved = board.ended_run(card)["evidence"]["saved"]
    assert f"my lib, saved as {saved}" in question(board, card) and board.show("list", saved) == "start\n1"
    board.git("submodule", "update", "-q", "--init", "--recursive")
    board.post(f"cards/{card}/answer", answer="Done.")
    board.until_done(card)
    take(board)
    assert (lib / "list").read_text() == "start\n2\n" and board.files() == {".gitmodules", "my lib"}
