"""Merges and diffs that reach into submodules. Cards' commits in one are kept in the user's clone of it."""

from functools import cache
from pathlib import Path
from typing import NamedTuple

from harness.errors import Blocked
from harness.repo.git import Git
from harness.repo.repository import Merge, Repository

# A superproject's commit does not keep a submodule's from being pruned, so each gets a ref of its own.
KEPT = "refs/dispatcher/commits/"

_repository = cache(Repository.find)


class Link(NamedTuple):
    clone: Repository
    commit: str

    def obtain(self) -> None:
        """The commit may be new upstream, or have landed on another machine."""
        if not self.clone.resolve(self.commit) and (complaint := self.keep("origin")):
            raise Blocked(f"The submodule {self.clone.top} lacks the commit {self.commit[:12]}: {complaint}")

    def keep(self, source: str) -> str | None:
        """Git's complaint, if it could not fetch the commit."""
        return self.clone.fetch(source, f"{self.commit}:{KEPT}{self.commit}")


def declared(top: Path, tree: str | None = None) -> dict[str, str]:
    """The path of each submodule's name, in a checkout or in one of its repository's trees."""
    if not (tree or (top / ".gitmodules").is_file()):
        return {}
    source = ("--blob", f"{tree}:.gitmodules") if tree else ("-f", ".gitmodules")
    found = Git(top).run("config", "-z", *source, "--get-regexp", r"^submodule\..*\.path$", allow=None).stdout
    pairs = (entry.partition("\n")[::2] for entry in found.split("\0")[:-1])
    inside = ((key, path) for key, path in pairs if not {"", ".", ".."} & set(path.split("/")))
    return {key.removeprefix("submodule.").removesuffix(".path"): path for key, path in inside}


def clone_at(folder: Path) -> Repository | None:
    return _repository(folder) if (folder / ".git").exists() else None


def links(repo: Repository, tree: str) -> dict[str, Link]:
    """The tree's submodules that the user has checked out, by path. Names match them, as a card may move one."""
    clones = {name: clone for name, path in declared(repo.top).items() if (clone := clone_at(repo.top / path))}
    paths = {
        path: clones[name] for name, path in (declared(repo.top, tree) if clones else {}).items() if name in clones
    }
    rows = repo.git.names("--literal-pathspecs", "ls-tree", "-z", tree, "--", *paths) if paths else []
    found = (row.split("\t", 1) for row in rows if row.startswith("160000"))
    return {path: Link(paths[path], details.split()[2]) for details, path in found if path in paths}


def changed_by_cards(repo: Repository, old: str, new: str) -> dict[str, Link]:
    """Leaves out a submodule that has merely moved to somebody else's commit."""
    after = links(repo, new)
    before = links(repo, old).values() if after else ()
    return {path: link for path, link in after.items() if link not in before and link.clone.is_agents(link.commit)}


def merge(repo: Repository, ours: str, theirs: str, rebase: bool = False) -> Merge:
    """Git itself only fast-forwards a submodule. With `rebase`, `theirs` is a card's work that has not landed."""
    left, right = links(repo, ours), links(repo, theirs)
    differing = [path for path in left if path in right and left[path] != right[path]]
    for path in differing:
        left[path].obtain()
        right[path].obtain()
    tree, conflicts, messages = repo.merge(ours, theirs)
    for path in sorted({*differing} & {*conflicts}):
        clone, one, other = *left[path], right[path].commit
        # Which of two upstream versions is wanted, or whether to go back to an older one, is for the command to say.
        if clone.is_agents(other) or (clone.is_agents(one) and not clone.contains(one, other)):
            commit, inner = combine(clone, one, other, rebase)
            tree = repo.with_entry(tree, path, "160000", commit)
            conflicts = [name for name in conflicts if name != path] + [f"{path}/{name}" for name in inner.conflicts]
            messages = messages.replace(f"CONFLICT (submodule): Merge conflict in {path}\n", "")
            messages += "".join(f"In the submodule {path}: {line}" for line in inner.messages.splitlines(True))
    return Merge(tree, conflicts, messages)


def combine(clone: Repository, ours: str, theirs: str, rebase: bool) -> tuple[str, Merge]:
    """A commit of the submodule that has the changes of both, with markers where they conflict."""
    merged = merge(clone, ours, theirs, rebase)
    if clone.contains(ours, theirs):
        return ours, merged
    author, message, parents = "Dispatcher", f"Merge {theirs[:12]}", [theirs]
    if rebase and clone.is_agents(theirs):
        author, message, below = clone.git("log", "-1", "--format=%an%x00%B%x00%P", theirs, "--").split("\0")
        parents = below.split()
    commit = clone.commit(merged.tree, independent(clone.git, [ours, *parents]), message, clone.identity(author)).commit
    clone.set_ref(KEPT + commit, commit)
    return commit, merged


def independent(git: Git, commits: list[str]) -> list[str]:
    """Those that are no other's ancestor, in the given order."""
    return sorted(git("merge-base", "--independent", *commits).split(), key=commits.index)


def diff(repo: Repository, old: str, new: str, *options: str, folder: str = "") -> str:
    """A card's change, followed by what it changed inside submodules."""
    naming = (f"--src-prefix=a/{folder}", f"--dst-prefix=b/{folder}")
    text = repo.git.run("diff-tree", "-p", "-M", "--ignore-submodules=none", *naming, *options, old, new).stdout
    for path, (clone, commit) in changed_by_cards(repo, old, new).items():
        text += diff(clone, f"{commit}^", commit, *options, folder=f"{folder}{path}/")
    return text


def entry(repo: Repository, tree: str, path: str) -> str:
    """Differs between two trees if the file does."""
    for folder, (clone, commit) in links(repo, tree).items():
        if path.startswith(f"{folder}/"):
            return entry(clone, commit, path.removeprefix(f"{folder}/"))
    return repo.git("--literal-pathspecs", "ls-tree", tree, "--", path)
