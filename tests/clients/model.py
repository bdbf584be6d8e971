"""A scripted model API on loopback, which the real Claude Code, Codex and Gemini CLI talk to.

    def script(call):
        return [Write("a.txt", "A"), Shell("cat a.txt"), done("Wrote it.")]

    with Model(script) as model:
        subprocess.run(["claude", "-p", "Go."], env=model.environment(home))

The script is asked at every request. Of its list, the step is played that follows the tool calls made since the
user's last message. The script may block, to keep a client waiting.
"""

import json
import os
import shutil
import sys
import threading
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest

from tests.clients.steps import Error, Say
from tests.clients.vendors import VENDORS

API_KEY = "scripted-model-key"


def require(*programs):
    """Skips the test if a client is not installed. In CI, that is a failure."""
    if missing := [program for program in programs if not shutil.which(program)]:
        (pytest.fail if os.environ.get("CI") else pytest.skip)(f"Not on PATH: {', '.join(missing)}")


class Model(ThreadingHTTPServer):
    def __init__(self, script=None):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.script = script
        self.calls = []
        # What each request is said to have used, as (input, output).
        self.tokens = (1000, 100)
        self.closing = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.shutdown()
        self.server_close()

    def environment(self, home):
        """All that the clients may see: a home of their own, this API, and no telemetry, updates or long retries."""
        home = Path(home)
        for folder in (".codex", ".gemini", "tmp"):
            (home / folder).mkdir(parents=True, exist_ok=True)
        (home / ".codex/config.toml").write_text(
            f"""model = "gpt-5.1-codex"
model_provider = "scripted"
check_for_update_on_startup = false
analytics.enabled = false
feedback.enabled = false
features.plugins = false

[model_providers.scripted]
name = "scripted"
base_url = "{self.url}/v1"
wire_api = "responses"
request_max_retries = 0
stream_max_retries = 0
"""
        )
        gemini = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False, "maxAttempts": 1},
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
            "model": {"name": "gemini-2.5-pro"},
        }
        (home / ".gemini/settings.json").write_text(json.dumps(gemini))
        return {
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "HOME": str(home),
            "LANG": "C.UTF-8",
            "TMPDIR": str(home / "tmp"),
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": API_KEY,
            "ANTHROPIC_MODEL": "claude-sonnet-4-5",
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "CLAUDE_CODE_MAX_RETRIES": "0",
            "DISABLE_AUTOUPDATER": "1",
            "GOOGLE_GEMINI_BASE_URL": self.url,
            "GEMINI_API_KEY": API_KEY,
            "GEMINI_CLI_NO_RELAUNCH": "true",
        }


class Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        vendor = next((vendor for vendor in VENDORS if vendor.path.search(self.path)), None)
        if vendor is None:
            return self.send_error(404)
        call = vendor.call(body, self.path)
        step = Say("Fine.")
        # A request without tools is the client's own housekeeping, such as naming the session.
        if call.tools:
            self.server.calls.append(call)
            steps = self.server.script(call)
            step = steps[min(len(call.results), len(steps) - 1)]
        if isinstance(step, Error):
            status, headers, problem = vendor.error(step)
            return self._answer(status, {"Content-Type": "application/json", **headers}, json.dumps(problem))
        events = vendor.events(call, step, *self.server.tokens)
        named = lambda event: f"event: {event['type']}\n" if "type" in event else ""  # noqa: E731
        stream = "".join(f"{named(event)}data: {json.dumps(event)}\n\n" for event in events)
        return self._answer(200, {"Content-Type": "text/event-stream"}, stream)

    def _answer(self, status, headers, text):
        # A client that was stopped has hung up.
        with suppress(ConnectionError):
            self.send_response(status)
            for name, value in {**headers, "Content-Length": len(text.encode())}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(text.encode())

    def log_message(self, *_):
        pass
