"""The remote through which several machines share a board's branch. Nothing is ever forced."""

from harness.errors import HarnessError, Obstacle
from harness.repo.git import NETWORK_SECONDS, Git
from harness.repo.repository import Repository


class Remote:
    def __init__(self, repo: Repository, name: str) -> None:
        known = repo.git("remote").splitlines()
        if name not in known:
            raise HarnessError(f"{repo.top} has no remote called {name!r}. It has: {', '.join(known) or 'none'}.")
        self.repo, self.name = repo, name

    def fetch(self, ref: str) -> str | None:
        """The ref's commit on the remote, which this clone then has. The user's own view of the remote stays."""
        copy = f"refs/dispatcher/remotes/{self.name}/{ref.removeprefix('refs/')}"
        self.repo.clear_stale_lock(copy)
        quiet = ("-q", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules", "--no-prune", "--refmap=")
        arguments = ("fetch", *quiet, "--", self.name, f"+{ref}:{copy}")
        done = self.repo.git.run(*arguments, allow=None, timeout=NETWORK_SECONDS)
        if "couldn't find remote ref" in done.stderr:
            return None
        if done.returncode:
            raise Obstacle(f"Could not fetch from {self.name}: {done.stderr}")
        return self.repo.resolve(copy)

    def push(self, commit: str, ref: str, git: Git | None = None) -> str | None:
        """Git's complaint, or None if the remote took it. The pre-push hook runs, in `git`'s folder: LFS needs it."""
        hooks = ("-c", f"core.hooksPath={self.repo.hooks}")
        arguments = ("push", "-q", "--no-follow-tags", "--no-signed", "--recurse-submodules=no", "--", self.name)
        # Without our locks, which an SSH connection that stays open would inherit.
        runner = Git(git.folder if git else self.repo.top, hooks)
        done = runner.run(*arguments, f"{commit}:{ref}", allow=None, timeout=NETWORK_SECONDS)
        return f"Could not push to {self.name}: {done.stderr}" if done.returncode else None
