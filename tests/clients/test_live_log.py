"""A command's output, on its way to the server and to a reader that stalls."""

import asyncio
import subprocess

from harness.live_log import BACKLOG_LINES, LiveLog
from tests.connecting.project import Project
from tests.support.instance import DISPATCHER, clean_environment, wait_until


def test_a_flood_keeps_its_newest_lines_in_order_and_says_what_is_left_out():
    class Server:
        lines = []

        async def insist(self, method, path, body):
            assert body["first"] == len(self.lines) + 1
            self.lines += body["lines"]

    async def flood():
        async with LiveLog(Server(), "card", lambda: "run") as live:
            for n in range(BACKLOG_LINES + 7):
                live.add(str(n))

    asyncio.run(flood())
    assert Server.lines == ["[7 lines came too fast, and are left out.]", *map(str, range(7, BACKLOG_LINES + 7))]


def test_masked_output_and_heartbeats_go_on_while_nobody_reads_the_harness(instance, tmp_path):
    project = Project(instance.new_owner(), "app", tmp_path)
    project.patch("dispatcher/config", enabled=True)
    card = project.card()
    script = 'head -c 1000000 /dev/zero; echo; echo "key $MY_KEY"; until [ -e go ]; do sleep 0.05; done'
    env = {"DISPATCHER_URL": instance.url, "DISPATCHER_TOKEN": project.agent().token, "MY_KEY": "open-sesame"}
    env = {**clean_environment(), **env, "DISPATCHER_WORKTREES": str(tmp_path / "worktrees")}
    command = [*DISPATCHER, "work", "--once", "--verbose", "--lease", "3", "--", "sh", "-c", script]
    with subprocess.Popen(command, env=env, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as harness:
        try:
            wait_until(lambda: "key [secret]" in [line["text"] for line in project.get(f"cards/{card}/log")["lines"]])
            lease = project.runs(card)[-1]["expires_at"]
            wait_until(lambda: project.runs(card)[-1]["expires_at"] > lease)
        finally:
            (tmp_path / "go").touch()
        assert harness.wait(60) == 0
    assert project.get(f"cards/{card}")["status"] == "done"
