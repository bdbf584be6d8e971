"""One owner with one of everything, made over REST on a real instance."""

from urllib.parse import urlsplit

import psycopg

from tests.trust.tools import call_tool, outcome

_FINISHED_JOB = """
INSERT INTO jobs_job (owner_id, actor, kind, arguments, created_at, starts, finished_at)
SELECT id, 'user:' || username, 'import', '{}', now(), 0, now() FROM auth_user WHERE username = %s RETURNING id
"""


class Scene:
    """Every name holds `mark`, so that a test can tell whose data an answer has."""

    def __init__(self, instance, mark="ours", owner=None):
        self.instance, self.owner = instance, owner or instance.new_owner()
        self.board, self.far_board, self.agent = f"{mark}-near", f"{mark}-far", f"{mark}-agent"
        self.bus, self.far_bus = self.add_project(self.board), self.add_project(self.far_board)
        self.token = self.post("agents", name=self.agent)["token"]
        self.as_agent = instance.client(self.token)
        self.grant = self.post("grants", agent=self.agent, board=self.board, scope="project_tasks_manage")["id"]
        self.card = self.post("cards", board=self.board, title=f"{mark}-card", key=f"{mark}-key")["id"]
        self.run = self.as_agent.post(f"/api/cards/{self.card}/claim").json()["run"]
        self.score = self.post("scores", model=f"{mark}-model", role="review", score=1)["id"]
        self.schedule = self.post("schedules", board=self.board, cron="@yearly", title=f"{mark}-chore")["id"]
        self.link = self.post("links", boards=[self.board, self.far_board])["id"]
        with psycopg.connect(instance.database_url) as database:
            [self.job] = database.execute(_FINISHED_JOB, [self.owner.username]).fetchone()
        self.member, host = instance.new_owner().username, instance.new_owner()
        self.post("members", username=self.member)
        host.api.post("/api/members", json={"username": self.owner.username}).raise_for_status()
        # The owner is a member of this one's workspace, and this one is not yet in the owner's.
        self.guest = host.username
        asking = {"project": self.board, "question": f"{mark}-question"}
        self.question = outcome(call_tool(instance.client(), self.far_bus, "ask_agent", asking))[1]["question_id"]

    def post(self, path, /, **body):
        response = self.owner.api.post(f"/api/{path}", json=body)
        assert response.is_success, response.text
        return response.json()

    def add_project(self, slug):
        """Returns the path of its bus address."""
        self.post("boards", slug=slug)
        return urlsplit(self.post(f"boards/{slug}/bus-token")["url"]).path

    @property
    def names(self):
        """By the part of a path that comes before each."""
        return {
            "agents": self.agent,
            "boards": self.board,
            "cards": self.card,
            "config": self.owner.username,
            "grants": self.grant,
            "jobs": self.job,
            "links": self.link,
            "members": self.member,
            "workspaces": self.guest,
            "questions": self.question,
            "schedules": self.schedule,
            "scores": self.score,
        }
