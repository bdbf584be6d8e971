"""What a project's files say about how it is tested, and about what it needs installed."""

import hashlib
import os
import re
import shlex
from collections.abc import Iterator, Mapping
from pathlib import Path

_NODE_LOCKS = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun run", "bun.lockb": "bun run"}
_BY_FILE = {
    "Cargo.toml": "cargo test",
    "go.mod": "go test ./...",
    "mix.exs": "mix test",
    "pom.xml": "mvn -q test",
    "gradlew": "./gradlew test",
    ".rspec": "bundle exec rspec",
    "Package.swift": "swift test",
}
_MANIFESTS = (
    *("package*.json", "pnpm-lock.yaml", "*.lock", "*.lockb", "pyproject.toml", "setup.py", "setup.cfg"),
    *("requirements*.txt", "Pipfile", "Cargo.toml", "go.mod", "go.sum", "Gemfile", "composer.json", "mix.exs"),
)


def test_commands(folder: Path, users_folder: Path) -> Iterator[str]:
    """The likeliest first. The files choose among fixed commands, and supply no text."""
    if re.search(r"^test\s*:", _text(folder / "Makefile"), re.MULTILINE):
        yield "make test"
    if re.search(r'"test"\s*:', _text(folder / "package.json")):
        yield next((tool for lock, tool in _NODE_LOCKS.items() if (folder / lock).exists()), "npm") + " test"
    yield from (command for name, command in _BY_FILE.items() if (folder / name).exists())
    places = [name for name in ("tests", "test") if any((folder / name).rglob("*.py"))]
    if places or any(folder.glob("test*.py")) or any(folder.glob("*_test.py")):
        if (folder / "uv.lock").exists():
            yield "uv run pytest"
        pythons = (users_folder / name / "bin/python" for name in (".venv", "venv"))
        python = next((shlex.quote(str(path)) for path in pythons if path.exists()), "python3")
        yield f"{python} -m pytest"
        yield f"{python} -m unittest discover" + (f" -s {places[0]}" if places else "")


def import_path(folder: Path, env: Mapping[str, str]) -> dict[str, str]:
    """Makes Python import a package from the worktree. After `pip install -e` it would test the user's checkout."""
    if not any((folder / name).is_file() for name in ("pyproject.toml", "setup.py")):
        return {}
    source = folder / "src"
    root = source if any(source.rglob("*.py")) and not (source / "__init__.py").exists() else folder
    return {"PYTHONPATH": os.pathsep.join(filter(None, [str(root), env.get("PYTHONPATH")]))}


def ran_no_tests(output: str) -> bool:
    """Before Python 3.12, unittest calls that a pass."""
    return "Ran 0 tests" in output


def dependency_digest(folder: Path) -> str:
    files = sorted(file for pattern in _MANIFESTS for file in folder.glob(pattern) if file.is_file())
    return hashlib.sha256(b"\0".join(file.read_bytes() for file in files)).hexdigest()


def _text(path: Path) -> str:
    return path.read_text(errors="replace") if path.is_file() else ""
