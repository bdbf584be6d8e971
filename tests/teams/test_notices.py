import pytest
from standardwebhooks import Webhook

from tests.connecting.conftest import loopback_allowed  # noqa: F401 (a fixture)
from tests.connecting.project import Project
from tests.connecting.receiver import Receiver


@pytest.mark.usefixtures("loopback_allowed")
def test_a_question_reaches_the_owner_without_waiting_for_the_poll(instance, tmp_path):
    with Project(instance.new_owner(), "app", tmp_path) as project, Receiver(200) as receiver:
        settings = {"enabled": True, "poll_seconds": 3600, "notify_url": receiver.url}
        secret, agent = project.patch("dispatcher/config", **settings)["notify_secret"], project.agent()
        card, claim = project.card("Serve it"), agent.api.post("/api/me/next", json={"wait": 30}).json()
        agent.api.post(f"/api/cards/{card}/ask", json={"run": claim["run"], "question": "Which port?"})
        call = receiver.next_call()
        event = Webhook(secret).verify(call.body, call.headers)
        assert (event["data"]["kind"], event["data"]["card"]) == ("question", card)
        assert "Which port?" in event["text"]
        project.patch("dispatcher/config", enabled=False, notify_url="")
