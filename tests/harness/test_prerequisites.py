import asyncio

from harness.jobs import prerequisites
from harness.project import Project
from harness.secrets import Masker
from harness.settings import Settings
from harness.shell import Shell
from tests.harness.repos import commit, git, new_repo


def test_another_boards_commit_is_merged_in_unless_it_is_squashed_in_or_foreign(tmp_path, monkeypatch):
    monkeypatch.setenv("DISPATCHER_WORKTREES", str(tmp_path / "worktrees"))
    folder = new_repo(tmp_path / "repo", {"README": ""})
    git(folder, "switch", "-qc", "dispatcher/other")
    squashed, later = commit(folder, {"squashed": ""}), commit(folder, {"later": ""})
    git(folder, "switch", "-q", "main")
    commit(folder, {"squashed": ""}, "Squash")
    project = Project.open(folder, "app", Settings())
    results = [{"card": "tsk-1", "branch": "dispatcher/other", "commit": one} for one in (squashed, later, "1" * 40)]

    worktree, tip = project.take_worktree()
    also = prerequisites.of_other_boards(project, prerequisites.missing(project, tip, results))
    tip = asyncio.run(project.catch_up(worktree, tip, Shell({}, Masker({}), 60), also))
    worktree.release()
    assert also == [later] and (worktree.folder / "later").exists()
    assert prerequisites.missing(project, tip, results) == []
