import json
import stat
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from bus import identity, installing, lifecycle
from bus.models import Link, Project, Repo
from bus.repos import hooks
from bus.repos.entries import address_of
from bus.repos.git_status import GitStatus, git_status
from harness.config_files import edit_json, table_at
from tests.bus.projects import by
from tests.commands.calling import attempt, text

pytestmark = pytest.mark.usefixtures("web", "in_process")

OTHER = {"mcpServers": {"files": {"command": "serve", "args": ["é"]}}, "note": 1}


def git(folder, *arguments):
    command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", "-c", "commit.gpgsign=false", *arguments]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


def commit(folder):
    git(folder, "add", "-A")
    git(folder, "commit", "--allow-empty", "-m", "Change")


@pytest.fixture
def repo(tmp_path):
    git(tmp_path, "init", "-b", "main", "a repo")
    return tmp_path / "a repo"


@pytest.fixture
def file(repo):
    return repo / ".mcp.json"


def command(*arguments):
    """What it printed, and whether it failed."""
    done = attempt(*arguments, "--json")
    return json.loads(done.out or "{}") | ({"error": done.err} if done.status else {})


def link(folder, *options, board="web"):
    return command("link", folder, "--board", board, *options)


def state(folder):
    return link(folder, "--check")["state"]


def url_in(folder):
    return json.loads((folder / ".mcp.json").read_bytes())["mcpServers"]["dispatch"]["url"]


def test_a_folder_that_later_becomes_a_repository_does_not_commit_its_token(tmp_path):
    (tmp_path / ".gitignore").write_text("build")
    link(tmp_path)
    link(tmp_path, "--rotate")
    git(tmp_path, "init")
    commit(tmp_path)
    assert git(tmp_path, "ls-files") == ".gitignore\n"
    assert [line for line in (tmp_path / ".gitignore").read_text().split("\n") if line[:1] != "#"] == [
        "build",
        "/.mcp.json",
        "",
    ]


def test_absent_then_installed_then_absent(repo, file, web):
    assert (state(repo), file.exists()) == ("absent", False)
    assert link(repo)["state"] == state(repo) == "installed"
    entry = {"type": "http", "url": f"http://127.0.0.1:8000/bus/{web.token}"}
    assert json.loads(file.read_text()) == {"mcpServers": {"dispatch": entry}}
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    assert git(repo, "status", "--porcelain") == ""
    assert command("unlink", repo)["state"] == state(repo) == "absent"
    assert not Repo.objects.exists()


@pytest.mark.parametrize("wrong", [(":8000", ":8001"), ("dsb_", "dsb_0")])
def test_a_wrong_port_or_token_is_stale_until_linked_again(repo, file, wrong):
    link(repo)
    good = file.read_text()
    file.write_text(good.replace(*wrong))
    assert state(repo) == "stale"
    assert link(repo)["state"] == "installed"
    assert file.read_text() == good


@pytest.mark.parametrize(
    "content",
    [
        '{"mcpServers": {"dispatch": {"command": "theirs"}}}',
        '{"mcpServers": {"dispatch": {"type": "http", "url": "https://example.com/mcp"}}}',
        '{"mcpServers": {"dispatch": {"type": "http", "url": "http://127.0.0.1:1/bus/x", "headers": {"a": "b"}}}}',
        '{"mcpServers": {"dispatch": null}}',
        '{"mcpServers": []}',
        '{"mcpServers": {},}',
        "[]",
    ],
)
def test_a_conflict_is_never_overwritten_or_removed(repo, file, web, content):
    file.write_text(content)
    assert state(repo) == "conflict"
    for outcome in (link(repo, "--rotate"), command("unlink", repo)):
        assert outcome["state"] == "conflict"
        assert ".mcp.json" in outcome["error"]
    assert file.read_text() == content
    assert not Repo.objects.exists()
    assert web.speaker.slug == "web"


def test_a_file_with_a_bom_is_accepted(repo, file):
    file.write_text(json.dumps(OTHER), encoding="utf-8-sig")
    assert link(repo)["state"] == state(repo) == "installed"
    command("unlink", repo)
    assert json.loads(file.read_bytes()) == OTHER


VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=6,
)
TABLES = st.dictionaries(st.text().filter(lambda key: key not in ("dispatch", "mcpServers")), VALUES, max_size=3)


@settings(max_examples=60, derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck))
@given(TABLES, TABLES, st.sampled_from([None, 4, "\t"]), st.sampled_from(["utf-8", "utf-8-sig"]))
def test_foreign_content_survives(web, top, servers, indent, encoding):
    document = {**top, "mcpServers": servers}
    with TemporaryDirectory() as name:
        file = Path(name, ".mcp.json")
        file.write_text(json.dumps(document, indent=indent, ensure_ascii=False), encoding=encoding)
        installing.write(file.parent, "web", lambda: address_of(web.board))
        linked = json.loads(file.read_bytes())
        assert linked["mcpServers"].pop("dispatch")["url"].endswith(web.token)
        assert json.dumps(linked) == json.dumps(document)
        installing.remove(file.parent)
        assert json.dumps(json.loads(file.read_bytes())) == json.dumps(document)


def test_edits_by_others_at_the_same_time_are_kept(repo, file):
    def add(name):
        edit_json(file, lambda document: table_at(document, "mcpServers").update({name: {}}))

    names = [f"server-{n}" for n in range(30)]
    with ThreadPoolExecutor(2) as pool:
        adding = pool.map(add, names)
        link(repo)
        list(adding)
    assert set(json.loads(file.read_text())["mcpServers"]) == {*names, "dispatch"}


def test_a_tracked_file_gets_a_variable_in_place_of_the_token(repo, file, web):
    file.write_text(json.dumps(OTHER))
    commit(repo)
    assert link(repo)["export"] == {"DISPATCHER_BUS_TOKEN_WEB": web.token}
    assert url_in(repo) == "http://127.0.0.1:8000/bus/${DISPATCHER_BUS_TOKEN_WEB}"
    assert state(repo) == "installed"
    assert f"export DISPATCHER_BUS_TOKEN_WEB={web.token}" in text("link", repo, "--board", "web")


def test_no_token_is_written_where_git_cannot_be_kept_from_it(repo, file):
    (repo / ".gitignore").write_text("!.mcp.json\n")
    assert "committed" in link(repo)["error"]
    assert not file.exists()
    assert not Repo.objects.exists()


def test_rotation_rewrites_only_the_repos_that_still_have_our_entry(
    tmp_path, web, person, django_capture_on_commit_callbacks
):
    broken, gone, emptied, first, second = folders = [tmp_path / name for name in "abcde"]
    for folder in folders:
        folder.mkdir()
        link(folder)
    assert url_in(first) == url_in(second) == identity.url_of(web.token)
    (broken / ".mcp.json").write_text("{")
    (emptied / ".mcp.json").write_text("{}")
    gone.rename(tmp_path / "moved")
    with django_capture_on_commit_callbacks(execute=True), by(person) as current:
        token = lifecycle.mint_token(current, web.board)
    assert url_in(first) == url_in(second) == identity.url_of(token) != identity.url_of(web.token)
    assert [(folder / ".mcp.json").read_text() for folder in (broken, emptied)] == ["{", "{}"]
    assert command("unlink", gone)["state"] == "absent"
    assert not gone.exists()
    assert Repo.objects.count() == 4


def test_the_token_is_not_stored_and_a_new_secret_key_leaves_it_working(repo, web, settings):
    assert web.token[4:] not in str(list(Project.objects.values()))
    link(repo)
    settings.SECRET_KEY = "another"
    assert (web.speaker.slug, state(repo)) == ("web", "installed")
    assert link(repo)["rotated"]
    assert identity.identify(url_in(repo).rpartition("/")[2]).slug == "web"


def test_linking_to_another_board_moves_the_repo(repo, shop):
    link(repo)
    assert link(repo, "--with", "web", "--with", "web", board="shop")["linked_with"] == ["web"]
    assert url_in(repo).endswith(shop.token)
    assert (Repo.objects.get().board, Link.objects.count()) == (shop.board, 1)


def test_bad_arguments_change_nothing(repo, file):
    assert "board 'nope'" in link(repo, board="nope")["error"]
    assert "board 'nope'" in link(repo, "--with", "nope")["error"]
    assert "another board" in link(repo, "--with", "web")["error"]
    assert "not a folder" in link(repo / "missing")["error"]
    assert [path.name for path in repo.iterdir()] == [".git"]


def test_hooks_are_opt_in_added_once_and_leave_the_users_own(repo, web):
    file = repo / hooks.FILE
    link(repo)
    assert not file.parent.exists()
    own = {"model": "x", "hooks": {"Stop": [{"hooks": [{"type": "command", "command": "say done"}]}]}}
    file.parent.mkdir()
    file.write_text(json.dumps(own))
    link(repo, "--hooks")
    link(repo, "--hooks")
    groups = {event: len(found) for event, found in json.loads(file.read_text())["hooks"].items()}
    assert groups == {"SessionStart": 1, "UserPromptSubmit": 1, "PostToolUse": 1, "Stop": 2}
    assert web.token not in file.read_text()
    assert git(repo, "status", "--porcelain") == ""
    command("unlink", repo)
    assert json.loads(file.read_text()) == own


def test_git_status_gives_the_branch_and_counts(repo, tmp_path):
    assert git_status(Repo(path=str(repo))) == GitStatus("main", 0, None, None)
    commit(repo)
    git(tmp_path, "clone", str(repo), "clone")
    clone = tmp_path / "clone"
    (clone / "kept").write_text("1")
    for folder in (repo, repo, clone):
        commit(folder)
    git(clone, "fetch")
    (clone / "kept").write_text("22")
    (clone / "# new\nfile").write_text("")
    assert git_status(Repo(path=str(clone))) == GitStatus("main", 2, 1, 2)
    assert git_status(Repo(path=str(tmp_path))) is git_status(Repo(path=str(tmp_path / "gone"))) is None


def test_git_status_writes_nothing_and_runs_no_configured_command(repo, tmp_path):
    (repo / ".gitattributes").write_text("* filter=mark\n")
    (repo / "file").write_text("one")
    commit(repo)
    for key in ("filter.mark.clean", "core.fsmonitor"):
        git(repo, "config", key, f"touch '{tmp_path}/ran'; cat")
    git(repo, "config", "filter.mark.required", "true")
    (repo / "file").write_text("two")
    index = (repo / ".git/index").read_bytes()
    assert git_status(Repo(path=str(repo))).dirty == 1
    assert not (tmp_path / "ran").exists()
    assert (repo / ".git/index").read_bytes() == index
