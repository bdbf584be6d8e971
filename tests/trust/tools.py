"""MCP tools called over plain HTTP, so that a test sees statuses and headers too."""

from tests.connecting.mcp_client import tool_request


def call_tool(client, path, tool, arguments, run=None, **options):
    headers, body = tool_request("", tool, arguments)
    del headers["Authorization"]
    return client.post(path, headers=headers | ({"Dispatcher-Run": run} if run else {}), content=body, **options)


def outcome(response):
    """The status and JSON of a REST or MCP answer. A tool's error counts with the status of its problem document."""
    if not response.content:
        return response.status_code, None
    body = response.json()
    if response.status_code != 200 or "jsonrpc" not in body:
        return response.status_code, body
    if "error" in body:
        return 500, body["error"]
    result = body["result"]["structuredContent"]
    return result["status"] if body["result"].get("isError") else 200, result
