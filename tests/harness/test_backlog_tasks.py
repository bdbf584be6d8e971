import asyncio

import pytest

from harness.project import Project
from harness.settings import Settings
from tests.harness.repos import new_repo

TASK = "---\nid: {id}\ntitle: Add it\nstatus: {status}\n---\n\nstatus: this line is prose\n"
OPEN = TASK.format(id="TASK-1", status="To Do")


@pytest.mark.parametrize(
    ("config", "done"),
    [
        ("project_name: shop\n", "Done"),
        ('statuses: ["To Do", "In Progress", "Shipped"]\n', "Shipped"),
        ("statuses:\n  - To Do\n  - All done\nlabels: []\n", "All done"),
    ],
)
def test_a_landing_finishes_its_own_task_and_the_users_copy_does_not_undo_that(tmp_path, monkeypatch, config, done):
    monkeypatch.setenv("DISPATCHER_WORKTREES", str(tmp_path / "trees"))
    name = "backlog/tasks/task-1 - Add it.md"
    others = {"backlog/archive/tasks/old.md": OPEN, "backlog/tasks/task-10.md": OPEN.replace("TASK-1", "TASK-10")}
    folder = new_repo(tmp_path / "shop", {name: OPEN, "backlog/config.yml": config, **others})
    project = Project.open(folder, "shop", Settings.load(folder, plan="backlog"))
    repo, tip = project.repo, project.branch.sync()
    assert project.ticked(tip.tree, "task-2", "Add it") == tip.tree
    tree = project.ticked(tip.tree, "task-1", "Add it")
    assert tree == repo.with_file(tip.tree, name, TASK.format(id="TASK-1", status=done))

    repo.set_ref(project.branch.ref, repo.commit(tree, [tip.commit], "Landed").commit)
    (folder / name).write_text(OPEN + "More.\n")
    added = asyncio.run(project.add_files([folder / name], "Add the plan")).commit
    assert repo.read_file(added, name) == TASK.format(id="TASK-1", status=done) + "More.\n"
