"""The coding clients: one adapter for each, and where each keeps its MCP servers."""

from harness.clients.configs import CLIENTS, SERVER_NAME, Client

__all__ = ["CLIENTS", "SERVER_NAME", "Client"]
