"""Making a tree of all that a command has left in a worktree. Each submodule that it changed gets one commit."""

from dataclasses import dataclass, field
from pathlib import Path

from harness.repo import gitlinks, submodules
from harness.repo.git import Git, GitError
from harness.repo.leftovers import remove
from harness.repo.repository import AGENT_EMAIL, SAVED, Repository
from harness.repo.submodules import Submodule

# Is in the ref of changes to a submodule that the user has no clone of. Its commits are not the superproject's.
SUBMODULE = "-submodule-"


class UnreadableWork(GitError):
    """The command left something that git cannot commit."""


@dataclass
class Snapshot:
    repo: Repository
    run: str
    message: str
    author: str = "Dispatcher"
    # The submodules whose changes are left out, because the user has no clone of them, and the ref that has each.
    stranded: dict[Path, str] = field(default_factory=dict)

    def tree(self, git: Git, original: Path, base: str, moved_to: str | None = None) -> str:
        added = git.run("add", "-A", allow=None)
        if added.returncode or "embedded git repository" in added.stderr:
            _add_nested_repositories(git)
        # A new project has no .gitignore yet, and cards that run its tests would conflict over Python's compiled files.
        new = ("diff-index", "--cached", "-z", "--name-only", "--diff-filter=A", base)
        if compiled := git(*new, "--", ":(glob)**/__pycache__/*.pyc"):
            git("update-index", "--force-remove", "-z", "--stdin", input=compiled)
        for one in submodules.listed(git, original):
            if one.is_present:
                was_at = gitlinks.declared(git.folder, base).get(one.name, one.path)
                recorded = git.ask("rev-parse", "-q", "--verify", f"{base}:{was_at}")
                commit = self._commit(one, recorded)
                if moved_to and commit == recorded:
                    # Checking out another commit does not update the submodules in it, and that is no edit.
                    commit = git.ask("rev-parse", "-q", "--verify", f"{moved_to}:{one.path}")
                change = ("--cacheinfo", "160000", commit) if commit else ("--force-remove", "--")
                git("update-index", *change, one.path)
        return git("write-tree")

    def _commit(self, one: Submodule, recorded: str | None) -> str | None:
        """The commit at which the superproject is to have the submodule."""
        submodules.mend(one)
        git, clone = one.git, one.clone
        if not (head := git.ask("rev-parse", "-q", "--verify", "HEAD") or recorded):
            raise UnreadableWork(f"The submodule {one.path} has no commit.")
        base = recorded and git.ask("rev-parse", "-q", "--verify", f"{recorded}^{{commit}}")
        # The command's own commits, and earlier turns', are squashed, as they may hold markers or a secret.
        walk = git("rev-list", "--boundary", head, "--not", "--remotes", *([base] if base else []), "--").split()
        edges = sorted((name[1:] for name in walk if name[0] == "-"), key=lambda name: name != base)
        parents = gitlinks.independent(git, edges) if edges else [base if walk and base else head]
        tree = self.tree(git, one.original, base or head, parents[-1])
        if len(parents) == 1 and tree == git("rev-parse", f"{parents[0]}^{{tree}}") and parents[0] not in walk:
            commit = parents[0]
        else:
            options = [part for parent in parents for part in ("-p", parent)]
            commit = git("commit-tree", *options, tree, input=self.message, env=self.repo.identity(self.author))
        if clone is None:
            if commit != parents[0]:
                ref = self.stranded[one.original] = f"{SAVED}{self.run}{SUBMODULE}{len(self.stranded) + 1}"
                _must(self.repo.fetch(str(git.folder), f"+{commit}:{ref}"))
            return None if parents[0] in walk else parents[0]
        if commit == recorded:
            return commit
        _must(gitlinks.Link(clone, commit).keep(str(git.folder)))
        # The command may have gone to a branch that lacks what earlier cards did here. A merge keeps both.
        if base and clone.git("rev-list", "-1", "-F", f"--author={AGENT_EMAIL}", base, "--not", commit, "--"):
            return gitlinks.combine(clone, base, commit, rebase=True)[0]
        return commit


def _must(complaint: str | None) -> None:
    if complaint:
        raise GitError(f"Git could not keep a submodule's commit: {complaint}")


def _add_nested_repositories(git: Git) -> None:
    """Tools that start a project often run `git init`. Git would then record a link, and none of the files."""
    nested = submodules.in_index(git).keys() - gitlinks.declared(git.folder).values()
    git("update-index", "--force-remove", "--", *(path for path in nested if any((git.folder / path).iterdir())))
    while found := [name for name in git.names("ls-files", "-z", "--others", "--exclude-standard") if name[-1] == "/"]:
        for name in found:
            remove(git.folder / name / ".git")
    added = git.run("add", "-A", allow=None)
    if added.returncode:
        raise UnreadableWork(added.stderr)
