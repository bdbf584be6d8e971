"""Running git so that it never prompts, runs no hook by surprise, and is not steered by the caller's environment."""

import os
import subprocess
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

from harness.errors import Blocked, HarnessError

# Inside a git hook or alias, these point at the user's own checkout and index.
REPOSITORY_VARIABLES = frozenset(
    ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_COMMON_DIR", "GIT_PREFIX", "GIT_NAMESPACE")
)
NO_PROMPTS = {
    "GIT_TERMINAL_PROMPT": "0",
    "GCM_INTERACTIVE": "never",
    "SSH_ASKPASS_REQUIRE": "never",
    "GIT_EDITOR": ":",
}
NETWORK_SECONDS = 300
_CONFIG = (
    "core.hooksPath=/dev/null",
    # These three would run other programs, some in the background, where they would inherit our locks.
    "core.fsmonitor=false",
    "gc.auto=0",
    "maintenance.auto=false",
    # A card is reported as done only once its commit would survive a power cut.
    "core.fsync=loose-object,reference",
    "core.filesRefLockTimeout=4000",
    "core.quotePath=false",
    "commit.gpgSign=false",
    "log.showSignature=false",
    "submodule.recurse=false",
)


class GitError(HarnessError):
    pass


@dataclass(frozen=True)
class Git:
    folder: Path
    options: tuple[str, ...] = ()
    # Locks that git keeps until it ends, should the harness be killed first.
    holds: tuple[int, ...] = ()

    def __call__(self, *arguments: str, input: str = "", env: Mapping[str, str] | None = None) -> str:
        """The output, less its last newline."""
        return self.run(*arguments, input=input, env=env).stdout.removesuffix("\n")

    def ask(self, *arguments: str) -> str | None:
        """The output, or None where git answers "no" with the exit status 1."""
        done = self.run(*arguments, allow=(0, 1))
        return None if done.returncode else done.stdout.removesuffix("\n")

    def names(self, *arguments: str) -> list[str]:
        """The items of an output that `-z` has separated."""
        return self(*arguments).split("\0")[:-1]

    def run(
        self,
        *arguments: str,
        input: str = "",
        env: Mapping[str, str] | None = None,
        allow: Collection[int] | None = (0,),
        timeout: float | None = None,
    ) -> subprocess.CompletedProcess[str]:
        name = next(argument for argument in arguments if not argument.startswith("-") and "=" not in argument)
        inherited = {key: value for key, value in os.environ.items() if key not in REPOSITORY_VARIABLES}
        try:
            # In a session of its own git has no terminal to prompt on, and Ctrl-C does not cut it short.
            done = subprocess.run(
                ["git", *(part for one in _CONFIG for part in ("-c", one)), *self.options, *arguments],
                cwd=self.folder,
                env={**inherited, **NO_PROMPTS, "LC_ALL": "C", "GIT_OPTIONAL_LOCKS": "0", **(env or {})},
                input=input.encode(errors="surrogateescape"),
                capture_output=True,
                timeout=timeout,
                start_new_session=True,
                pass_fds=self.holds,
            )
        except subprocess.TimeoutExpired:
            raise Blocked(f"`git {name}` took over {timeout} s.") from None
        except OSError as error:
            raise GitError(f"Could not run git in {self.folder}: {error}") from None
        # Text mode would turn a file's CRLF into LF.
        output, errors = done.stdout.decode(errors="surrogateescape"), done.stderr.decode(errors="replace").strip()
        if allow is not None and done.returncode not in allow:
            raise GitError(f"`git {name}` failed in {self.folder}: {errors}")
        return subprocess.CompletedProcess(arguments, done.returncode, output, errors)
