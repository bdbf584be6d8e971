"""Loaded by Schemathesis. It edits each request as it leaves, and only a request so edited gets a token."""

import json
import os
import re
import zlib
from contextlib import suppress
from functools import partial
from pathlib import Path

import httpx2
import schemathesis

SCENE = json.loads(os.environ.get("SCHEMA_SCENE", "{}"))
_CLIENT = httpx2.Client(base_url=SCENE.get("url", ""), timeout=60, trust_env=False)
# These are kept from what the other calls work on.
_DESTROYS = re.compile(r"^DELETE |/token$")


@schemathesis.hook
def before_call(context, case, kwargs):
    operation = case.operation
    by_agent = "Needs an agent's" in operation.definition.raw.get("description", "")
    kwargs["auth"] = partial(_send_as, SCENE["agent_token" if by_agent else "owner_token"], operation.label)
    kwargs["allow_redirects"] = False


@schemathesis.hook
def after_call(context, case, response):
    with Path("answers").open("a") as answers:
        print(response.status_code, case.operation.label, file=answers)


def _send_as(token, label, request):
    body = request.body.encode() if isinstance(request.body, str) else request.body or b""
    # Made-up names find nothing, so most requests get real ones.
    real = zlib.crc32(request.url.encode() + body) % 4 > 0
    fields = SCENE["fields"] if real else {}
    if part := re.search(r"/(\w+)/\{", label):
        kind, name = part[1], SCENE["names"][part[1]]
        if real and kind == "cards":
            name, run = _new_card(label)
            fields = fields | {"run": run}
        if kind != "cards" and _DESTROYS.search(label):
            kept = "|".join(map(str, [name, *SCENE["kept"]]))
            request.url = re.sub(rf"/{kind}/({kept})\b", f"/{kind}/0", request.url)
        elif real:
            request.url = re.sub(rf"/{kind}/[^/?]+", f"/{kind}/{name}", request.url, count=1)
    request.url = re.sub(r"(?<=[?&]wait=)[\d.]+(e(%2B)?\d+)?(?=&|$)", "0.01", request.url)
    request.body = edited(body, fields)
    request.headers["Content-Length"] = str(len(request.body))
    request.headers["Authorization"] = f"Bearer {token}"
    return request


def _new_card(label):
    """A card in the state that the call needs, and its run."""

    def post(who, path, **body):
        return _CLIENT.post(path, json=body, headers={"Authorization": f"Bearer {SCENE[who]}"}).json()

    status = "in_review" if label.endswith(("approve", "reject")) else "todo"
    card = post("owner_token", "/api/cards", board=SCENE["quiet_board"], title="New", status=status)["id"]
    is_on_run = label.endswith(("heartbeat", "complete", "fail", "release"))
    return card, post("agent_token", f"/api/cards/{card}/claim").get("run", "") if is_on_run else ""


def edited(body, real):
    """The server looks up and calls what a URL field holds, so those are emptied. Waits are cut short."""

    def edit(fields):
        for name, value in fields.items():
            if name.endswith("_url") and value is not None:
                fields[name] = ""
            elif name == "wait":
                with suppress(TypeError, ValueError, OverflowError):
                    fields[name] = 0.01 if 0.01 < float(value) < float("inf") else value
            elif name in real and isinstance(value, type(real[name])):
                fields[name] = real[name]
        return fields

    try:
        return json.dumps(json.loads(body, object_hook=edit)).encode()
    except (ValueError, RecursionError):
        return body.replace(b"_url", b"")
