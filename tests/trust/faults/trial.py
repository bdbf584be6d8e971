"""One run: set up an owner, start the clients, strike, let the work finish, and gather the evidence."""

import random
import threading
import time
import traceback
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

import psycopg

from tests.support.waiting import wait_until
from tests.trust.faults import actors, plan, team
from tests.trust.faults.line import Line, Over, Shared
from tests.trust.faults.strikes import STRIKES

#: A run in which nothing is finished for this long has stalled.
_STALL_SECONDS = 60


class Trial:
    def __init__(self, owner, cards, seed, longest_fault=4.0, say=print):
        self.shared, self.dice = Shared(owner.instance, bulk=25 * cards), random.Random(seed)
        self.longest_fault, self.say = longest_fault, say
        self.line = self._line(owner.token)
        self.owner = actors.Owner(self._line(owner.token), list(plan.cards(cards, self.dice)))
        self.hands, self.projects = [], []
        self._set_up()
        self.team = team.Team(self._line, owner.instance.new_owner().token, lambda: self.owner.posted // 10)

    def run(self, faults, to_the_end=True):
        """Returns the evidence, as plain JSON values."""
        clients = [self.owner, *self.hands, *self.projects, self.team, *self.team.members]
        threads = [threading.Thread(target=self._act, args=[client], daemon=True) for client in clients]
        # A backlog first, so that the dispatcher has cards to choose between.
        self.owner.allowed = len(self.owner.cards) // 4
        threads[0].start()
        self._wait_for_cards(self.owner.allowed)
        for thread in threads[1:]:
            thread.start()
        try:
            self._strike(faults)
            self.say("The faults are over.")
            if to_the_end:
                self._finish()
        finally:
            self.shared.over.set()
            for thread in threads:
                thread.join()
        self.shared.over.clear()
        return self._gather()

    def _line(self, token=None):
        return Line(self.shared, random.Random(self.dice.random()), token)

    def _set_up(self):
        def post(path, **body):
            return self.line.rest("POST", path, body)

        self.line.rest("PATCH", "dispatcher/config", plan.CONFIG)
        for slug, order in plan.BOARDS.items():
            post("boards", slug=slug, order=order)
        for agent in plan.AGENTS:
            token = post("agents", name=agent.name, max_concurrent=agent.cap)["token"]
            for slug in agent.boards:
                post("grants", agent=agent.name, board=slug)
            self.hands += [actors.Hand(self._line(token), agent) for _ in range(agent.hands)]
        for slug, before in zip(plan.PROJECTS, plan.PROJECTS[-1:] + plan.PROJECTS, strict=False):
            post("links", boards=[slug, before], daily_limit=100_000)
            path = urlsplit(post(f"boards/{slug}/bus-token")["url"]).path
            self.projects.append(actors.Project(self._line(), slug, path, lambda: self.owner.posted // 10))

    def _act(self, client):
        try:
            with suppress(Over):
                client.run()
        except Exception:
            self.shared.note("surprise", call=type(client).__name__, status=0, body=traceback.format_exc())

    def _strike(self, faults):
        for number, fault in enumerate(faults):
            before = self.owner.allowed
            self.owner.allowed += (len(self.owner.cards) - before) // (len(faults) - number)
            self._wait_for_cards(self.dice.randint(before, self.owner.allowed))
            self.say(f"{number + 1}/{len(faults)}: {fault}, with {self.owner.posted} cards posted")
            self.shared.note("fault", fault=fault)
            STRIKES[fault](self.shared, self.dice.uniform(0.25, 1) * self.longest_fault)

    def _finish(self):
        best, since = None, time.monotonic()
        while time.monotonic() - since < _STALL_SECONDS:
            to_post = self.owner.allowed - self.owner.posted
            boards = self.line.rest("GET", "dispatcher/status")["boards"]
            unfinished = sum(sum(board["cards"].values()) - board["cards"]["done"] for board in boards)
            left = (
                to_post,
                unfinished + self.team.left,
                sum(len(one.unanswered) or not one.settled for one in self.projects),
            )
            if not any(left):
                break
            if best is None or left < best:
                best, since = left, time.monotonic()
            time.sleep(0.25)
        else:
            self.shared.note("stall", left=left)
        with suppress(AssertionError):
            self.shared.instance.wait_until_ready()

    def _gather(self):
        cards = self._all("cards")
        commented = {note["card"] for note in self.shared.journal if note["what"] == "comment"}
        return {
            "journal": self.shared.journal,
            "audit": self._all("audit"),
            "cards": {card["id"]: card for card in cards},
            "runs": {card["id"]: self._all(f"cards/{card['id']}/runs") for card in cards},
            "comments": {c["id"]: self._all(f"cards/{c['id']}/comments") for c in cards if c["id"] in commented},
            "questions": {question["id"]: question for question in self._all("questions")},
            "team": self.team.evidence(self._all),
            "ready": self.shared.instance.is_ready(),
        }

    def _all(self, path, line=None):
        rows, following = [], f"{path}?limit=500"
        while following:
            page = (line or self.line).rest("GET", following)
            rows += page["results"]
            following = page["next"] and page["next"].partition("/api/")[2]
        return rows

    def _wait_for_cards(self, count):
        wait_until(lambda: self.owner.posted >= count, 300, every=0.005, explain=lambda: self.shared.instance.log)


@contextmanager
def commits_not_durable(instance):
    """The planted fault: PostgreSQL acknowledges commits that it has not written yet, so a kill loses the last ones."""

    def alter(*statements):
        instance.wait_until_ready()
        with psycopg.connect(instance.database_url, autocommit=True) as database:
            for statement in (*statements, "SELECT pg_reload_conf()"):
                database.execute(statement)

    alter("CHECKPOINT", "ALTER SYSTEM SET synchronous_commit = off", "ALTER SYSTEM SET wal_writer_delay = '10s'")
    try:
        yield
    finally:
        alter("ALTER SYSTEM RESET synchronous_commit", "ALTER SYSTEM RESET wal_writer_delay")
