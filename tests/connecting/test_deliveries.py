"""One try at a webhook, and the outbox's bookkeeping, with the clock passed in."""

import asyncio
import ipaddress
import ssl
from dataclasses import replace
from datetime import timedelta

import httpx2
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from django.contrib.auth.models import User
from django.utils import timezone

from agents.models import Agent
from boards.lifecycle import agents, cards, runs
from boards.models import Board
from core.change import change
from core.errors import Invalid
from dispatch_queue import attention, configuring
from dispatch_queue.models import Config, Notice
from dispatch_queue.webhooks import hosts, outbox, sender
from dispatch_queue.webhooks.messages import Message, chat_text
from dispatch_queue.webhooks.models import Delivery
from tests.connecting.receiver import DRIP, HANG, Receiver


def attempt(url, *allowed):
    message = Message("run-1", "r", 1, 1, timezone.now(), {}, 1, url, agents.new_webhook_secret())
    return asyncio.run(sender.attempt(message, allowed))


def test_a_host_that_is_not_allowed_is_not_called():
    with Receiver() as receiver:
        assert "allow_webhook_host" in attempt(receiver.url)[0]
        assert "allow_webhook_host" in attempt(receiver.url.replace("127.0.0.1", "localhost"))[0]
        assert receiver.calls.empty()


def test_a_call_keeps_the_urls_name_path_and_credentials():
    with Receiver() as receiver:
        host = f"localhost:{receiver.server_port}"
        assert attempt(f"http://ada:p%40ss@{host}/a%2Fb?key=1", "localhost") == ("", 0)
        call = receiver.next_call()
    assert (call.path, call.headers["host"]) == ("/a%2Fb?key=1", host)
    assert call.headers["authorization"] == "Basic YWRhOnBAc3M="


def test_a_redirect_is_not_followed():
    with Receiver() as other, Receiver((307, {"Location": other.url})) as receiver:
        assert attempt(receiver.url, "127.0.0.1")[0] == "It answered 307. Redirects are not followed."
        assert other.calls.empty()


@pytest.mark.parametrize("answer", [HANG, DRIP])
def test_a_slow_receiver_is_cut_off(monkeypatch, answer):
    monkeypatch.setattr(outbox, "TIMEOUT_SECONDS", 0.2)
    with Receiver(answer) as receiver:
        assert attempt(receiver.url, receiver.host)[0] == "It did not answer in time."


def test_retry_after_is_read():
    with Receiver((429, {"Retry-After": "40"})) as receiver:
        assert attempt(receiver.url, receiver.host) == ("It answered 429.", 40)


def test_a_certificate_must_be_trusted_and_name_the_urls_host(tmp_path, monkeypatch):
    key, now = ec.generate_private_key(ec.SECP256R1()), timezone.now()
    name = x509.Name.from_rfc4514_string("CN=test")
    names = x509.SubjectAlternativeName([x509.DNSName("localhost"), x509.IPAddress(ipaddress.ip_address("127.0.0.9"))])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
    certificate = builder.add_extension(names, False).sign(key, hashes.SHA256())
    pem, path = serialization.Encoding.PEM, tmp_path / "receiver.pem"
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    path.write_bytes(certificate.public_bytes(pem) + private)
    tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    tls.load_cert_chain(path)
    with Receiver(tls=tls) as receiver:
        url = f"https://localhost:{receiver.server_port}/"
        assert "CERTIFICATE_VERIFY_FAILED" in attempt(url, "127.0.0.1")[0]
        monkeypatch.setattr(sender, "_tls", lambda: ssl.create_default_context(cafile=path))
        assert attempt(url, "127.0.0.1") == ("", 0)
        assert "mismatch" in attempt(f"https://{receiver.host}/", "127.0.0.1")[0]


def test_a_title_cannot_mention_people_or_overflow_a_chat_message():
    text = chat_text("'<!channel> @all [docs](x)\nA & B'").removeprefix("Dispatcher needs you: ")
    assert text == "'&lt;!channel&gt; @\u200ball [docs]\u200b(x) A &amp; B'"
    assert len(chat_text("&" * 5000)) <= 2000


@pytest.fixture
def receiver():
    with Receiver() as receiver:
        yield receiver


@pytest.fixture
def current(db):
    with change(User.objects.create(username="olga").pk, "user:olga") as current:
        yield current


@pytest.fixture
def agent(current, receiver):
    hosts.allow(current, receiver.host)
    return agents.create_agent(current, "ada", webhook_url=receiver.url)[0]


def offer(current, agent, count=1):
    board, _ = Board.objects.get_or_create(owner_id=current.owner_id, slug="web")
    made = [cards.create_card(current, board, title="A card", labels=["claimable"]) for _ in range(count)]
    return runs.offer(current, [runs.Offer(card.id, "web", agent.id, agent.name) for card in made], 300)


def due(current, seconds=0):
    now = timezone.now() + timedelta(seconds=seconds)
    owners, taken = outbox.owners_due(now), outbox.take(current.owner_id, now)
    assert (current.owner_id in owners) == bool(taken)
    return taken


def test_saving_a_private_url_says_how_to_allow_it(current, receiver):
    agent, _ = agents.create_agent(current, "ada")
    for save in (
        lambda: agents.create_agent(current, "bob", webhook_url=receiver.url),
        lambda: agents.edit_agent(current, agent, webhook_url=receiver.url),
        lambda: configuring.configure(current, notify_url=receiver.url),
    ):
        with pytest.raises(Invalid, match=f"allow_webhook_host {receiver.host}"):
            save()
    assert list(Agent.objects.filter(owner_id=current.owner_id).values_list("webhook_url", flat=True)) == [""]


def test_disallowing_a_host_does_not_block_other_edits(current, agent, receiver):
    hosts.disallow(current, receiver.host)
    agents.edit_agent(current, agent, model="m2")
    assert Agent.objects.get(id=agent.id).model == "m2"


def test_a_delivered_wake_is_not_sent_again(current, agent):
    offer(current, agent)
    [message] = due(current)
    assert due(current) == []
    outbox.note_delivered(message)
    assert due(current, 9999) == []


def test_a_wake_whose_sender_died_is_sent_again_unchanged(current, agent):
    offer(current, agent)
    [first], [second] = due(current), due(current, 2 * outbox.TIMEOUT_SECONDS + 1)
    assert second == replace(first, attempts=2)


def test_retries_back_off_and_then_stop(current, agent):
    offer(current, agent)
    [message] = due(current)
    for pause in outbox.WAKE_RETRIES:
        before = timezone.now()
        outbox.note_failed(message, "It answered 500.")
        assert outbox.take(current.owner_id, before + timedelta(seconds=pause - 0.1)) == []
        [message] = due(current, pause * (1 + outbox.JITTER))
    outbox.note_failed(message, "It answered 500.")
    assert due(current, 9999) == []


def test_calls_that_failed_together_are_not_retried_together(current, agent):
    offer(current, agent, 16)
    for message in due(current):
        Delivery.objects.filter(message=message.id).update(attempts=7)
        outbox.note_failed(replace(message, attempts=7), "It answered 500.")
    times = Delivery.objects.values_list("due_at", flat=True)
    assert max(times) - min(times) > timedelta(seconds=3)


def test_a_receiver_that_is_gone_is_called_no_more_until_its_secret_changes(current, agent):
    with Receiver(410) as gone:
        error, _ = attempt(gone.url, gone.host)
    offer(current, agent)
    outbox.note_failed(due(current)[0], error)
    offer(current, agent)
    assert due(current, 9999) == []
    assert "410" in next(outbox.failing(current.owner_id)).detail
    Agent.objects.update(webhook_secret=agents.new_webhook_secret())
    assert len(due(current)) == 2


def test_a_deactivated_owners_receivers_are_told_nothing(current, agent, receiver):
    configuring.configure(current, notify_url=receiver.url)
    Notice.objects.create(owner_id=current.owner_id, key="k", item={"detail": "Help."})
    offer(current, agent)
    User.objects.update(is_active=False)
    assert due(current) == outbox.owners_due(timezone.now()) == []


@pytest.mark.parametrize(
    ("given", "called"),
    [
        ("discord.com/api/webhooks/12/a-b_C", "discord.com/api/webhooks/12/a-b_C/slack"),
        (
            "ptb.discord.com/api/v10/webhooks/12/a/?thread_id=3",
            "ptb.discord.com/api/v10/webhooks/12/a/slack?thread_id=3",
        ),
        ("discord.com/api/webhooks/12/a/slack", "discord.com/api/webhooks/12/a/slack"),
        ("example.com/api/webhooks/12/a", "example.com/api/webhooks/12/a"),
    ],
)
def test_discords_url_is_turned_into_its_slack_form(given, called):
    assert sender.slack_style(httpx2.URL(f"https://{given}")) == f"https://{called}"


def test_a_retry_waits_as_long_as_the_receiver_asked(current, agent):
    offer(current, agent)
    outbox.note_failed(due(current)[0], "It answered 429.", 600)
    assert (len(due(current, 500)), len(due(current, 600))) == (0, 1)


def test_retries_end_with_the_offer(current, agent):
    run_ids = offer(current, agent)
    outbox.note_failed(due(current)[0], "It answered 500.")
    runs.end(current, run_ids, "Withdrawn.")
    assert due(current, 9999) == []


def test_a_corrected_url_is_tried_at_once(current, agent, receiver):
    offer(current, agent)
    outbox.note_failed(due(current)[0], "It answered 404.", 600)
    agents.edit_agent(current, agent, webhook_url=f"{receiver.url}/new")
    assert [(message.url, message.attempts) for message in due(current)] == [(f"{receiver.url}/new", 1)]


def test_one_receiver_has_only_so_many_calls_open(current, agent):
    offer(current, agent, outbox.MOST_IN_FLIGHT + 5)
    first = due(current)
    assert (len(first), due(current)) == (outbox.MOST_IN_FLIGHT, [])
    outbox.note_delivered(first[0])
    assert len(due(current)) == 1


def test_a_failing_webhook_needs_a_person_until_it_works(current, agent):
    def troubles():
        items = attention.needs_a_person(Config.of(current.owner_id))
        return [item["detail"] for item in items if item["kind"] == "webhook_failing"]

    offer(current, agent)
    for _ in range(3):
        assert troubles() == []
        outbox.note_failed(due(current, 60)[0], "It answered 500.")
    assert troubles() == ["The webhook of ada fails. It answered 500."]
    outbox.note_delivered(due(current, 60)[0])
    assert troubles() == []


def test_a_notice_counts_as_sent_only_once_it_is_accepted(current, agent, receiver):
    configuring.configure(current, notify_url=receiver.url)
    Notice.objects.create(owner_id=current.owner_id, key="k", item={"detail": "Help."})
    unsent = Notice.objects.filter(owner_id=current.owner_id, sent_at=None)
    outbox.note_failed(due(current)[0], "It answered 500.")
    assert unsent.exists()
    outbox.note_delivered(due(current, 60)[0])
    assert not unsent.exists()
    agents.edit_agent(current, agent, webhook_url="")
    configuring.configure(current, notify_url=f"{receiver.url}/new")
    assert due(current, 9999) == []
