from django.core.management import call_command


def test_a_card_goes_from_its_owner_to_an_agent_and_back(owner):
    ada = owner.agent("ada")
    owner.patch("boards/main", context="Be brief.")
    first, second = owner.card("first"), owner.card("second", "blocked-on:first")

    assert owner.dispatch() == {"first": "ada"}
    assert ada.offers() == ["first"]
    claim = ada.next()
    assert claim["card"] | {"updated_at": 0} == first | {
        "status": "in_progress",
        "assignee": "ada",
        "claimed_by": "ada",
        "updated_at": 0,
    }
    assert ada.call("heartbeat", claim)["run"] == claim["run"]
    answer = ada.call("complete", claim, result="42", next=True)

    assert answer["card"]["status"] == "done"
    assert answer["next"]["card"]["id"] == second["id"]
    assert answer["next"]["context"] == {
        "may_split": False,
        "review": None,
        "instructions": "Be brief.",
        "results": [
            {"card": first["id"], "key": "first", "title": "first", "result": "42", "branch": None, "commit": None}
        ],
        "notes": [],
        "comments": [],
        "comments_omitted": 0,
        "questions": [],
        "plan": "",
        "budget": None,
    }
    assert [(entry["actor"], entry["action"]) for entry in owner.all("audit", card=first["id"])] == [
        ("user:owner", "card.created"),
        ("dispatcher", "card.assigned"),
        ("agent:ada", "card.claimed"),
        ("agent:ada", "card.completed"),
    ]
    [board] = owner.get("dispatcher/status")["boards"]
    assert (board["claimed"], board["cards"]["done"]) == (1, 1)


def test_the_schema_is_valid_and_has_its_page(owner, tmp_path):
    call_command("spectacular", "--validate", "--fail-on-warn", "--file", tmp_path / "schema.yml")
    assert "/api/me/next" in owner.get("schema")["paths"]
    assert "/static/drf_spectacular_sidecar/" in owner.ask("GET", "docs").text
