"""The two service managers: what each one's file holds, and how it is told of it."""

import json
import os
import plistlib
import re
import shlex
import subprocess
import sys
import time
from collections.abc import Sequence
from pathlib import Path

from dispatcher_project.errors import OperatorError

# Time for a harness to save its work, and for PostgreSQL's closing checkpoint.
_STOP_SECONDS = 90
_RESTART_SECONDS = 10


def config_folder() -> Path:
    return Path(os.environ.get("XDG_CONFIG_HOME") or Path.home() / ".config")


def _call(*argv: str, check: bool = True) -> str:
    try:
        done = subprocess.run(argv, capture_output=True, text=True, errors="replace", stdin=subprocess.DEVNULL)
    except FileNotFoundError:
        if not check:
            return ""
        raise OperatorError(f"This machine has no {argv[0]}.") from None
    if check and done.returncode:
        raise OperatorError(f"`{' '.join(argv)}` failed: {done.stderr.strip()}")
    return done.stdout.strip()


class Systemd:
    def __init__(self, name: str) -> None:
        self._unit = f"dispatcher-{name}.service"
        self.file = config_folder() / "systemd" / "user" / self._unit
        self.log = f"journalctl --user -u {self._unit}"

    def definition(self, argv: Sequence[str], description: str) -> bytes:
        # Within quotes, systemd reads C escapes, and still expands `%` and `$`.
        words = (json.dumps(word, ensure_ascii=False).replace("%", "%%") for word in argv)
        program, *arguments = words
        return f"""\
[Unit]
Description={description}
StartLimitIntervalSec=0

[Service]
ExecStart={" ".join([program, *(word.replace("$", "$$") for word in arguments)])}
Restart=on-failure
RestartSec={_RESTART_SECONDS}
# Only the main process gets SIGTERM, and stops the others in order.
KillMode=mixed
TimeoutStopSec={_STOP_SECONDS}
SuccessExitStatus=130

[Install]
WantedBy=default.target
""".encode()

    def start(self) -> list[str]:
        """Gives what is left for the person to do."""
        _call("systemctl", "--user", "daemon-reload")
        _call("systemctl", "--user", "enable", self._unit)
        _call("systemctl", "--user", "restart", self._unit)
        if _call("loginctl", "show-user", str(os.getuid()), "--property=Linger", check=False) == "Linger=yes":
            return []
        return ["It runs only while you are logged in. To start it at boot instead: loginctl enable-linger"]

    def state(self) -> str:
        return _call("systemctl", "--user", "is-active", self._unit, check=False) or "unknown"

    def remove(self) -> None:
        _call("systemctl", "--user", "disable", "--now", self._unit, check=self.state() in ("active", "activating"))
        self.file.unlink(missing_ok=True)
        _call("systemctl", "--user", "daemon-reload", check=False)


class Launchd:
    def __init__(self, name: str) -> None:
        self._label = f"dispatcher.{name}"
        self._domain = f"gui/{os.getuid()}"
        self._log_file = Path.home() / "Library" / "Logs" / f"{self._label}.log"
        self.file = Path.home() / "Library" / "LaunchAgents" / f"{self._label}.plist"
        self.log = shlex.join(["tail", "-f", str(self._log_file)])

    def definition(self, argv: Sequence[str], description: str) -> bytes:
        return plistlib.dumps(
            {
                "Label": self._label,
                "ProgramArguments": list(argv),
                "RunAtLoad": True,
                "KeepAlive": {"SuccessfulExit": False},
                "ThrottleInterval": _RESTART_SECONDS,
                "ExitTimeOut": _STOP_SECONDS,
                "StandardOutPath": str(self._log_file),
                "StandardErrorPath": str(self._log_file),
            }
        )

    def start(self) -> list[str]:
        self._stop()
        _call("launchctl", "bootstrap", self._domain, str(self.file))
        return []

    def state(self) -> str:
        found = re.search(r"state = (.+)", _call("launchctl", "print", f"{self._domain}/{self._label}", check=False))
        return found[1] if found else "not loaded"

    def remove(self) -> None:
        self._stop()
        self.file.unlink(missing_ok=True)

    def _stop(self) -> None:
        _call("launchctl", "bootout", f"{self._domain}/{self._label}", check=False)
        # That only asks it to stop, and a label cannot be loaded again until it has.
        deadline = time.monotonic() + _STOP_SECONDS
        while self.state() != "not loaded" and time.monotonic() < deadline:
            time.sleep(0.2)


def manager_of(name: str) -> Systemd | Launchd:
    return Launchd(name) if sys.platform == "darwin" else Systemd(name)
