"""What docs/agents.md tells a reader to paste."""

import re
import socket
import subprocess
import sys

from tests.support.instance import DISPATCHER, ROOT, clean_environment, free_port, wait_until

GUIDE = (ROOT / "docs/agents.md").read_text()


def example(language):
    [code] = re.findall(f"```{language}\n(.*?)```", GUIDE, re.DOTALL)
    return code


def test_the_curl_walk_through_finishes_a_card(connecting_owner):
    env = {**clean_environment(), "DISPATCHER_URL": connecting_owner.instance.url, "no_proxy": "*"}
    env["OWNER_TOKEN"] = connecting_owner.token
    done = subprocess.run(["bash", "-euo", "pipefail", "-c", example("bash")], env=env, capture_output=True, text=True)
    assert (done.returncode, done.stdout.split()[-2:]) == (0, ["done", "Hello."]), done.stderr


def test_the_example_receiver_works_a_card_when_woken(project, loopback_allowed):
    port, program = free_port(), project.folder / "dispatcher"
    program.write_text('#!/bin/sh\nexec "{}" "{}" "$@"\n'.format(*DISPATCHER))
    program.chmod(0o755)
    agent, env = project.agent(webhook_url=f"http://127.0.0.1:{port}/"), clean_environment()
    env |= {"DISPATCHER_URL": project.instance.url, "DISPATCHER_TOKEN": agent.token, "PORT": str(port)}
    env |= {"WEBHOOK_SECRET": agent.webhook_secret, "PATH": f"{project.folder}:{env['PATH']}"}
    command = [sys.executable, "-c", example("python"), "echo", "woken"]
    project.callback(project.enter_context(subprocess.Popen(command, env=env)).kill)

    def listening():
        with socket.socket() as probe:
            return probe.connect_ex(("127.0.0.1", port)) == 0

    wait_until(listening)
    assert project.ended_run(project.card())["result"] == "woken"
