import secrets

import psycopg

from tests.support.instance import Instance


def ask(url, statement):
    with psycopg.connect(url) as database:
        cursor = database.execute(statement)
        return cursor.fetchall() if cursor.description else None


def stopped_on(folder, database_url):
    """For commands on an external database, with nothing else running."""
    env = {"DATABASE_URL": database_url, "REDIS_URL": f"unix://{folder}/none", "SECRET_KEY": secrets.token_hex(32)}
    return Instance(folder, env=env)


def refusal(instance, *arguments, **options):
    """The one line with which the command fails."""
    done = instance.run(*arguments, check=False, **options)
    assert (done.returncode, done.stdout, done.stderr.count("\n")) == (1, "", 1), done.stderr
    return done.stderr


def new_agent(owner):
    """A client for an agent on a board of its own, with dispatch on. `.board` is the board's slug."""
    name = f"n{secrets.token_hex(4)}"
    owner.api.post("/api/boards", json={"slug": name}).raise_for_status()
    agent = owner.instance.client(owner.api.post("/api/agents", json={"name": name}).json()["token"])
    owner.api.post("/api/grants", json={"agent": name, "board": name}).raise_for_status()
    owner.api.patch("/api/dispatcher/config", json={"enabled": True}).raise_for_status()
    agent.board = name
    return agent


def add_card(owner, board, title="One"):
    card = {"board": board, "title": title, "labels": ["claimable"]}
    return owner.api.post("/api/cards", json=card).raise_for_status().json()


def finish_next(agent):
    claim = agent.post("/api/me/next", json={"wait": 50}).raise_for_status().json()
    done = agent.post(f"/api/cards/{claim['card']['id']}/complete", json={"run": claim["run"], "result": "Done."})
    return done.raise_for_status().json()["card"]
