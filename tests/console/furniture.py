"""Some of everything that an owner can have, and the address of every page that could show it."""

import re

from django.contrib import admin
from django.contrib.auth.models import User
from django.urls import get_resolver

from agents import scores
from agents.members import lifecycle as members
from agents.tokens import Caller
from boards import run_logs
from boards.access import visible
from boards.lifecycle import agents, boards, cards, claims, completions, operator_actions, questions, retries, subtasks
from boards.lifecycle.reports import Report
from boards.models import Card, Run
from bus import lifecycle as bus
from bus.models import Repo
from core.change import change
from dispatch_queue import configuring
from dispatch_queue.models import Config
from dispatch_queue.schedules import lifecycle as schedules
from dispatch_queue.webhooks import hosts

STATES = ("review", "running", "held", "waiting", "free", "done", "asking", "failed", "split")


def furnish(owner, name, text, count=1):
    """`name` goes into every slug and name, and `text` into all free text. More calls add more."""
    with change(owner.id, f"user:{owner.name}") as now:
        configuring.configure(now, enabled=False)
        main = boards.ensure_board(now, name)
        boards.edit_board(now, main, name=text, context=text, review=True, order="waves")
        start = main.cards.count()
        for n in range(start, start + count):
            other = boards.create_board(now, f"{name}-{n}", name=text)
            agent, _ = agents.create_agent(now, f"{name}-{n}", model=text)
            boards.grant(now, agent, main)
            boards.edit_board(now, main, routing=[*main.routing, {"title": f"{text}!", "agents": [agent.name]}])
            scores.set_scores(now, [(f"{text}{n}", text, 1)])
            _work(now, main, agent, text, n)
            agents.edit_agent(now, agent, title=text, reports_to=main.grants.earliest("id").agent if n else None)
            cards.create_card(now, other, title=text, labels=["claimable", f"blocked-on:{name}#free{n}{text}"[:200]])
            agents.pause(now, agent, reason=text)
            members.add_member(now, User.objects.create(username=f"{name}-{n}-member").username, "viewer")
            bus.link(now, main, other)
            bus.answer(now, bus.ask(now, main, other.slug, text).id, text)
            bus.ask(now, other, main.slug, text)
            schedules.create_schedule(now, main, title=text, body=text, cron="0 3 1 1 *")
            if owner.user.is_superuser:
                hosts.allow(now, f"127.0.0.1:{n + 1}")
            Repo.objects.create(board=main, path=f"/nowhere/{owner.name}/{n}/{text}")


def _work(now, board, agent, text, n):
    labels = ["claimable", text, f"role:{text}"]
    made = {
        state: cards.create_card(now, board, key=f"{state}{n}{text}", title=text, body=text, labels=labels, wave=1)
        for state in STATES
    }
    first = board.cards.earliest("created_at")
    cards.edit_card(now, made["waiting"], labels=[*labels, f"blocked-on:{first.id}", f"blocked-on:{text}"], wave=2)
    operator_actions.hold(now, [made["held"]], text)
    caller = Caller(now.owner_id, agent.name, agent.pk)
    diff = f"--- a/{text}.py\n+++ b/{text}.py\n@@ -1 +1 @@ {text}\n-{text}\n+{text}\n{text}\n"
    check = {"command": text, "passed": False, "output": text}
    evidence = {"branch": text, "commit": text, "saved": text, "diff": diff, "check": check}

    def ending(state):
        run = claims.claim(now, caller, made[state].id, 60)
        run_logs.store([run_logs.Output(caller, made[state].id, run, [text])])
        return caller, made[state].id, run, text, 1, 1, evidence

    for state in ("review", "done"):
        assert completions.complete(now, [completions.Completion(*ending(state), review=text)]) == [None]
    operator_actions.approve(now, Card.objects.get(id=made["done"].id))
    questions.ask(now, Report(*ending("asking")))
    retries.fail(now, Config.of(now.owner_id), Report(*ending("failed")))
    subtasks.split(now, Report(*ending("split")), [subtasks.Subtask(text, key=f"part{n}")])
    claims.claim(now, caller, made["running"].id, 60)
    cards.comment(now, first, text)


def every_address(owner, name):
    """From the URL table, so that a new page is covered or fails here. Gives (path, whether it names a row)."""
    known = {
        "slug": [name],
        "name": [f"{name}-0"],
        "card_id": [Card.objects.filter(owner=owner.user, key__startswith=f"{state}0").get().id for state in STATES],
        "question_id": list(owner.user.questions.order_by("id").values_list("id", flat=True)[:2]),
        "extension": ["csv"],
    }
    verbs = {
        "card_act": ["hold", "resume", "rerun", "claimable", "reassign", "approve", "reject", "answer", "comment"],
        "agent_act": ["pause", "resume", "cancel-tasks", "token", "webhook-secret"],
        "question_act": ["answer", "close"],
        "board_move_rule": ["up", "remove"],
    }
    screens = {f"{model._meta.app_label}/{model._meta.model_name}/": one for model, one in _screens().items()}
    for entry in admin.site.get_urls():
        route = str(entry.pattern)
        if screen := screens.get(route):
            rows = screen.model.objects.all() if screen.for_admins else visible(Caller(owner.id, ""), screen.model)
            row = owner.id if route == "auth/user/" else rows.order_by("pk").values_list("pk", flat=True).first()
            yield from ((route + page, False) for page in ("", "add/"))
            yield from ((f"{route}{row}/{page}/", True) for page in ("change", "delete", "history"))
        elif "<run_id>" in route:
            run = Run.objects.filter(card=known["card_id"][0]).get()
            yield route.replace("<card_id>", run.card_id).replace("<run_id>", run.id), True
        elif entry.name not in ("login", "logout", "autocomplete", "view_on_site", "app_list", "jsi18n", None):
            paths = [route]
            for part in re.findall(r"<(\w+)>", route):
                values = verbs[entry.name] if part == "verb" else known[part]
                paths = [path.replace(f"<{part}>", value) for path in paths for value in values]
            yield from ((path, "<" in route) for path in paths)


def _screens():
    assert get_resolver().url_patterns, "Loading the URLs registers the screens."
    return admin.site._registry
