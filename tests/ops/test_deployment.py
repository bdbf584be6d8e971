"""No container engine is needed: the Compose file's own commands run here as plain processes."""

import os
import re
import secrets
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import httpx2
import pytest
import redis
import yaml

from dispatcher_project.processes import end_with_parent
from dispatcher_project.servers.redis import Redis
from tests.ops.helpers import add_card, finish_next, new_agent, refusal
from tests.support.instance import DISPATCHER, ROOT, Instance, wait_until

COMPOSE = (ROOT / "docker-compose.yml").read_text()
SERVICES = yaml.safe_load(COMPOSE)["services"]


class Deployment(Instance):
    """The Compose file, with loopback and free ports for its addresses."""

    def __init__(self, folder, database_url, redis_url):
        super().__init__(folder)
        self.variables = {name: secrets.token_hex(32) for name in re.findall(r"\$\{(\w+):\?", COMPOSE)}
        self.servers = {"DATABASE_URL": database_url, "REDIS_URL": redis_url}
        self.variables["DISPATCHER_PUBLIC_URL"] = "https://dispatcher.test"
        self.env = self.environment("web")

    def environment(self, service):
        given = {
            name: re.sub(r"\$\{(\w+):.*?\}", lambda found: self.variables[found[1]], value)
            for name, value in SERVICES[service]["environment"].items()
        }
        return {**self.env, **given, **self.servers, "FORWARDED_ALLOW_IPS": "127.0.0.1"}

    def localised(self, words, copy):
        swaps = {"0.0.0.0": "127.0.0.1", "8000": self.port, "5555": self.flower_port, "/tmp/pulse": self.folder / copy}
        return [re.sub("|".join(swaps), lambda found: str(swaps[found[0]]), word) for word in words]

    def launch(self, service, copy):
        program, *arguments = self.localised(SERVICES[service]["command"], copy)
        assert program == "dispatcher"
        with (self.folder / "stderr").open("ab") as log:
            return subprocess.Popen(
                [*DISPATCHER, *arguments],
                env=self.environment(service),
                stderr=log,
                preexec_fn=lambda: end_with_parent(signal.SIGTERM),
            )

    def is_healthy(self, service, copy):
        kind, *words = self.localised(SERVICES[service]["healthcheck"]["test"], copy)
        command = ["sh", "-c", *words] if kind == "CMD-SHELL" else [DISPATCHER[0], *words[1:]]
        return subprocess.run(command, capture_output=True, env={"PATH": os.defpath}).returncode == 0


@pytest.fixture
def deployment(tmp_path, tmp_path_factory, new_database):
    server = Redis(tmp_path, tmp_path_factory.mktemp("r"))
    with server.running():
        yield Deployment(tmp_path, new_database(), f"{server.url}?db=3")


def test_the_compose_services_work_together_behind_a_tls_proxy(deployment):
    assert deployment.launch("migrate", "migrate").wait() == 0
    copies = {"web": "web", "worker-1": "worker", "worker-2": "worker", "beat": "beat", "flower": "flower"}
    assert not any(deployment.is_healthy(service, copy) for copy, service in copies.items())
    with ExitStack() as stack:
        processes = [stack.enter_context(deployment.launch(service, copy)) for copy, service in copies.items()]
        stack.callback(lambda: [process.terminate() for process in processes])
        for copy, service in copies.items():
            wait_until(lambda: deployment.is_healthy(service, copy), every=0.3, explain=lambda: deployment.log)  # noqa: B023
        deployment.wait_until_ready()

        owner = deployment.new_owner()
        agents = [new_agent(owner) for _ in range(4)]
        with ThreadPoolExecutor(len(agents)) as pool:
            working = [pool.submit(lambda agent: [finish_next(agent)["id"] for _ in range(5)], one) for one in agents]
            made = [add_card(owner, agent.board)["id"] for _ in range(5) for agent in agents]
            assert sorted(card for each in working for card in each.result()) == sorted(made)

        flower = {"auth": ("admin", deployment.variables["FLOWER_PASSWORD"]), "trust_env": False, "timeout": 30}
        wait_until(lambda: len(httpx2.get(f"{deployment.flower_url}/api/workers?refresh=1", **flower).json()) == 6)

        browser = deployment.client()
        assert browser.get("/admin/login/").headers["Location"] == "https://dispatcher.test/admin/login/"
        page = browser.get("/admin/login/", headers={"Host": "dispatcher.test", "X-Forwarded-Proto": "https"})
        assert "Secure" in page.headers["Set-Cookie"]
        assert page.headers["Strict-Transport-Security"]
        deployment.run("check", "--deploy", "--fail-level", "WARNING")

        beat = processes[list(copies).index("beat")]
        beat.terminate()
        beat.wait()
        with redis.from_url(deployment.servers["REDIS_URL"]) as client:
            client.delete("dispatcher:alive:beat")  # Or it would have to run out first.
        checks = dict.fromkeys(("database", "broker", "worker", "webhooks", "jobs"), True) | {"beat": False}
        wait_until(lambda: browser.get("/readyz").json()["checks"] == checks, every=0.3)
    assert [process.returncode for process in processes] == [0] * len(processes)
    assert not any(value in deployment.log for value in deployment.variables.values())


def test_serve_names_what_its_environment_lacks(tmp_path):
    lacking = Instance(tmp_path, env={"REDIS_URL": f"unix://{tmp_path}/none"})
    assert "needs DATABASE_URL and SECRET_KEY" in refusal(lacking, "serve", "web")


def test_no_secret_has_a_default_and_only_loopback_is_published():
    assert re.findall(r"\$\{(\w+)(?!\w|:\?)", COMPOSE) == ["DISPATCHER_PUBLIC_URL"]
    ports = [port for service in SERVICES.values() for port in service.get("ports", [])]
    assert ports == ["127.0.0.1:8000:8000", "127.0.0.1:5555:5555"]
