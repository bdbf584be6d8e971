"""Every page, button, form and bulk action of the console, in every role."""

import re
from urllib.parse import urlsplit

import pytest
from django.db import transaction

from agents.members.models import Member
from agents.models import Agent
from audit.models import Entry
from boards.models import Card
from dispatch_queue.models import Config
from tests.console.browsing import Page, Person
from tests.console.furniture import every_address, furnish
from tests.support.cast import Owner

ROLES = ("viewer", "reviewer", "manager", "owner")
#: The least role for an address, by the first pattern that fits. Any other needs a manager to post, a viewer to open.
POSTS = {
    r"(token|workspace|workspace/leave|password_change|board/.*/report/read)/": "viewer",
    r"card/.*/(approve|reject|answer|comment)/|messages/.*/answer/": "reviewer",
    r".*/(token|webhook-secret|bus-token)/|members/.*|dispatch_queue/config/.*/delete/": "owner",
}
OPENS = {
    r"members/.*|dispatch_queue/config/.*/delete/|(auth|webhooks)/.*": "owner",
    r".*/(add|change|delete)/|import/|dispatch_queue/.*": "manager",
}
SAID = dict.fromkeys(("comment", "reason", "answer", "text"), "x") | {"agents": "zeta-0", "agent": "zeta-0"}
SAID |= {"enabled": "on", "one": "zeta", "other": "zeta-0", "webhook_url": "", "notify_url": ""}


def allows(role, table, path, otherwise):
    least = next((least for pattern, least in table.items() if re.fullmatch(pattern, path)), otherwise)
    return ROLES.index(role) >= ROLES.index(least)


def join(owner, role, name="guest"):
    """An admin, which must count for nothing in another's workspace."""
    person = Person(Owner(name, admin=True))
    owner.post("members", username=name, role=role)
    person.press("workspace/", owner=owner.name)
    return person


@pytest.fixture
def role():
    """check_roles.py takes the other roles through every page."""
    return "viewer"


@pytest.fixture
def furnished(owner):
    furnish(owner, "zeta", "text")
    Agent.objects.update(webhook_url="http://hook.invalid/secret-path")
    Config.objects.update_or_create(owner=owner.user, defaults={"notify_url": "secret-path", "notify_secret": "whsec_"})
    return owner


def writes(owner, send):
    """The actions that a request adds to the owner's log, and its answer. It is then undone."""
    with transaction.atomic():
        latest = Entry.objects.latest("id").id
        page = Page(send())
        actions = list(Entry.objects.filter(id__gt=latest, owner_id=owner.id).values_list("actor", "action"))
        transaction.set_rollback(True)
    return actions, page


def tells_a_secret(page):
    return re.search(r"secret-path|whsec_|\bds[ab]_", page.html)


def test_pages_show_a_role_no_secret_and_no_control_that_it_cannot_use(furnished, role):
    person, opened = join(furnished, role), 0
    for path, _ in every_address(furnished, "zeta"):
        page = person.open(path)
        assert not tells_a_secret(page), path
        assert allows(role, OPENS, path, "viewer") or page.status in (403, 404, 405), path
        opened += page.status == 200
        for tag, attrs in page.tags:
            posts_to = attrs.get("formaction") or (attrs.get("method") == "post" and attrs.get("action"))
            if (target := urlsplit(posts_to or attrs.get("href") or "").path).startswith("/admin/"):
                table, otherwise = (POSTS | {"logout/": "viewer"}, "manager") if posts_to else (OPENS, "viewer")
                assert allows(role, table, target.removeprefix("/admin/"), otherwise), (path, tag, target)
            if opens := attrs.get("data-opens"):
                assert f'<dialog id="{opens}"' in page.html, (path, opens)
    assert opened > 50


def test_a_press_does_for_a_role_what_it_does_for_the_owner_or_nothing(furnished, role):
    member, owner, changed = join(furnished, role), Person(furnished), 0
    for path, _ in every_address(furnished, "zeta"):
        if path.startswith(("workspace/", "auth/", "webhooks/")) or path == "token/":
            continue
        done, page = writes(furnished, lambda: member.client.post(f"/admin/{path}", SAID))  # noqa: B023
        assert not tells_a_secret(page), path
        if not allows(role, POSTS, path, "manager"):
            assert done == [], path
        elif not path.endswith("/change/"):
            expected, _ = writes(furnished, lambda: owner.client.post(f"/admin/{path}", SAID))  # noqa: B023
            assert done == [(actor.replace(furnished.name, "guest"), action) for actor, action in expected], path
            changed += bool(done)
    assert changed >= {"viewer": 0, "reviewer": 10, "manager": 40}[role]


@pytest.mark.parametrize("role", ROLES[:-1])
def test_a_role_has_only_its_bulk_actions(furnished, role):
    member, owner, worked = join(furnished, role), Person(furnished), set()
    for path, model in (("boards/card/", Card), ("agents/agent/", Agent)):
        listing = owner.open(path)
        values = listing.fields | {"_selected_action": [row.pk for row in model.objects.all()], "confirmed": "yes"}
        for action in [attrs["value"] for _, attrs in listing.tags if attrs.get("name") == "action"]:
            sent = values | {"action": action, "priority": "7"}
            if writes(furnished, lambda: member.client.post(f"/admin/{path}", sent))[0]:  # noqa: B023
                worked.add(action)
    shown = {attrs["value"] for _, attrs in member.open("boards/card/").tags if attrs.get("name") == "action"}
    expected = {"viewer": set(), "reviewer": {"approve"}}
    assert worked > {"approve", "hold", "resume", "cancel_tasks"} if role == "manager" else worked == expected[role]
    assert role == "manager" or shown == worked


def test_a_managers_forms_leave_the_secrets_alone(furnished):
    manager, agent = join(furnished, "manager"), Agent.objects.get()
    manager.submit(f"agents/agent/{agent.pk}/change/", model="new", webhook_url="")
    manager.submit(f"dispatch_queue/config/{furnished.id}/change/", max_attempts=7, notify_url="")
    config, agent = Config.of(furnished.id), Agent.objects.get()
    assert (agent.model, config.max_attempts) == ("new", 7)
    assert "secret-path" in agent.webhook_url and config.notify_url == "secret-path"
    added = manager.submit("agents/agent/add/", name="ada")
    assert "Only the owner can get the command" in added.text and not tells_a_secret(added)


def test_a_members_token_is_their_own(owner):
    owner.agent("ada")
    viewer = join(owner, "viewer")
    assert "ada" not in viewer.open("agents/token/").text.split()
    assert "dso_" in viewer.press("token/").text
    assert owner.all("boards") and viewer.owner.refusal("GET", "boards") == (401, "unauthorized")


def test_a_removed_members_open_page_goes_home_and_its_form_changes_nothing(owner):
    for send in (
        lambda client: client.get("/admin/board/main/", headers={"HX-Request": "true"})["HX-Redirect"],
        lambda client: client.post("/admin/switch/", {"enabled": "on"}).url,
    ):
        manager = join(owner, "manager", f"guest{Entry.objects.count()}")
        owner.delete(f"members/{manager.owner.name}")
        written = Entry.objects.count()
        assert send(manager.client) == "/admin/"
        assert "Your access to that workspace has ended" in manager.open("").text
        assert manager.open("board/main/").status == 404 and Entry.objects.count() == written


def test_a_page_of_one_workspace_never_changes_another(owner):
    manager = join(owner, "manager")
    drawn_for = manager.open("").having("shell")[0]["data-drawn-for"]
    owner.patch("members/guest", role="viewer")
    assert manager.open("", **{"HX-Request": "true", "X-Workspace": drawn_for}).response["HX-Refresh"]
    manager.press("workspace/", owner="")
    assert "Nothing was changed" in manager.press("switch/", enabled="on", drawn_for=drawn_for).text
    assert not Config.of(manager.owner.id).enabled


def test_only_a_member_can_switch_to_a_workspace(owner, outsider):
    assert Person(outsider).press("workspace/", owner=owner.name).status == 404


def test_an_admin_adds_somebody_new_who_logs_in_to_the_workspace_and_leaves(in_process, client):
    admin = Person(Owner("root", admin=True))
    assert "There is no account" in admin.submit("members/member/add/", username="new").text
    made = admin.submit("members/member/add/", username="new", role="reviewer", new_account="on")
    password = re.search(r"Password (\S+)", made.text.partition("No page shows")[2])[1]
    login = {"username": "new", "password": password}
    assert "workspace of root, as a reviewer" in Page(client.post("/admin/login/", login, follow=True)).text
    admin.submit(f"members/member/{Member.objects.get().pk}/change/", role="manager")
    client.post("/admin/workspace/leave/", {"owner": "root"})
    log = admin.open("audit/entry/").text
    assert "root changed the role of new to manager" in log and "new left the workspace" in log


@pytest.mark.parametrize(("role", "opens_it"), [("manager", False), ("reviewer", True)])
def test_a_new_account_is_not_led_to_put_its_plans_in_a_strangers_workspace(owner, outsider, client, role, opens_it):
    owner.post("members", username=outsider.name, role=role)
    outsider.user.set_password("a long password")
    outsider.user.save()
    client.post("/admin/login/", {"username": outsider.name, "password": "a long password"})
    assert client.session.get("workspace") == (owner.id if opens_it else None)
