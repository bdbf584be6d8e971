import pytest

from tests.support.cast import Api, Owner

CONFIG = "dispatcher/config"


def test_a_new_owner_has_the_documented_defaults(outsider):
    assert (
        outsider.get(CONFIG).items()
        >= {
            "enabled": False,
            "boards": None,
            "agents": None,
            "max_concurrent_per_agent": 1,
            "poll_seconds": 30,
            "offer_seconds": 300,
            "lease_seconds": 14400,
            "max_attempts": 3,
            "retry_seconds": 30,
        }.items()
    )


def test_put_replaces_patch_changes_and_delete_resets(owner, outsider):
    assert owner.configure(poll_seconds=5)["enabled"] is True
    replaced = owner.expect("PUT", CONFIG, {"max_attempts": 7})
    assert (replaced["max_attempts"], replaced["poll_seconds"], replaced["enabled"]) == (7, 30, False)
    assert owner.expect("PUT", CONFIG, owner.get(CONFIG)) == replaced
    owner.delete(CONFIG)
    assert owner.get(CONFIG) == outsider.get(CONFIG)


@pytest.mark.parametrize("method", ["GET", "PUT", "PATCH", "DELETE"])
def test_only_its_owner_and_admins_reach_a_config(owner, outsider, method):
    body = {"enabled": False} if method[0] == "P" else None
    assert owner.agent("ada").refusal(method, CONFIG, body) == (403, "forbidden")
    assert outsider.refusal(method, f"{CONFIG}/owner", body) == (404, "not_found")
    assert Api("").refusal(method, CONFIG, body) == (401, "unauthorized")
    assert owner.get(CONFIG)["enabled"] is True
    Owner("root", admin=True).expect(method, f"{CONFIG}/owner", body)
    assert owner.get(CONFIG)["enabled"] is (method == "GET")


def test_an_admins_change_is_audited_as_the_admin(owner):
    Owner("root", admin=True).patch(f"{CONFIG}/owner", poll_seconds=9)
    entry = owner.get("audit", newest=True)["results"][0]
    assert (entry["actor"], entry["changes"]) == ("user:root", {"poll_seconds": [30, 9]})


@pytest.mark.parametrize(
    "bad", [{"poll_seconds": 0}, {"enabled": "maybe"}, {"boards": ["nope"]}, {"pol_seconds": 5}, {"max_attempts": None}]
)
def test_bad_settings_are_refused_by_name(owner, bad):
    before = owner.get(CONFIG)
    response = owner.ask("PATCH", CONFIG, {"offer_seconds": 11} | bad)
    assert response.status_code == 400
    assert next(iter(bad)) in response.json()["detail"]
    assert owner.get(CONFIG) == before


def test_nothing_is_assigned_until_enabled_and_then_just_what_preview_showed(outsider):
    outsider.board()
    agents = [outsider.agent(name) for name in ("ada", "bob")]
    cards = [outsider.card(f"c{n}", priority=n % 7) for n in range(100)]

    assert outsider.dispatch() == {}
    assert [agent.next() for agent in agents] == [None, None]
    assert "disabled" in outsider.why(cards[0])
    preview = outsider.get("dispatcher/preview")["assignments"]
    assert [one["card"] for one in preview] == [cards[6]["id"], cards[13]["id"]]
    assert outsider.all("audit", action="card.assigned") == []
    assert outsider.command("dispatch", "--dry-run")["assignments"] == preview
    assert outsider.command("dispatch", "--enable") == {"enabled": True, "assignments": preview}


def test_switching_off_withdraws_offers_and_keeps_claims(owner):
    ada, bob = owner.agent("ada"), owner.agent("bob")
    owner.card("one"), owner.card("two")
    claim = ada.next()
    assert bob.offers() == ["two"]

    owner.command("dispatch", "--disable")

    assert bob.offers() == []
    assert ada.call("complete", claim)["card"]["status"] == "done"


def test_only_listed_boards_and_agents_are_dispatched(owner):
    owner.board("side")
    for name in ("ada", "bob"):
        owner.agent(name, ["main", "side"])
    left_out = owner.card("left out", board="side", priority=9)
    owner.card("one"), owner.card("two")
    owner.configure(boards=["main"], agents=["bob"])

    assert owner.dispatch() == {"one": "bob"}
    assert "board_not_in_config" in owner.why(left_out)
    owner.configure(boards=[])
    assert owner.all("cards", assignee="bob") == []
