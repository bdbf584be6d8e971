"""The remote through which several machines share a board's branch. Nothing is ever forced."""

from functools import cached_property

from harness.errors import Blocked, HarnessError
from harness.repo import gitlinks
from harness.repo.git import NETWORK_SECONDS, Git, GitError
from harness.repo.repository import Repository


class Unpublishable(GitError):
    """A submodule's commit cannot be put where other clones would look for it."""


class Remote:
    def __init__(self, repo: Repository, name: str) -> None:
        self.repo, self.name = repo, name
        # What is fetched goes here, so that the user's own view of the remote stays.
        self._copies = f"refs/dispatcher/remotes/{name}/"
        self._known = ("--not", f"--remotes={name}", f"--glob={self._copies}*", "--")

    @classmethod
    def named(cls, repo: Repository, name: str) -> "Remote":
        known = repo.git("remote").splitlines()
        if name not in known:
            raise HarnessError(f"{repo.top} has no remote called {name!r}. It has: {', '.join(known) or 'none'}.")
        return cls(repo, name)

    def fetch(self, ref: str) -> str | None:
        """The ref's commit on the remote, which this clone then has."""
        copy = self._copies + ref.removeprefix("refs/")
        if complaint := self.repo.fetch(self.name, f"+{ref}:{copy}"):
            if "couldn't find remote ref" in complaint:
                return None
            raise Blocked(f"Could not fetch from {self.name} in {self.repo.top}: {complaint}")
        return self.repo.resolve(copy)

    def push(self, commit: str, ref: str, git: Git | None = None) -> str | None:
        """Git's complaint, or None if the remote took it. The pre-push hook runs, in `git`'s folder: LFS needs it."""
        self._publish_submodules(commit)
        hooks = ("-c", f"core.hooksPath={self.repo.hooks}")
        arguments = ("push", "-q", "--no-follow-tags", "--no-signed", "--recurse-submodules=no", "--", self._target)
        # Without our locks, which an SSH connection that stays open would inherit.
        runner = Git(git.folder if git else self.repo.top, hooks)
        done = runner.run(*arguments, f"{commit}:{ref}", allow=None, timeout=NETWORK_SECONDS)
        return f"Could not push to {self.name}: {done.stderr}" if done.returncode else None

    @cached_property
    def _target(self) -> str:
        """A relative path would mean another place in a worktree."""
        url = self.repo.git.run("remote", "get-url", "--push", "--", self.name, allow=None).stdout.strip()
        return str(self.repo.top / url) if url.startswith(".") else self.name

    def _publish_submodules(self, commit: str) -> None:
        """Nobody could check the commit out unless each submodule's origin had the commit that it names."""
        links = gitlinks.links(self.repo, commit).values()
        if not (links and (walk := self.repo.git("rev-list", "--boundary", commit, *self._known).split())):
            return
        old = {link for name in walk if name[0] == "-" for link in gitlinks.links(self.repo, name[1:]).values()}
        for link in links:
            if link not in old:
                link.obtain()
                Remote(link.clone, "origin")._publish(link.commit)

    def _publish(self, commit: str) -> None:
        cannot = f"The submodule {self.repo.top} has the commit {commit[:12]}, which other clones could not fetch."
        if self.name not in self.repo.git("remote").splitlines():
            raise Unpublishable(f"{cannot} It has no remote called {self.name}.")
        if not (self._has(commit) or self.repo.is_agents(commit)):
            # It may be a new one upstream, where the user need have no right to push.
            self.repo.fetch(self.name, *(f"+refs/{kind}/*:{self._copies}{kind}/*" for kind in ("heads", "tags")))
        if not self._has(commit):
            if (self.repo.common / "lfs/objects").is_dir() and not self.repo.has_hook("pre-push"):
                # A clone gets the hook that uploads large files only once it has checked one out.
                uploaded = self.repo.git.run("lfs", "push", self.name, commit, allow=None, timeout=NETWORK_SECONDS)
                if uploaded.returncode:
                    raise Unpublishable(f"{cannot} {uploaded.stderr}")
            # A branch would not do, since the superproject's push may yet lose to another machine's.
            complaint = self.push(commit, ref := gitlinks.KEPT + commit)
            if self.fetch(ref) != commit:
                raise Unpublishable(f"{cannot} {complaint or f'Pushes to {self.name} go to another place.'}")

    def _has(self, commit: str) -> bool:
        return not self.repo.git("rev-list", "-1", commit, *self._known)
