import asyncio

import pytest

from harness.errors import HarnessError
from harness.project import Project
from harness.settings import Settings
from tests.harness.repos import git, new_repo


def test_the_command_line_wins_over_the_file(tmp_path):
    (tmp_path / "dispatcher.toml").write_text('\ufeffcheck = "a"\r\nsetup = "b"\r\ncopy = ".env"\r\n')
    assert Settings.load(tmp_path, check="", setup=None) == Settings(check="", setup="b", copy=[".env"])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("check = npm test", "cannot be read.*line 1"),
        ('chek = "x"', "Did you mean `check`"),
        ("check = 3", "must be text"),
        ('copy = ["../.ssh"]', "inside this folder"),
        ('[agents.ada]\ncommand = ["x"]\ntoken = "dsa_x"', "Put it in DISPATCHER_TOKEN_ADA"),
        ("[agents.ada]", "needs a command"),
        ('remote = "--upload-pack=x"', "no remote called"),
        ('branch = "a..b"', "does not allow"),
    ],
)
def test_a_mistake_is_named(tmp_path, text, message):
    folder = new_repo(tmp_path / "repo", {"dispatcher.toml": text})
    with pytest.raises(HarnessError, match=message):
        Project.open(folder, "app", Settings.load(folder))


def test_a_folder_is_outside_git_if_it_is_ignored_or_nothing_is_committed(tmp_path):
    folder = new_repo(tmp_path / "repo", {".gitignore": "scratch/\n"})
    (folder / "scratch").mkdir()
    git(tmp_path, "init", "empty")
    assert [Project.open(one, "app", Settings()) for one in (folder / "scratch", tmp_path / "empty")] == [None, None]


def test_a_plan_that_is_added_again_keeps_the_branchs_ticks(tmp_path, monkeypatch):
    monkeypatch.setenv("DISPATCHER_WORKTREES", str(tmp_path / "trees"))
    folder = new_repo(tmp_path / "repo", {"README": ""})
    project, plan = Project.open(folder, "app", Settings()), folder / "specs/a b/tasks.md"
    plan.parent.mkdir(parents=True)
    for text in ("- [x] one\n", "- [ ] one\n- [ ] two\n"):
        plan.write_text(text)
        assert asyncio.run(project.add_files([plan], "Add the plan"))
    assert asyncio.run(project.add_files([plan], "Add the plan")) is None
    (folder / "notes").touch()
    assert project.unseen_files() == ["notes"]
    assert git(folder, "show", "dispatcher/app:specs/a b/tasks.md") == "- [x] one\n- [ ] two"
