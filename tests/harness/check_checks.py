"""The check judges the card's commit, and nothing else that happens to be on the machine."""

import os
import subprocess
import sys
import venv

from tests.harness.repos import commit, git


def test_a_card_cannot_pass_the_check_with_a_file_that_git_ignores(board):
    commit(board.repo, {".gitignore": "lib/\n*.log\n", "main.sh": "true\n"})
    script = """case $TURN in
                  1) mkdir lib; echo true > lib/part.sh; echo '. lib/part.sh' > main.sh; echo kept > notes.log;;
                  *) echo '*.log' > .gitignore; cp notes.log notes;;
                esac"""
    later = "[ $TURN = 1 ] && echo 'cat notes.log' >> main.sh || echo 'cat notes' > main.sh"
    cards = [board.task("card", script), board.task("later", later, "blocked-on:card")]
    board.harness("--check", "sh main.sh")
    board.until_done(*cards)
    assert "the check ran without them: lib/, notes.log" in board.prompt("card")
    assert board.files() == {"main.sh", "lib/part.sh", "notes"} and board.show("notes") == "kept"
    git(board.folder, "clone", "-q", "-b", board.branch, board.repo, "fresh")
    assert subprocess.run(["sh", "main.sh"], cwd=board.folder / "fresh").returncode == 0


def test_the_check_tests_the_worktree_although_the_users_checkout_is_installed(board):
    test = "import unittest, shop\nclass Test(unittest.TestCase):\n    def test(self): assert shop.PRICE > 0\n"
    files = {"pyproject.toml": "", "src/shop/__init__.py": "PRICE = 1\n", "tests/test_shop.py": test}
    commit(board.repo, files | {".gitignore": ".venv\n"})
    venv.create(board.repo / ".venv", symlinks=True)
    # This is what `pip install -e` leaves.
    (next(board.repo.glob(".venv/lib/*/site-packages")) / "shop.pth").write_text(f"{board.repo / 'src'}\n")
    card = board.task("card", 'echo "PRICE = $((2 * TURN - 2))" > src/shop/__init__.py')
    board.harness()
    board.until_done(card)
    assert board.show("src/shop/__init__.py") == "PRICE = 2"


def test_a_check_that_the_machine_breaks_costs_no_attempt_and_lets_nothing_land(board):
    board.mark("database")
    board.harness("--check", 'ls "$OUT/database"', "--quota-pause", 3)
    board.until_done(board.task("first", "touch first"))
    (board.folder / "database").unlink()
    card = board.task("second", "touch second")
    assert board.ended_run(card)["state"] == "released"
    assert "a commit that passed it" in board.until(lambda: board.needs("agent_blocked"))[0]["detail"]
    assert board.landed() == ["first"]
    board.mark("database")
    board.until_done(card)
    assert board.get(f"cards/{card}")["attempts"] == 0 and board.runs(card)[-1]["evidence"]["check"]["passed"]


def test_while_the_users_own_commit_fails_the_check_cards_land_marked(board):
    commit(board.repo, {"bad": ""})
    cards = [board.task("one", "touch one"), board.task("two", "touch two", "blocked-on:one")]
    board.harness("--check", "! ls bad")
    board.until_done(*cards)
    commit(board.repo, {"users": ""})
    board.until_done(board.task("mend", "rm bad users"))
    marks = ["Check: failed" in board.git("log", "-1", tip) for tip in board.tips()]
    assert marks == [False, True, True, True, False]


def test_a_branch_with_no_commits_of_its_own_follows_only_those_that_pass(board):
    board.mark("database")
    board.harness("--check", 'ls "$OUT/database" && ! ls bad')
    board.until_done(board.task("start", "true"))
    start, _ = board.git("rev-parse", "main"), commit(board.repo, {"bad": ""})
    board.until_done(board.task("broken", "! ls bad"))
    board.git("rm", "-q", "bad")
    mended = commit(board.repo, {"good": ""})
    (board.folder / "database").unlink()
    board.until_done(board.task("outage", "! ls good"))
    board.mark("database")
    board.until_done(board.task("mended", "ls good"))
    assert board.tips() == [mended, start]


def test_a_read_only_cache_can_be_cleared_from_a_worktree(tmp_path):
    # Root may delete anything, so the child gives that up once it has its imports.
    script = """if True:
        import os, pathlib
        from harness.repo.leftovers import remove
        os.chdir(os.environ["FOLDER"])
        if os.getuid() == 0:
            os.setuid(65534)
        os.makedirs("cache/module/inner")
        os.chmod("cache/module", 0o555)
        remove(pathlib.Path("cache"))"""
    tmp_path.chmod(0o777)
    subprocess.run([sys.executable, "-c", script], env=os.environ | {"FOLDER": str(tmp_path)}, check=True)
    assert not (tmp_path / "cache").exists()


def test_pythons_compiled_files_do_not_land_where_nothing_ignores_them(board):
    commit(board.repo, {"old/__pycache__/old.pyc": "", "kept/__pycache__/kept.pyc": ""})
    script = f"rm -r old; mkdir shop; touch top.py shop/cart.py; '{sys.executable}' -m compileall -q ."
    card = board.task("card", script)
    board.harness()
    board.until_done(card)
    assert board.files() == {"top.py", "shop/cart.py", "kept/__pycache__/kept.pyc"}
