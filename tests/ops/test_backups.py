import json
import os
import shutil
from pathlib import Path
from types import SimpleNamespace
from zipfile import ZipFile

import pytest
from django.db import connection

from dispatcher_project.data import archive, schema
from dispatcher_project.errors import OperatorError
from tests.ops.helpers import add_card, ask, finish_next, new_agent, refusal, stopped_on
from tests.support.instance import Instance

AWKWARD = 'Tab\there, a \\N, a "quote" and 日本語'
KEPT = ["boards_card", "boards_run", "boards_board", "agents_token", "audit_entry", "auth_user"]


def contents(url):
    return {
        table: [row for (row,) in ask(url, f"SELECT to_jsonb(t) FROM {table} t ORDER BY t::text")] for table in KEPT
    }


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    """A backup that was taken while the instance ran, with one card done and one claimed."""
    with Instance(tmp_path_factory.mktemp("source")) as source:
        admin, file = source.admin, source.folder / "backup.zip"
        agent = new_agent(admin)
        first = add_card(admin, agent.board)
        admin.api.patch(f"/api/cards/{first['id']}", json={"body": f"{AWKWARD}\n\\.\n"}).raise_for_status()
        finish_next(agent)
        add_card(admin, agent.board)
        claim = agent.post("/api/me/next", json={"wait": 50}).json()
        source.run("backup", file)
        assert "already running" in refusal(source, "restore", file, "--overwrite")
        token = agent.headers["Authorization"].split()[1]
        return SimpleNamespace(source=source, file=file, claim=claim, token=token, rows=contents(source.database_url))


def altered(file, target, change):
    """A copy in which `change` has edited the manifest and the tables."""
    with ZipFile(file) as original, ZipFile(target, "w") as copy:
        members = {name: original.read(name) for name in original.namelist()}
        manifest = json.loads(members.pop(archive.MANIFEST))
        change(manifest, members)
        for name, content in {**members, archive.MANIFEST: json.dumps(manifest)}.items():
            copy.writestr(name, content)
    return target


def test_a_backup_is_private_and_replaces_no_file_unasked(saved, tmp_path):
    assert saved.file.stat().st_mode & 0o777 == 0o600
    (notes := tmp_path / "notes").write_text("Mine.")
    assert "exists" in refusal(saved.source, "backup", notes)
    assert notes.read_text() == "Mine."
    assert saved.source.json("backup", notes, "--overwrite")["rows"] > 0  # Of an instance that is stopped.


def test_work_goes_on_in_a_restored_data_folder(saved, tmp_path):
    restored = Instance(tmp_path)
    restored.run("restore", saved.file)
    assert (restored.home / "secret_key").read_text() == (saved.source.home / "secret_key").read_text()
    with restored:
        rows = contents(restored.database_url)
        for run, before in zip(rows["boards_run"], saved.rows["boards_run"], strict=True):
            if not run["ended_at"]:  # Its lease gets back the time for which no instance ran.
                assert run["expires_at"] >= before["expires_at"]
                run["expires_at"] = before["expires_at"]
        assert rows == saved.rows
        path = f"/api/cards/{saved.claim['card']['id']}/complete"
        assert restored.client(saved.token).post(path, json={"run": saved.claim["run"]}).status_code == 200
    assert "Made the first admin" not in restored.output


def test_an_external_database_takes_a_backup_and_keeps_its_data_unless_asked(saved, tmp_path, new_database):
    target = stopped_on(tmp_path, url := new_database())
    ask(url, "CREATE TABLE somebody_elses AS SELECT 7")
    assert "SECRET_KEY" in target.json("restore", saved.file)["warnings"][0]
    assert contents(url) == saved.rows

    ask(url, "UPDATE auth_user SET first_name = 'Later'")
    later = contents(url)
    assert "already holds data" in refusal(target, "restore", saved.file)
    orphans = altered(saved.file, tmp_path / "bad.zip", lambda _, tables: tables.update({"auth_user.tsv": b""}))
    assert "nothing was changed" in refusal(target, "restore", orphans, "--overwrite")

    def lose_rows(_, tables):
        tables["audit_entry.tsv"] = b"".join(tables["audit_entry.tsv"].splitlines(keepends=True)[::2])

    halved = altered(saved.file, tmp_path / "halved.zip", lose_rows)
    assert "nothing was changed: audit_entry has" in refusal(target, "restore", halved, "--overwrite")
    assert contents(url) == later

    shutil.rmtree(target.home / "backups")
    target.run("restore", saved.file, "--overwrite")
    assert contents(url) == saved.rows
    assert ask(url, "SELECT * FROM somebody_elses") == [(7,)]
    [before] = (target.home / "backups").iterdir()
    assert b"Later" in ZipFile(before).read("auth_user.tsv")


def test_a_job_that_was_unfinished_in_a_backup_is_not_run_after_a_restore(saved, tmp_path, new_database):
    target = stopped_on(tmp_path, url := new_database())
    target.run("restore", saved.file)
    ask(
        url,
        """INSERT INTO jobs_job (owner_id, actor, kind, arguments, created_at, starts)
           SELECT min(id), 'user:admin', 'delete_board', '{}', now(), 1 FROM auth_user;
           INSERT INTO jobs_filepart (job_id, data) SELECT id, '' FROM jobs_job""",
    )
    target.run("backup", file := tmp_path / "during.zip")
    target.run("restore", file, "--overwrite")
    assert ask(url, "SELECT kind FROM jobs_job") == []


def test_the_first_release_s_data_is_migrated_and_backed_up_before_an_upgrade(tmp_path, new_database):
    target = stopped_on(tmp_path, url := new_database())
    target.run("restore", Path(__file__).with_name("backups") / "0.1.0.zip")
    assert ask(url, "SELECT status, count(*) FROM boards_card GROUP BY 1") == [("done", 10)]

    ask(url, "DROP TABLE django_session; DELETE FROM django_migrations WHERE app = 'sessions'")
    target.run("serve", "migrate")
    assert ask(url, "SELECT count(*) FROM django_session") == [(0,)]
    [before] = (target.home / "backups").iterdir()
    assert "django_session.tsv" not in ZipFile(before).namelist()

    rows = contents(url)
    ask(url, "UPDATE auth_user SET first_name = 'Later'")
    target.run("restore", before, "--overwrite")
    assert contents(url) == rows
    assert ask(url, "SELECT count(*) FROM django_session") == [(0,)]

    ask(url, "INSERT INTO django_migrations (app, name, applied) VALUES ('boards', '9999_future', now())")
    assert "newer Dispatcher" in refusal(target, "serve", "migrate")


def test_a_damaged_or_foreign_file_is_named_as_such(saved, tmp_path):
    whole = saved.file.read_bytes()
    card_data = ZipFile(saved.file).getinfo("boards_card.tsv").header_offset + 100
    flipped = whole[:card_data] + bytes([whole[card_data] ^ 0xFF]) + whole[card_data + 1 :]
    lacking = altered(saved.file, tmp_path / "lacking", lambda _, tables: tables.pop("audit_entry.tsv")).read_bytes()
    for content in (b"", b"-- PostgreSQL database dump", whole[:-200], flipped, lacking):
        (tmp_path / "file").write_bytes(content)
        with pytest.raises(OperatorError, match="not a Dispatcher backup"), archive.reading(tmp_path / "file"):
            pass


def test_a_backup_with_no_instance_writes_nothing(tmp_path):
    assert "Nothing is running" in refusal(Instance(tmp_path), "backup", "backup.zip")
    assert os.listdir(tmp_path) == []


def test_every_table_is_in_a_backup(db):
    assert {*schema.tables(schema.applied()), "django_migrations"} == set(connection.introspection.table_names())
