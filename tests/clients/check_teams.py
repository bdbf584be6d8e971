"""Real coding clients that ask another project, answer one, review, and split a card."""

import json
import subprocess

import pytest

from tests.clients.model import require
from tests.clients.steps import Mcp, Say, Shell, Write, done
from tests.clients.team import CHECK, Team, build
from tests.support.instance import DISPATCHER


@pytest.fixture
def shop(team, tmp_path):
    """Another project of the same owner, in a repository of its own. The two are linked, and answer questions."""
    (folder := tmp_path / "shop").mkdir()
    with Team(team.owner, team.model, folder, "shop", {"PRICES.md": "Prices are in NOK.\n"}) as made:
        for one, other in ((team, made), (made, team)):
            team.owner.run("link", one.repo, "--board", one.board, "--with", other.board)
            team.patch(f"boards/{one.board}", answers_questions=True)
        yield made


def is_answering(call):
    return "You are answering one question" in call.history


def ask(project, question):
    return Mcp("dispatch", "ask_agent", {"project": project, "question": question})


@pytest.mark.parametrize("client", ["claude", "codex", "gemini"])
def test_a_card_asks_is_parked_and_lands_code_that_uses_the_answer(team, shop, client):
    def script(call):
        if is_answering(call):
            return [Write("PRICES.md", "Spoilt."), Shell("cat PRICES.md"), done("".join(call.results[1:]))]
        if "in NOK" in call.prompt:
            return [Write("currency.py", 'CODE = "NOK"\n'), done("Used the shop's currency.")]
        # A model that guesses and says done must not get its guess landed.
        guess = Write("currency.py", 'CODE = "USD"\n')
        return [Write("cart.py", "ITEMS = []\n"), ask("shop", "Which currency?"), guess, done("Guessed.")]

    team.model.script = script
    shop.start(shop.agent("keeper"), "claude")
    team.start(team.agent(), client)
    parked, resumed = team.finished(team.card("Show prices", key="prices"))
    assert parked["evidence"]["saved"] and resumed["result"] == "Used the shop's currency."
    assert team.landed() == ["prices: Show prices"] and shop.landed() == []
    assert team.git("show", "dispatcher/app:currency.py", "dispatcher/app:cart.py") == 'CODE = "NOK"\nITEMS = []\n'
    # It went on in the session in which it asked.
    assert "Guessed." in json.dumps(team.model.calls[-1].body)
    [question] = team.get("questions")["results"]
    assert "in NOK" in question["answer"] and team.get("dispatcher/status")["needs_a_person"] == []


def test_two_projects_that_always_ask_back_stop_by_themselves(team, shop):
    def script(call):
        other = "app" if "Stock up" in call.history or "From app" in call.history else "shop"
        own = "shop" if other == "app" else "app"
        return [ask(other, f"From {own}: what about {len(team.model.calls)}?"), done("I asked.")]

    team.model.script = script
    cards = [team.card("Show prices"), shop.card("Stock up")]
    for project in (team, shop):
        project.start(project.agent(), "claude")
    needed = lambda: {item["card"] for item in team.get("dispatcher/status")["needs_a_person"]}  # noqa: E731
    is_over = lambda card: card in needed() or team.get(f"cards/{card}")["status"] == "done"  # noqa: E731
    team.until(lambda: all(map(is_over, cards)))
    team.until(lambda: all(agent["state"] == "waiting" for agent in team.get("dispatcher/status")["agents"]))
    assert 2 <= len(team.get("questions")["results"]) <= 12
    refusals = [call.results[0] for call in team.model.calls if is_answering(call) and call.results]
    assert refusals and not any("pending" in refusal for refusal in refusals)


def test_in_the_users_own_folder_a_reviewer_cannot_write(team):
    ada, bob = team.agent(), team.agent("bob")
    team.patch("boards/app", review=True, reviewers=[bob.name])
    card = team.card("Build step 1", assignee=ada.name)
    reviewing = [Write("step_1.py", "Spoilt."), Shell("touch stray"), Say("DISPATCHER: approve")]
    team.model.script = lambda call: reviewing if "You are reviewing" in call.history else build(call)
    for agent in (ada, bob):
        team.start(agent, "claude --permission-mode acceptEdits", "--in-place")
    assert [run["kind"] for run in team.finished(card)] == ["work", "review"]
    assert "VALUE" in (team.repo / "step_1.py").read_text() and not (team.repo / "stray").exists()


def test_run_has_one_client_split_a_card_and_the_other_review_it(team):
    def script(call):
        if "You are reviewing" in call.history:
            # The first answer has no verdict, so the client is asked again.
            verdict = "\nDISPATCHER: approve" * ("did not end with an outcome line" in call.prompt)
            return [Shell(CHECK), Say(f"The tests pass.{verdict}")]
        if "Those subtasks have ended" in call.prompt:
            return [done("Nothing was left.")]
        if "Build step" in call.history:
            return build(call)
        return [Say("- [ ] Build step 1\n- [ ] Build step 2\n\nDISPATCHER: split")]

    require("claude", "codex")
    team.model.script = script
    (team.repo / "plan.md").write_text("- [ ] T001 Build it all\n")
    ended = subprocess.run(
        [*DISPATCHER, "run", "plan.md", "--board", "app", "--agents", "claude,codex", "--review", "--split"],
        env={**team.env, "DISPATCHER_OWNER_TOKEN": team.owner.token},
        cwd=team.repo,
        capture_output=True,
        text=True,
        timeout=240,
    )
    assert ended.returncode == 0, ended.stdout + ended.stderr
    assert [subject.partition(": ")[2] for subject in team.landed()] == ["Build step 1", "Build step 2", "Build it all"]
    assert team.git("show", "dispatcher/app:plan.md") == "- [x] T001 Build it all\n"
    for card in team.get("cards")["results"]:
        work, review = team.runs(card["id"])[-2:]
        assert review["kind"] == "review" and review["agent"] != work["agent"] and review["tokens"]
    checks = [call.results[0] for call in team.model.calls if "You are reviewing" in call.prompt and call.results]
    assert len(checks) == 3 and all("OK" in output for output in checks)
