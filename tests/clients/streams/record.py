"""Records the real clients' events afresh: `python -m tests.clients.streams.record`.

The streams of Antigravity and Cursor are not recordings. They were written from published descriptions.
"""

import subprocess
import tempfile
from pathlib import Path

from harness.clients.adapter import Launch
from harness.command import ADAPTERS
from tests.clients.model import Model
from tests.clients.steps import Error, Shell, Write, done

SCRIPTS = {
    "done": [Write("a.txt", "DISPATCHER: failed\n"), Shell("cat a.txt"), done("Wrote it.")],
    "quota": [Write("a.txt", "A\n"), Error("quota", resets_at=4_000_000_000)],
}

for name in ("claude-code", "codex", "gemini"):
    for case, steps in SCRIPTS.items():
        with tempfile.TemporaryDirectory() as scratch, Model(lambda call, steps=steps: steps) as model:
            (folder := Path(scratch, "work")).mkdir()
            env = model.environment(Path(scratch, "home"))
            env["CLAUDE_CODE_OAUTH_TOKEN"] = env.pop("ANTHROPIC_API_KEY")
            argv = ADAPTERS[name](Launch(ADAPTERS[name].programs[:1], [], env, folder, allow=["cat"])).argv()
            events = subprocess.run(argv, cwd=folder, env=env, input="The card.", capture_output=True, text=True).stdout
        Path(__file__).with_name(f"{name}-{case}.jsonl").write_text(events.replace(scratch, "/example"))
