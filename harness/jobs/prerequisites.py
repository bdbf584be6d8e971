"""Whether the branch has the commits of the cards that a card waited for."""

from harness.project import Project
from harness.repo import gitlinks
from harness.repo.repository import COMMIT_ID, Commit
from harness.server import Json


def missing(project: Project, tip: Commit, results: list[Json]) -> list[Json]:
    repo = project.repo
    landed = [result for result in results if COMMIT_ID.fullmatch(result["commit"] or "")]
    if not landed or repo.contains(tip.commit, *(result["commit"] for result in landed)):
        return []

    def is_missing(result: Json) -> bool:
        # A person may have rebased or squashed the commit since.
        if project.branch.landing_of(result["card"], tip.commit):
            return False
        if repo.resolve(result["commit"]):
            return gitlinks.merge(repo, tip.commit, result["commit"]).tree != tip.tree
        # Another board's commit that this clone has never seen belongs to another repository.
        return result["branch"] == project.branch.name

    return list(filter(is_missing, landed))


def of_other_boards(project: Project, results: list[Json]) -> list[str]:
    """Those that can be merged in. One that has gone from this very branch was removed on purpose, or is elsewhere."""
    return [result["commit"] for result in results if result["branch"] != project.branch.name]


def question(project: Project, results: list[Json]) -> str:
    commits = ", ".join(f"{result['key'] or result['card']} ({result['commit'][:12]})" for result in results[:20])
    return (
        f"This card waited for work that {project.branch.name} lacks on this machine: {commits}. "
        "If it landed in another clone, give both harnesses --remote. Otherwise merge it into the branch. "
        "Then answer, and the card goes on."
    )
