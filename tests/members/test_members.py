"""Members over REST. tests/trust/test_access.py tries every route in every role."""

import io
from concurrent.futures import ThreadPoolExecutor

import pytest
from django.contrib.auth.models import User

from agents.members import workspaces
from agents.members.models import Member
from boards.models import Board, Card
from core.jobs import jobs, running
from core.jobs.models import Job
from tests.support.cast import Api, Owner
from tests.trust.scene import Scene


class Guest(Api):
    """An account that sends the header with each call."""

    def __init__(self, account, host):
        super().__init__(account.token, account.name)
        self.workspace = host.name

    def ask(self, method, path, body=None, headers=None, **options):
        return super().ask(method, path, body, {"Dispatcher-Workspace": self.workspace} | (headers or {}), **options)


@pytest.fixture
def manager(owner, outsider):
    owner.post("members", username=outsider.name, role="manager")
    return Guest(outsider, owner)


def test_a_member_acts_in_the_workspace_under_their_own_name(owner, outsider, manager):
    card = manager.post("cards", board="main", title="Theirs")
    assert manager.post(f"cards/{card['id']}/comments", body="Hello")["author"] == f"user:{outsider.name}"
    assert {entry["actor"] for entry in owner.all("audit", card=card["id"])} == {f"user:{outsider.name}"}
    assert outsider.all("cards") == []
    assert manager.get("workspaces")["workspaces"] == [
        {"owner": outsider.name, "role": "owner", "current": False},
        {"owner": owner.name, "role": "manager", "current": True},
    ]


def test_a_new_role_and_a_removal_count_from_the_next_call(owner, outsider, manager):
    owner.patch(f"members/{outsider.name}", role="viewer")
    assert manager.refusal("POST", "boards", {"slug": "new"}) == (403, "forbidden")
    owner.delete(f"members/{outsider.name}")
    assert manager.refusal("GET", "boards") == (404, "not_found")
    assert outsider.all("boards") == []
    assert [entry["action"] for entry in owner.all("audit")][-3:] == ["member.added", "member.edited", "member.removed"]


def test_a_call_that_waited_for_the_lock_is_refused_after_a_removal(owner, manager, monkeypatch):
    enter = workspaces.enter

    def removed_on_the_way(caller, header):
        member = enter(caller, header)
        Member.objects.all().delete()
        return member

    manager.get("boards")
    monkeypatch.setattr(workspaces, "enter", removed_on_the_way)
    assert manager.refusal("POST", "boards", {"slug": "new"}) == (403, "forbidden")


def test_a_removed_members_queued_job_never_runs(owner, manager):
    job = Job.objects.create(
        owner=owner.user, actor=f"user:{manager.name}", kind="delete_board", arguments={"board": "main"}
    )
    owner.delete(f"members/{manager.name}")
    running.run(job.pk)
    assert owner.get(f"jobs/{job.pk}")["error"]["status"] == 403 and len(owner.all("boards")) == 1


def test_a_deactivated_owners_workspace_is_closed(owner, manager):
    owner.user.is_active = False
    owner.user.save()
    assert manager.refusal("GET", "boards") == (404, "not_found")


def test_a_member_can_leave(owner, outsider, manager):
    outsider.delete(f"workspaces/{owner.name}")
    assert owner.all("members") == []
    assert owner.all("audit")[-1]["action"] == "member.left"


def test_a_manager_neither_sets_nor_gets_a_secret(owner, manager):
    assert manager.post("agents", name="ada").keys().isdisjoint({"token", "webhook_secret", "webhook_url"})
    for method, path, body in [
        ("POST", "agents", {"name": "bob", "webhook_url": ""}),
        ("PATCH", "agents/ada", {"webhook_url": None}),
        ("PATCH", "dispatcher/config", {"notify_url": ""}),
    ]:
        assert manager.refusal(method, path, body) == (403, "forbidden")
    assert manager.expect("PUT", "dispatcher/config", manager.get("dispatcher/config"))


def test_an_idempotency_key_does_not_answer_for_another_workspace(outsider, manager):
    call = "POST", "boards", {"slug": "new"}
    outsider.expect(*call, headers={"Idempotency-Key": "one"})
    assert manager.refusal(*call, headers={"Idempotency-Key": "one"}) == (409, "idempotency_key_reused")


def test_who_cannot_be_added(owner, outsider, manager):
    for body, refusal in [
        ({"username": "nobody"}, (400, "invalid")),
        ({"username": owner.name}, (400, "invalid")),
        ({"username": outsider.name.upper()}, (409, "exists")),
        ({"username": outsider.name, "role": "owner"}, (400, "invalid")),
        ({"username": "new", "new_account": True}, (403, "forbidden")),
    ]:
        assert owner.refusal("POST", "members", body) == refusal


def test_an_admin_makes_the_account_with_the_membership(in_process):
    admin = Owner("root", admin=True)
    admin.board()
    made = admin.post("members", username="new", role="reviewer", new_account=True)
    assert made["password"] and len(Guest(Api(made["token"]), admin).all("boards")) == 1


def test_an_agent_stays_in_its_owners_workspace(owner, outsider):
    outsider.post("members", username=owner.name, role="manager")
    agent = owner.agent("ada")
    assert Guest(agent, outsider).refusal("GET", "boards") == (404, "not_found")
    assert len(Guest(agent, owner).all("boards")) == 1


def test_a_removal_ends_an_open_wait_also_of_a_local_command(instance):
    scene = Scene(instance)
    client = instance.client(f"dsl_{instance.operator_key}.{scene.member}")
    client.headers["Dispatcher-Workspace"] = scene.owner.username
    assert client.post(f"/api/cards/{scene.card}/hold").status_code == 403
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(client.get, f"/api/cards/{scene.card}/log?wait=50")
        with pytest.raises(TimeoutError):
            waiting.result(timeout=1.5)
        scene.owner.api.delete(f"/api/members/{scene.member}").raise_for_status()
        assert waiting.result(timeout=20).status_code in (403, 404)


@pytest.mark.parametrize("kind", ["delete_board", "import"])
@pytest.mark.parametrize("loss", ["member deactivated", "owner deactivated", "demoted after a crash"])
def test_a_job_does_not_begin_for_somebody_who_has_lost_access(owner, outsider, manager, kind, loss):
    arguments = {"board": "main", "options": {}}
    job = jobs.start(kind, owner.id, f"user:{manager.name}", arguments, io.BytesIO(b"- [ ] A task"))
    if loss == "demoted after a crash":
        Job.objects.update(starts=1)
        owner.patch(f"members/{manager.name}", role="reviewer")
    else:
        User.objects.filter(pk=(owner if loss == "owner deactivated" else outsider).id).update(is_active=False)
    running.run(job.pk)
    assert Job.objects.get().error["status"] == 403
    assert (Board.objects.count(), Card.objects.count()) == (1, 0)


def test_a_managers_job_runs(owner, manager):
    running.run(jobs.start("delete_board", owner.id, f"user:{manager.name}", {"board": "main"}).pk)
    assert owner.all("boards") == []
