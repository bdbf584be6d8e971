"""MCP over HTTP: the plumbing that any endpoint needs, and the agents' tools."""
