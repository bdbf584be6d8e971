"""What each coding client needs: where its per-user config lives, its MCP entry, and its headless command."""

from typing import NamedTuple

SERVER_NAME = "dispatcher"
# The entry that `dispatcher link` puts in a project's .mcp.json.
BUS_NAME = "dispatch"
# Tells the bus which run asks, so that its card can wait for the answer.
RUN_HEADER = "Dispatcher-Run"


class Client(NamedTuple):
    title: str
    config: str  # relative to the home folder
    # A variable that moves the config, and the file's place under the folder that it names.
    moved_by: tuple[str, str] | None
    servers_key: str
    fixed_fields: dict[str, str]
    headers_key: str
    # The fields that make the client read the token from its environment.
    token_from_env: dict[str, object]
    # The command for `dispatcher work`. The client's adapter adds the flags.
    headless: str


CLIENTS = {
    "claude-code": Client(
        title="Claude Code",
        config=".claude.json",
        moved_by=("CLAUDE_CONFIG_DIR", ".claude.json"),
        servers_key="mcpServers",
        fixed_fields={"type": "http"},
        headers_key="headers",
        token_from_env={"headers": {"Authorization": "Bearer ${DISPATCHER_TOKEN}"}},
        headless="claude",
    ),
    "codex": Client(
        title="Codex",
        config=".codex/config.toml",
        moved_by=("CODEX_HOME", "config.toml"),
        servers_key="mcp_servers",
        fixed_fields={},
        headers_key="http_headers",
        token_from_env={"bearer_token_env_var": "DISPATCHER_TOKEN"},
        headless="codex",
    ),
    "cursor": Client(
        title="Cursor",
        config=".cursor/mcp.json",
        moved_by=None,
        servers_key="mcpServers",
        fixed_fields={},
        headers_key="headers",
        token_from_env={"headers": {"Authorization": "Bearer ${env:DISPATCHER_TOKEN}"}},
        headless="agent",
    ),
    "gemini": Client(
        title="Gemini CLI",
        config=".gemini/settings.json",
        moved_by=("GEMINI_CLI_HOME", ".gemini/settings.json"),
        servers_key="mcpServers",
        fixed_fields={"type": "http"},
        headers_key="headers",
        token_from_env={"headers": {"Authorization": "Bearer ${DISPATCHER_TOKEN}"}},
        headless="gemini",
    ),
}
