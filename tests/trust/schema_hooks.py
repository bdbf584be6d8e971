"""Loaded by Schemathesis. It edits each request as it leaves, and only a request so edited gets a token."""

import json
import os
import re
import zlib
from contextlib import suppress
from functools import partial

import schemathesis

SCENE = json.loads(os.environ.get("SCHEMA_SCENE", "{}"))
# These would take away what the other calls work on.
_DESTROYS = re.compile(r"^DELETE |/token$")


@schemathesis.hook
def before_call(context, case, kwargs):
    operation = case.operation
    by_agent = "Needs an agent's" in operation.definition.raw.get("description", "")
    kwargs["auth"] = partial(_send_as, SCENE["agent_token" if by_agent else "owner_token"], operation.label)
    kwargs["allow_redirects"] = False


def _send_as(token, label, request):
    body = request.body.encode() if isinstance(request.body, str) else request.body or b""
    # Made-up names find nothing, so most requests get real ones.
    real = zlib.crc32(request.url.encode() + body) % 4 > 0 and not _DESTROYS.search(label)
    if real and (part := re.search(r"/(\w+)/\{", label)):
        request.url = re.sub(rf"/{part[1]}/[^/?]+", f"/{part[1]}/{SCENE['names'][part[1]]}", request.url, count=1)
    request.url = re.sub(r"(?<=[?&]wait=)[\d.]+(e(%2B)?\d+)?(?=&|$)", "0.01", request.url)
    request.body = edited(body, SCENE["fields"] if real else {})
    request.headers["Content-Length"] = str(len(request.body))
    request.headers["Authorization"] = f"Bearer {token}"
    return request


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
