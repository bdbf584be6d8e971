"""REST for owners and agents, and the agents' MCP endpoint."""
