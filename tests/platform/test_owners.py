"""What an admin can take away from an owner, and scores for models with unusual letters."""

import pytest
from django.test import Client

from agents import owners, scores
from agents.models import Agent
from core.change import change


def set_active(admin, owner, active):
    with change(admin.id, "user:admin") as current:
        owners.edit_owner(current, owner.user, is_active=active)


def signed_in(owner):
    browser = Client(SERVER_NAME="localhost")
    browser.force_login(owner.user)
    return lambda: browser.get("/admin/").status_code == 200


def test_reactivating_revives_no_token_and_no_session(owner, outsider):
    agent, ours, theirs = owner.agent("ada"), signed_in(owner), signed_in(outsider)
    assert ours()
    set_active(outsider, owner, False)
    set_active(outsider, owner, True)
    assert owner.refusal("GET", "cards") == agent.refusal("GET", "cards") == (401, "unauthorized")
    assert not ours()
    assert theirs() and outsider.all("cards") == []


def test_revoking_an_owners_token_leaves_the_agents_at_work(owner, outsider):
    agent = owner.agent("ada")
    with change(outsider.id, "user:admin") as current:
        owners.revoke_owner_token(current, owner.user)
    assert owner.refusal("GET", "cards") == (401, "unauthorized")
    assert agent.all("cards") == []


@pytest.mark.parametrize("model", ["İ" * 200, "ΟΔΟΣ"])
def test_a_score_finds_its_agent_whatever_letters_the_model_has(owner, model):
    owner.agent("ada", model=model)
    owner.post("scores", model=model, role="review", score=7)
    ada = Agent.objects.get().pk
    assert scores.merits([ada], ["review"])[ada, "review"][0] == 7


def test_a_role_that_grows_past_the_limit_in_lower_case_is_refused(owner):
    assert owner.refusal("POST", "scores", {"model": "m", "role": "İ" * 250, "score": 1}) == (400, "invalid")
