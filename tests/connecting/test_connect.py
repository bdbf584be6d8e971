"""`dispatcher connect`, in a home folder of the test's own."""

import json
import shlex
import stat
import sys
import tomllib
from types import SimpleNamespace

import pytest

from harness.cli import main

# As each client documents them: its file, and its entry for a token from the environment.
FILES = {
    "claude-code": ".claude.json",
    "codex": ".codex/config.toml",
    "cursor": ".cursor/mcp.json",
    "gemini": ".gemini/settings.json",
}
FROM_ENV = {
    "claude-code": {"type": "http", "headers": {"Authorization": "Bearer ${DISPATCHER_TOKEN}"}},
    "codex": {"bearer_token_env_var": "DISPATCHER_TOKEN"},
    "cursor": {"headers": {"Authorization": "Bearer ${env:DISPATCHER_TOKEN}"}},
    "gemini": {"type": "http", "headers": {"Authorization": "Bearer ${DISPATCHER_TOKEN}"}},
}


@pytest.fixture
def token(project, monkeypatch):
    monkeypatch.setenv("HOME", str(project.folder))
    for name in ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "XDG_CONFIG_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("DISPATCHER_URL", project.instance.url)
    monkeypatch.setenv("DISPATCHER_TOKEN", token := project.agent().token)
    return token


def write(path, content):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content.encode())
    return path


def servers_in(path):
    text = path.read_text()
    return tomllib.loads(text)["mcp_servers"] if path.suffix == ".toml" else json.loads(text)["mcpServers"]


@pytest.mark.parametrize("client", FILES)
def test_a_client_gets_a_private_entry_that_reaches_the_server(project, token, capsys, client):
    assert main(["connect", client]) == 0
    path, printed = project.folder / FILES[client], capsys.readouterr().out
    entry = servers_in(path)["dispatcher"]
    headers = {**entry["http_headers" if client == "codex" else "headers"], "Accept": "application/json"}
    ping = {"jsonrpc": "2.0", "id": 1, "method": "ping"}
    assert "result" in project.instance.client().post(entry["url"], headers=headers, json=ping).json()
    assert stat.S_IMODE(path.stat().st_mode) == 0o600
    assert shlex.split(printed.splitlines()[-1])[:5] == ["dispatcher", "work", "--url", project.instance.url, "--"]
    assert token not in printed
    assert main(["connect", client, "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["changed"] is False


@pytest.mark.parametrize("client", FILES)
def test_no_token_goes_into_a_file_that_git_would_commit(project, token, git, client):
    assert main(["connect", client]) == 0
    git(project.folder, "init")
    assert main(["connect", client]) == 0
    assert servers_in(project.folder / FILES[client])["dispatcher"] == {
        "url": f"{project.instance.url}/mcp",
        **FROM_ENV[client],
    }


def test_a_link_into_a_dotfiles_repository_stays_a_link_and_gets_no_token(project, token, git):
    real, link = write(project.folder / "dotfiles/claude.json", "{}"), project.folder / ".claude.json"
    git(real.parent, "init")
    link.symlink_to(real)
    assert main(["connect", "claude-code"]) == 0
    assert link.is_symlink() and "dispatcher" in servers_in(real) and token not in real.read_text()


def test_the_rest_of_a_json_config_is_kept(project, token):
    kept = '\t"exact": 0.10000000000000000001,\r\n\t"name": "Zoë \\ud83d",\r\n'
    old = '{"other": {"command": "x"}, "dispatcher": {"command": "old", "timeout": 5, "headers": {"X-A": "1"}}}'
    path = write(project.folder / ".claude.json", f'\ufeff{{\r\n{kept}\t"mcpServers": {old}\r\n}}')
    assert main(["connect", "claude-code"]) == 0
    assert kept.encode() in path.read_bytes()
    headers = {"Authorization": f"Bearer {token}", "X-A": "1"}
    assert servers_in(path) == {
        "other": {"command": "x"},
        "dispatcher": {"type": "http", "url": f"{project.instance.url}/mcp", "timeout": 5, "headers": headers},
    }


@pytest.mark.parametrize(
    "before",
    [
        '# Mine.\nmodel = "m"\n\n[mcp_servers.other]\ncommand = "x" # Keep.\n\n[tui]\nmouse = true\n',
        'mcp_servers = { other = { command = "x" } }\n',
        '[mcp_servers.other]\ncommand = "x"\n[tui]\nmouse = true\n[mcp_servers.dispatcher]\ncommand = "old"\n',
    ],
)
def test_the_rest_of_a_toml_config_is_kept(project, token, before):
    path = write(project.folder / FILES["codex"], before)
    assert main(["connect", "codex"]) == 0
    expected = tomllib.loads(before)
    entry = {"url": f"{project.instance.url}/mcp", "http_headers": {"Authorization": f"Bearer {token}"}}
    expected["mcp_servers"]["dispatcher"] = entry
    assert tomllib.loads(path.read_text()) == expected
    assert path.read_text().count("#") == before.count("#")


@pytest.mark.parametrize(
    ("client", "content", "cause"),
    [
        ("gemini", '{\n  // mine\n  "a": 1}', "a comment on line 2"),
        ("gemini", '{"a": 1,}', "not valid JSON"),
        ("gemini", '{"a": 1, "a": 2}', "appears twice"),
        ("gemini", '{"mcpServers": {"dispatcher": {"headers": 5}}}', '"headers" is not an object'),
        ("codex", "model = \n", "line 1"),
        ("codex", "[a]\nb = 1\n\nb = 2\n", "line 4"),
        ("codex", 'mcp_servers.other.command = "x"\nmodel = "m"\n', "changing other settings"),
    ],
)
def test_a_config_that_cannot_be_rewritten_safely_is_left_alone(project, token, capsys, client, content, cause):
    path = write(project.folder / FILES[client], content)
    assert main(["connect", client]) == 1
    said = capsys.readouterr().err
    assert cause in said and token not in said
    assert path.read_text() == content


def test_a_wrong_token_is_not_saved(project, token, monkeypatch):
    monkeypatch.setenv("DISPATCHER_TOKEN", project.owner.token)
    assert main(["connect", "cursor"]) == 1
    assert not (project.folder / ".cursor").exists()


def test_another_agents_identity_is_replaced_only_when_the_user_agrees(project, token, monkeypatch, capsys):
    def connect(typed=None, *options):
        monkeypatch.setattr(sys, "stdin", SimpleNamespace(isatty=lambda: bool(typed), readline=lambda: typed))
        return main(["connect", "codex", *options]), (project.folder / FILES["codex"]).read_text()

    before = connect()[1]
    monkeypatch.setenv("DISPATCHER_TOKEN", bobs := project.agent("bob").token)
    assert connect() == connect("\n") == (1, before)
    assert f"set up as ada-{project.board}" in capsys.readouterr().err
    assert bobs in connect("y\n")[1]
    monkeypatch.setenv("DISPATCHER_TOKEN", token)
    assert connect(None, "--replace") == (0, before)


def test_a_token_that_no_longer_works_is_replaced_unasked(project, token):
    entry = {"url": f"{project.instance.url}/mcp", "headers": {"Authorization": "Bearer dsa_revoked"}}
    path = write(project.folder / FILES["cursor"], json.dumps({"mcpServers": {"dispatcher": entry}}))
    assert main(["connect", "cursor"]) == 0
    assert token in path.read_text()
