from dataclasses import dataclass

from dispatcher_project.demo import plan
from harness.server import Server


@dataclass
class Keys:
    url: str
    owner_token: str
    agent_tokens: dict[str, str]
    bus_paths: dict[str, str]


async def set_up(url: str, owner_token: str) -> Keys:
    keys = Keys(url, owner_token, {}, {})
    async with Server(url, owner_token) as owner:
        for slug, name in plan.BOARDS.items():
            await owner.call("POST", "/api/boards", {"slug": slug, "name": name})
            minted = await owner.call("POST", f"/api/boards/{slug}/bus-token")
            keys.bus_paths[slug] = "/bus/" + minted["url"].rpartition("/")[2]
        await owner.call("POST", "/api/links", {"boards": list(plan.BOARDS)})
        for name, boards in plan.AGENTS.items():
            keys.agent_tokens[name] = (await owner.call("POST", "/api/agents", {"name": name}))["token"]
            for slug in boards:
                await owner.call("POST", "/api/grants", {"agent": name, "board": slug})
        for step in plan.STEPS:
            labels = ["claimable", *(f"blocked-on:{key}" for key in step.after)]
            card = {"board": step.board, "key": step.key, "title": step.title, "priority": step.priority}
            await owner.call("POST", "/api/cards", {**card, "labels": labels})
        await owner.call("PATCH", "/api/dispatcher/config", {"enabled": True})
    return keys
