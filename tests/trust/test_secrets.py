"""Every kind of secret is made and used, also while things go wrong, and is then looked for where it must not be."""

import base64
import json
import re
import stat
import threading
from contextlib import contextmanager

import psycopg
import pytest
import redis

from dispatcher_project.home import Home
from tests.connecting.receiver import Receiver
from tests.support.instance import Instance
from tests.support.waiting import wait_until
from tests.trust import breaking
from tests.trust.scene import Scene
from tests.trust.tools import call_tool


@contextmanager
def watching_redis(instance):
    """Gives a list of every command that Redis gets, and of the Celery messages' bodies in them, decoded."""
    seen = []

    def read():
        while (command := monitor.next_command()["command"]) != "ECHO enough":
            seen.append(command)
            seen.extend(base64.b64decode(body).decode() for body in re.findall(r'"body": ?"([\w+/=]+)"', command))

    with redis.from_url(instance.redis_url, socket_timeout=None) as client, client.monitor() as monitor:
        reader = threading.Thread(target=read, daemon=True)
        reader.start()
        yield seen
        client.echo("enough")
        reader.join()


def log_in(instance, username, password):
    browser = instance.client()
    csrf = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', browser.get("/admin/login/").text)[1]
    browser.post("/admin/login/", data={"username": username, "password": password, "csrfmiddlewaretoken": csrf})
    return browser


def use_everything(scene, receiver):
    """Returns the secrets, by name."""
    instance, owner = scene.instance, scene.owner
    instance.run("allow_webhook_host", receiver.host)
    hooked = owner.api.post(
        "/api/agents", json={"name": "hooked", "webhook_url": receiver.url}, headers={"Idempotency-Key": "once"}
    ).json()
    scene.post("grants", agent="hooked", board=scene.board)
    config = owner.api.patch("/api/dispatcher/config", json={"enabled": True, "notify_url": receiver.url}).json()
    scene.post("cards", board=scene.board, title="Wakes it", labels=["claimable"])
    receiver.next_call()
    owner.api.patch(f"/api/agents/{scene.agent}", json={"webhook_url": receiver.url})
    call_tool(scene.as_agent, "/mcp", "complete_card", {"card": scene.card, "run": scene.run})
    log_in(instance, owner.password, owner.username)  # Typed into the wrong boxes.
    session = log_in(instance, owner.username, owner.password).cookies
    return {
        "owner's password": owner.password,
        "owner's token": owner.token,
        "agent's token": scene.token,
        "token in a repeatable answer": hooked["token"],
        "rotated token": scene.post("agents/hooked/token")["token"],
        "bus token": scene.bus.rpartition("/")[2],
        "session": next(value for name, value in session.items() if "session" in name),
        "secret key": Home(instance.home).read("secret_key"),
        "Flower's password": instance.flower_login[1],
        "webhook secret": hooked["webhook_secret"],
        "rotated webhook secret": scene.post("agents/hooked/webhook-secret")["webhook_secret"],
        "notice secret": config["notify_secret"],
        "webhook path": receiver.url.rpartition("/")[2],
    }


def go_wrong(scene):
    client = scene.instance.client(scene.token)
    paths = (scene.bus, f"{scene.bus}/unknown", f"/api/cards?token={scene.token}", f"/admin/?token={scene.token}")
    for path in paths:
        client.post(path, content=b"{")
        client.get(path, headers={"Host": "unknown.invalid"})
    with breaking.down(scene.instance, "postgres"):
        for path in paths:
            client.post(path, content=b"{")


@pytest.fixture(scope="module")
def used(tmp_path_factory):
    """The instance, its secrets, and the text of each place."""
    folder = tmp_path_factory.mktemp("instance")
    with Instance(folder, env={"DISPATCHER_LOG_LEVEL": "debug"}) as instance, Receiver(500, 204) as receiver:
        with watching_redis(instance) as commands:
            scene = Scene(instance, owner=instance.admin)
            secrets = use_everything(scene, receiver)
        with psycopg.connect(instance.database_url) as database:
            names = database.execute("SELECT tablename FROM pg_tables WHERE schemaname = 'public'").fetchall()
            tables = {name: str(database.execute(f"SELECT t::text FROM {name} t").fetchall()) for (name,) in names}
        instance.run("backup", folder / "backup")
        go_wrong(scene)
        wait_until(lambda: "PostgreSQL did not answer" in instance.log)
        places = {
            "log": instance.log + "".join(path.read_text() for path in instance.home.glob("*.log")),
            "audit log": tables["audit_entry"] + tables["django_admin_log"],
            "Redis and Celery": "\n".join(commands),
            "database": json.dumps(tables),
        }
        yield instance, secrets, places


@pytest.mark.parametrize(
    ("place", "shows_that_it_was_read"),
    [("log", "PostgreSQL did not answer"), ("audit log", "agent.token_rotated"), ("Redis and Celery", '["tsk-')],
)
def test_no_secret_is_in(used, place, shows_that_it_was_read):
    _, secrets, places = used
    assert shows_that_it_was_read in places[place]
    assert [name for name, secret in secrets.items() if secret[-16:] in places[place]] == []


def test_the_database_holds_only_the_secrets_that_the_server_needs_again(used):
    _, secrets, places = used
    held = {name for name, secret in secrets.items() if secret in places["database"]}
    assert held == {"rotated webhook secret", "notice secret", "webhook path", "session"}


def test_files_with_secrets_are_for_their_owner_alone(used):
    instance, secrets, _ = used
    files = [path for path in instance.home.iterdir() if path.is_file()]
    holding = [path for path in files if any(secret.encode() in path.read_bytes() for secret in secrets.values())]
    assert {"secret_key", "flower_password"} <= {path.name for path in holding}
    for path in [*holding, instance.folder / "backup"]:
        assert stat.S_IMODE(path.stat().st_mode) == 0o600, path
    for path in (instance.home, instance.home / "postgres"):
        assert stat.S_IMODE(path.stat().st_mode) == 0o700, path
