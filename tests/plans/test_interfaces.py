"""The commands and the REST routes around an import and an export."""

import json
from concurrent.futures import ThreadPoolExecutor, wait

import psycopg
import pytest

from api.imports import Import, Imported, PlannedCard
from core import limits
from dispatcher_project.commands import uploads
from tests.commands.calling import attempt, text
from tests.plans.test_importing import OTHER, PLAN

IMPORT = "boards/main/import"


def upload(content=PLAN, **options):
    return {"files": {"file": ("tasks.md", content)}, "data": options}


@pytest.fixture
def run(owner, tmp_path):
    def run(content, *arguments, status=0):
        (tmp_path / "tasks.md").write_text(content, "utf-8")
        done = attempt("import_cards", tmp_path / "tasks.md", "--board", "shop", *arguments)
        assert done.status == status, done.err
        return done.out, done.err

    return run


def test_the_command_shows_a_dry_run_in_order_and_stores_nothing(run, owner):
    out, err = run(PLAN.replace("Add the linter", "Add \x1b[2J"), "--dry-run")
    assert out.splitlines()[:5] == [
        "wave  key   action   status  priority  title",
        "1     T001  created  done    0         Lay out the project",
        "2     T003  created  todo    3         Add  [2J",
        "2     T002  created  todo    0         Add the schema",
        "3     T004  created  todo    0         Build the cart (depends on T002)  [after T002]",
    ]
    assert (err, owner.all("cards")) == ("", [])


def test_the_command_says_how_to_start_the_cards(run):
    assert "again with --claimable" in run(PLAN)[0]
    assert "add_agent NAME --board shop" in run(PLAN, "--claimable")[0]


def test_a_long_import_shows_progress_apart_from_its_json(run, monkeypatch):
    monkeypatch.setattr(uploads, "QUIET_BYTES", 10)
    out, err = run(PLAN, "--json")
    assert json.loads(out)["created"] == 4
    assert f"Sending {len(PLAN)} of {len(PLAN)}" in err


def test_the_command_refuses_in_one_line(run):
    run(PLAN)
    assert "--prefix" in run(OTHER, status=1)[1]
    missing = attempt("import_cards", "missing.md", "--board", "shop")
    assert (missing.status, missing.err) == (1, "dispatcher: missing.md: No such file or directory.\n")


def test_an_export_can_be_piped_into_an_import(remote):
    remote.load("piped", PLAN.replace("Add the linter", "Résumé"))
    exported = remote.owner.run("export_cards", "--board", "piped", "--format", "csv").stdout
    assert remote.owner.json("import_cards", "-", "--board", "piped-copy", input=exported)["created"] == 4
    assert remote.export("piped-copy") == remote.export("piped")


def test_an_export_as_one_json_value_has_the_same_cards(owner):
    owner.expect("POST", IMPORT, **upload())
    lines = text("export_cards", "--board", "main").splitlines()
    assert owner.command("export_cards", "--board", "main") == list(map(json.loads, lines))


def test_rest_takes_the_commands_options_and_answers_as_its_schema_says(owner):
    answer = owner.expect("POST", IMPORT, **upload(order="sequential", prefix="a-", claimable=True, dry_run=True))
    assert answer.keys() == Imported().fields.keys()
    assert answer["cards"][0].keys() == PlannedCard().fields.keys()
    assert [card["key"] for card in answer["cards"]] == ["a-T001", "a-T002", "a-T003", "a-T004"]
    assert "claimable" in answer["cards"][0]["labels"]
    assert owner.all("cards") == []


@pytest.mark.parametrize(
    ("request_", "expected"),
    [
        (upload(dryrun=True), (400, "invalid")),
        (upload(order="alphabetical"), (400, "invalid")),
        (upload(prefix="x" * 300), (400, "bad_plan")),
        (upload(""), (400, "invalid")),
        (upload("[{]"), (400, "bad_plan")),
        (upload(PLAN.encode("utf-16")), (400, "bad_plan")),
        ({"content": PLAN}, (400, "parse_error")),
        ({}, (400, "invalid")),
    ],
)
def test_a_bad_upload_is_refused_and_stores_nothing(owner, request_, expected):
    assert owner.refusal("POST", IMPORT, **request_) == expected
    assert owner.all("cards") == []


def test_an_upload_may_be_larger_than_other_requests_up_to_its_own_limit(owner, monkeypatch):
    # Another process would not see this test's transaction. test_uploads.py covers that way.
    monkeypatch.setattr("boards.importers.uploads.LARGE_BYTES", 2**40)
    padded = upload(PLAN + "\n# Notes\n" + ("x" * 1023 + "\n") * 3000)
    assert owner.expect("POST", IMPORT, **padded)["created"] == 4
    monkeypatch.setattr(Import, "max_bytes", limits.REQUEST_BYTES + 1)
    assert owner.refusal("POST", IMPORT, **padded) == (413, "too_large")


def test_calls_wait_for_their_owners_long_job_and_then_succeed(remote):
    with ThreadPoolExecutor() as threads, psycopg.connect(remote.instance.database_url) as job:
        job.execute("SELECT pg_advisory_xact_lock(2, id) FROM auth_user WHERE username = %s", [remote.owner.username])
        importing = threads.submit(remote.load, "waited", PLAN)
        creating = threads.submit(remote.call, "POST", "boards", json={"slug": "waited-too"})
        assert not wait([importing, creating], timeout=0.5).done
    assert (importing.result()["created"], creating.result().status_code) == (4, 201)


def test_only_its_owner_imports_to_a_board_or_exports_it(owner, outsider):
    agent = owner.agent("ada", scope="project_tasks_manage")
    assert agent.refusal("POST", IMPORT, **upload()) == (403, "forbidden")
    assert agent.refusal("GET", "boards/main/export") == (403, "forbidden")
    assert outsider.refusal("GET", "boards/main/export") == (404, "not_found")
    assert outsider.expect("POST", IMPORT, **upload())["created"] == 4
    assert owner.all("cards") == []


def test_the_schema_describes_both_routes(owner):
    paths = owner.get("schema")["paths"]
    assert list(paths["/api/boards/{slug}/import"]["post"]["requestBody"]["content"]) == ["multipart/form-data"]
    assert "text/csv" in paths["/api/boards/{slug}/export"]["get"]["responses"]["200"]["content"]
