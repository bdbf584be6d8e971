"""Jobs with the web process, the worker and Flower apart, as on different machines."""

import shutil
from contextlib import ExitStack, contextmanager
from datetime import UTC, datetime, timedelta

import httpx2
import psutil
import psycopg

from tests.ops.conftest import new_database  # noqa: F401
from tests.ops.test_deployment import deployment  # noqa: F401
from tests.support.waiting import wait_until

CARDS = 12_000
ROWS = "key,title\n" + "".join(f"T{n},Task {n}\n" for n in range(CARDS))
LATER = {"Prefer": "respond-async"}
SPARE = {"board": "spare", "title": "A card", "labels": ["claimable"]}
_BLOCKED = "SELECT count(*) FROM pg_locks WHERE locktype = 'transactionid' AND NOT granted"


@contextmanager
def machine(parts, service):
    """Runs a service on a folder of its own, which goes when it ends."""
    (folder := parts.folder / service).mkdir()
    parts.env |= dict.fromkeys(("HOME", "DISPATCHER_HOME", "TMPDIR"), str(folder))
    with parts.launch(service, service) as process:
        try:
            if service == "web":
                wait_until(lambda: parts.is_healthy(service, service), every=0.3, explain=lambda: parts.log)
            yield process
        finally:
            process.terminate()
    shutil.rmtree(folder)


def test_a_job_needs_no_shared_folder_shows_in_flower_and_outlives_a_killed_worker(deployment):  # noqa: F811
    def result(address):
        wait_until(lambda: api.get(address).json()["state"] == "done", every=0.2, explain=lambda: deployment.log)
        return api.get(address).json()["result"]

    def in_flower(name):
        login = ("admin", deployment.variables["FLOWER_PASSWORD"])
        tasks = httpx2.get(f"{deployment.flower_url}/api/tasks", auth=login, trust_env=False).json().values()
        return [task["state"] for task in tasks if task["name"] == name]

    assert deployment.launch("migrate", "migrate").wait() == 0
    with ExitStack() as stack:
        stack.enter_context(machine(deployment, "flower"))
        with machine(deployment, "web"):
            api = deployment.new_owner().api
            api.post("/api/boards", json={"slug": "spare"})
            importing = api.post("/api/boards/big/import", files={"file": ROWS.encode()}, headers=LATER)
        wait_until(lambda: deployment.is_healthy("flower", "flower"), every=0.3)
        worker = stack.enter_context(machine(deployment, "worker"))
        stack.enter_context(machine(deployment, "web"))
        assert result(importing.headers["Location"])["created"] == CARDS
        # Flower takes some seconds to ask a new worker for its events.
        wait_until(lambda: api.post("/api/cards", json=SPARE) and in_flower("dispatch_queue.tasks.run_pass"), every=0.5)

        with psycopg.connect(deployment.servers["DATABASE_URL"]) as database:
            # A card that is due soon comes last, so this stops the job with all the others written.
            [last] = api.get("/api/cards?key=T0").json()["results"]
            api.patch(f"/api/cards/{last['id']}", json={"not_before": f"{datetime.now(UTC) + timedelta(minutes=9)}"})
            database.execute("SELECT FROM boards_card WHERE key = 'T0' FOR UPDATE")
            holding = api.post("/api/cards/hold", json={"filter": {"board": "big"}}, headers=LATER).headers["Location"]
            wait_until(lambda: database.execute(_BLOCKED).fetchone()[0])
            assert api.get(holding).json().items() >= {"state": "running", "done": CARDS - 1, "total": CARDS}.items()
            [job] = [one for pool in psutil.Process(worker.pid).children() for one in pool.children()]
            job.kill()
        wait_until(lambda: api.get(holding).json()["state"] == "queued")
        assert api.get("/api/cards?hold=manual").json()["results"] == []
        assert api.get("/api/audit?action=card.held").json()["results"] == []
        assert api.post("/api/cards", json={"board": "big", "title": "The board is free"}).status_code == 201

        deployment.run("shell", "--no-imports", "--command", "from core.jobs.tasks import sweep_jobs; sweep_jobs()")
        assert result(holding) == {"changed": CARDS + 1}
        wait_until(lambda: "SUCCESS" in in_flower("core.jobs.tasks.run_job"), every=0.3)
