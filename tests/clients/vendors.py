"""The three model APIs, as far as their clients need them. The errors are imitations of the real ones."""

import json
import re
import uuid

from tests.clients.steps import Call, Delegate, Mcp, Say, Shell, Write


def new_id(prefix):
    return f"{prefix}_{uuid.uuid4().hex}"


class Anthropic:
    path = re.compile(r"/v1/messages(\?|$)")

    def call(self, body, path):
        call = Call("claude", body["model"], body, [tool["name"] for tool in body.get("tools", [])])
        for content in (message["content"] for message in body["messages"] if message["role"] == "user"):
            for block in [{"type": "text", "text": content}] if isinstance(content, str) else content:
                if block["type"] == "tool_result":
                    call.results.append(str(block.get("content")))
                elif not block["text"].startswith("<system-reminder>"):
                    call.messages.append(block["text"])
                    call.results.clear()
        return call

    def events(self, call, step, tokens_in, tokens_out):
        match step:
            case Say(text):
                block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": text}
            case Write(path, content):
                name, arguments = "Write", {"file_path": path, "content": content}
            case Shell(command):
                name, arguments = "Bash", {"command": command}
            case Mcp(server, tool, arguments):
                name = f"mcp__{server}__{tool}"
            case Delegate(prompt):
                name, arguments = "Agent", {"description": "Help", "prompt": prompt}
        if not isinstance(step, Say):
            block = {"type": "tool_use", "id": new_id("toolu"), "name": name, "input": {}}
            delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
        message = {"id": new_id("msg"), "type": "message", "role": "assistant", "model": call.model, "content": []}
        ending = {"stop_reason": "end_turn" if isinstance(step, Say) else "tool_use"}
        return [
            {"type": "message_start", "message": {**message, "usage": {"input_tokens": tokens_in, "output_tokens": 1}}},
            {"type": "content_block_start", "index": 0, "content_block": block},
            {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": ending, "usage": {"output_tokens": tokens_out}},
            {"type": "message_stop"},
        ]

    def error(self, step):
        status, kind, message = {
            "quota": (429, "rate_limit_error", "This request would exceed your account's rate limit."),
            "login": (401, "authentication_error", "invalid x-api-key"),
            "billing": (400, "invalid_request_error", "Your credit balance is too low to access the Anthropic API."),
            "server": (529, "overloaded_error", "Overloaded"),
            "request": (400, "invalid_request_error", "The request was not understood."),
        }[step.kind]
        limit = {"status": "rejected", "reset": step.resets_at, "representative-claim": "five_hour"}
        headers = {f"anthropic-ratelimit-unified-{name}": value for name, value in limit.items() if step.resets_at}
        return status, headers, {"type": "error", "error": {"type": kind, "message": message}}


class OpenAI:
    path = re.compile(r"/v1/responses$")

    def call(self, body, path):
        call = Call("codex", body["model"], body, [tool.get("name", tool["type"]) for tool in body.get("tools", [])])
        for item in body["input"]:
            if item["type"].endswith("_call_output"):
                call.results.append(str(item["output"]))
            elif item.get("role") == "user" and not item["content"][-1]["text"].startswith("<"):
                call.messages.append(item["content"][-1]["text"])
                call.results.clear()
        return call

    def events(self, call, step, tokens_in, tokens_out):
        def function(name, arguments, **more):
            fields = {"call_id": new_id("call"), "name": name, "arguments": json.dumps(arguments)}
            return {"type": "function_call", **fields, **more}

        match step:
            case Say(text):
                item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]}
            case Write(path, content):
                added = "".join(f"+{line}\n" for line in content.splitlines())
                patch = f"*** Begin Patch\n*** Add File: {path}\n{added}*** End Patch"
                item = function("exec_command", {"cmd": f"apply_patch <<'PATCH'\n{patch}\nPATCH"})
            case Shell(command):
                item = function("exec_command", {"cmd": command, "login": False, "yield_time_ms": 30_000})
            case Mcp(server, tool, arguments):
                item = function(tool, arguments, namespace=f"mcp__{server}")
            case Delegate(prompt):
                item = function("spawn_agent", {"message": prompt, "fork_context": True}, namespace="multi_agent_v1")
        usage = {"input_tokens": tokens_in, "output_tokens": tokens_out, "total_tokens": tokens_in + tokens_out}
        response = {"id": new_id("resp")}
        return [
            {"type": "response.created", "response": response},
            {"type": "response.output_item.done", "item": {"id": new_id("item"), **item}},
            {"type": "response.completed", "response": {**response, "usage": usage}},
        ]

    def error(self, step):
        status, kind, message = {
            "quota": (429, "usage_limit_reached", "The usage limit has been reached"),
            "login": (401, "invalid_api_key", "Incorrect API key provided."),
            "billing": (429, "insufficient_quota", "You exceeded your current quota, please check your plan."),
            "server": (500, "server_error", "The server had an error."),
            "request": (400, "invalid_request_error", "The request was not understood."),
        }[step.kind]
        reset = {"resets_at": step.resets_at} if step.resets_at else {}
        return status, {}, {"error": {"type": kind, "code": kind, "message": message, **reset}}


class Google:
    path = re.compile(r"/models/(.+):streamGenerateContent")

    def call(self, body, path):
        tools = [one["name"] for tool in body.get("tools", []) for one in tool.get("functionDeclarations", [])]
        call = Call("gemini", self.path.search(path)[1], body, tools)
        for part in (part for content in body["contents"] if content["role"] == "user" for part in content["parts"]):
            if "functionResponse" in part:
                call.results.append(str(part["functionResponse"]["response"]))
            elif not part["text"].startswith("<session_context>"):
                call.messages.append(part["text"])
                call.results.clear()
        return call

    def events(self, call, step, tokens_in, tokens_out):
        match step:
            case Say(text):
                # Split in the middle of words and lines, as the real API does.
                parts = [{"text": text[start : start + 16]} for start in range(0, len(text), 16)]
            case Write(path, content):
                parts = [{"functionCall": {"name": "write_file", "args": {"file_path": path, "content": content}}}]
            case Shell(command):
                parts = [{"functionCall": {"name": "run_shell_command", "args": {"command": command}}}]
            case Mcp(server, tool, arguments):
                parts = [{"functionCall": {"name": f"mcp_{server}_{tool}", "args": arguments}}]
        events = [{"candidates": [{"content": {"role": "model", "parts": [part]}}]} for part in parts]
        events[-1]["candidates"][0]["finishReason"] = "STOP"
        events[-1]["usageMetadata"] = {
            "promptTokenCount": tokens_in,
            "candidatesTokenCount": tokens_out,
            "totalTokenCount": tokens_in + tokens_out,
        }
        return events

    def error(self, step):
        status, kind, message = {
            "quota": (
                429,
                "RESOURCE_EXHAUSTED",
                "You exceeded your current quota, please check your plan and billing.",
            ),
            "login": (400, "INVALID_ARGUMENT", "API key not valid. Please pass a valid API key."),
            "billing": (403, "PERMISSION_DENIED", "This API method requires billing to be enabled."),
            "server": (503, "UNAVAILABLE", "The model is overloaded. Please try again later."),
            "request": (400, "INVALID_ARGUMENT", "The request was not understood."),
        }[step.kind]
        daily = {"@type": "type.googleapis.com/google.rpc.QuotaFailure", "violations": [{"quotaId": "RequestsPerDay"}]}
        details = [daily] if step.kind == "quota" else []
        return status, {}, {"error": {"code": status, "status": kind, "message": message, "details": details}}


VENDORS = (Anthropic(), OpenAI(), Google())
