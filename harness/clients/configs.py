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
    # The command for `dispatcher work`. The client's adapter adds the flags.
    headless: str
    # A variable that moves the config, and the file's place under the folder that it names.
    moved_by: tuple[str, str] | None = None
    servers_key: str = "mcpServers"
    fixed_fields: dict[str, str] = {"type": "http"}
    headers_key: str = "headers"
    # The fields that make the client read the token from its environment.
    token_from_env: dict[str, object] = {"headers": {"Authorization": "Bearer ${DISPATCHER_TOKEN}"}}


CLIENTS = {
    "claude-code": Client(
        title="Claude Code",
        config=".claude.json",
        moved_by=("CLAUDE_CONFIG_DIR", ".claude.json"),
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
        fixed_fields={},
        token_from_env={"headers": {"Authorization": "Bearer ${env:DISPATCHER_TOKEN}"}},
        headless="agent",
    ),
    "gemini": Client(
        title="Gemini CLI",
        config=".gemini/settings.json",
        moved_by=("GEMINI_CLI_HOME", ".gemini/settings.json"),
        headless="gemini",
    ),
}
