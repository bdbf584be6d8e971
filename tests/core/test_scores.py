import pytest

from dispatcher_project.errors import OperatorError


@pytest.fixture
def agents(owner):
    owner.post("scores", model="Small", role="frontend", score=40)
    owner.post("scores", model="large", role="role:Frontend", score=90)
    return owner.agent("ada", model="small"), owner.agent("bob", model="Large")


def test_the_better_scored_agent_gets_the_card_and_the_other_gets_the_next(owner, agents):
    card = owner.card("one", "role:frontend")
    assert owner.dispatch() == {"one": "bob"}
    assert owner.all("audit", card=card["id"])[-1]["changes"]["why"] == "bob has the best score for role:frontend"
    owner.card("two", "role:frontend")
    assert owner.dispatch() == {"two": "ada"}


@pytest.mark.parametrize("labels", [[], ["role:backend"]])
def test_a_card_without_a_scored_role_goes_to_the_agent_idle_longest(owner, agents, labels):
    owner.card("one", *labels)
    assert owner.dispatch() == {"one": "ada"}


def test_the_model_is_read_at_dispatch_time(owner, agents):
    owner.card("one", "role:frontend")
    owner.post("scores", model="huge", role="frontend", score=99)
    agents[0].patch("me", model="huge")
    assert owner.dispatch() == {"one": "ada"}


def test_without_scores_the_record_decides(owner):
    ada, bob = owner.agent("ada"), owner.agent("bob")
    ada.call("fail", ada.claim(owner.card("a", "role:docs", claimable=False)))
    bob.call("complete", bob.claim(owner.card("b", "role:docs", claimable=False)))
    owner.card("one", "role:docs")
    assert owner.dispatch() == {"one": "bob"}


def load(owner, tmp_path, text):
    (tmp_path / "scores").write_bytes(text.encode())
    return owner.command("import_scores", str(tmp_path / "scores"))


@pytest.mark.parametrize(
    "text",
    [
        "model,role,score\nlarge,ui,90.5\nsmall,ui,40\n",
        "\ufeffScores of May\r\n\r\nScore;Model;ROLE;Source\r\n90,5;Large;UI;x\r\n;;;\r\n40%;small;role:ui;y\r\n",
        '[{"Model": "large", "role": "ui", "score": 90.5}, {"model": "small", "role": "ui", "score": "40"}]',
        '{"model": "large", "role": "ui", "score": 90.5}\n{"model": "small", "role": "ui", "score": 40}\n',
        '{"scores": [{"model": "large", "role": "ui", "score": 90.5}, {"model": "small", "role": "ui", "score": 40}]}',
    ],
)
def test_score_files_as_people_save_them(owner, tmp_path, text):
    assert load(owner, tmp_path, text) == load(owner, tmp_path, text) == {"imported": 2}
    assert [(s["model"], s["role"], s["score"]) for s in owner.all("scores")] == [
        ("large", "ui", 90.5),
        ("small", "ui", 40),
    ]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ("b,ui,high", "line 3.*not a number"),
        ("b,ui,nan", "not a number"),
        ('b,ui,"1,250"', "thousands"),
        ("A,ui,2", "earlier row"),
        ("b,,2", "role"),
    ],
)
def test_a_bad_score_file_names_the_cause_and_stores_nothing(owner, tmp_path, row, cause):
    with pytest.raises(OperatorError, match=cause):
        load(owner, tmp_path, f"model,role,score\na,ui,1\n{row}\n")
    assert owner.all("scores") == []
