import json
from urllib.parse import urlsplit

from tests.support.cast import Api


class Project:
    """A board on the bus, with one agent."""

    def __init__(self, owner, slug):
        self.path = urlsplit(owner.post(f"boards/{slug}/bus-token")["url"]).path
        self.agent = owner.agent(slug, boards=(slug,))

    def tool(self, name, claim=None, **arguments):
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}}
        headers = {"Accept": "application/json"} | ({"Dispatcher-Run": claim["run"]} if claim else {})
        return json.loads(Api("").expect("POST", self.path, call, headers=headers)["result"]["content"][0]["text"])

    def ask(self, project, claim=None, question="Which port?"):
        return self.tool("ask_agent", claim, project=project, question=question)
