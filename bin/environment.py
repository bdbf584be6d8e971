"""Makes .venv match the pinned requirements, then hands over to a program in it. Needs only the standard library."""

import fcntl
import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
VENV = ROOT / ".venv"
PYTHON = VENV / "bin" / "python"
OLDEST = (3, 11)


def run(requirements: str, program: str, *arguments: str) -> None:
    try:
        prepare(requirements)
    except KeyboardInterrupt:
        sys.exit(130)
    os.environ["PATH"] = f"{VENV / 'bin'}{os.pathsep}{os.environ.get('PATH', '')}"
    os.execv(PYTHON, [str(PYTHON), "-P", "-m", program, *arguments])


def prepare(requirements: str) -> None:
    VENV.mkdir(exist_ok=True)
    # The path counts too: a virtual environment does not survive a move.
    inputs = [bytes(ROOT), (ROOT / "pyproject.toml").read_bytes(), (ROOT / requirements).read_bytes()]
    stamp = VENV / f"{requirements}.{hashlib.sha256(b''.join(inputs)).hexdigest()[:16]}"
    with (VENV / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if stamp.exists() and PYTHON.exists():
            return
        print(f"Installing {requirements} into {VENV}", file=sys.stderr)
        for earlier in VENV.glob(f"{requirements}.*"):
            earlier.unlink()
        install = [*make_venv(), "install", "--quiet", "--disable-pip-version-check", "--no-compile", "--no-deps"]
        if subprocess.run([*install, "-r", requirements, "-e", "."], cwd=ROOT, stdout=sys.stderr).returncode:
            sys.exit("pip could not install what Dispatcher needs; its message is above.")
        # On every core, which pip does not do. Python alone would not do it at all under PYTHONDONTWRITEBYTECODE.
        succeeds(str(PYTHON), "-m", "compileall", "-q", "-j0", str(ROOT))
        stamp.touch()


def make_venv() -> "list[str]":
    """Returns the command that runs pip on it."""
    python = sys.executable if sys.version_info >= OLDEST else newer_python()
    if not PYTHON.exists():
        for dangling in VENV.glob("bin/python*"):
            dangling.unlink()
        subprocess.run([python, "-m", "venv", "--without-pip", str(VENV)], check=True)
    # Debian's Python has no ensurepip until python3-venv is installed, but its own pip can serve.
    own_pip = [str(PYTHON), "-m", "pip"]
    if succeeds(*own_pip, "--version") or succeeds(str(PYTHON), "-m", "ensurepip"):
        return own_pip
    if succeeds(python, "-m", "pip", "--python", str(PYTHON), "--version"):
        return [python, "-m", "pip", "--python", str(PYTHON)]
    sys.exit(f"{python} has no pip. On Debian or Ubuntu, install python3-venv.")


def newer_python() -> str:
    for minor in range(OLDEST[1], OLDEST[1] + 10):
        found = shutil.which(f"python3.{minor}")
        if found and succeeds(found, "--version"):
            return found
    sys.exit(f"Dispatcher needs Python 3.{OLDEST[1]} or newer, and python3 is {sys.version.split()[0]}.")


def succeeds(*command: str) -> bool:
    return subprocess.run(command, capture_output=True).returncode == 0
