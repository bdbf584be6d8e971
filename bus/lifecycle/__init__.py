"""Every change to links, tokens and questions. Call these inside `core.change.change`."""

from bus.lifecycle.projects import add_repo, link, mint_token, remove_repo, set_daily_limit, unlink
from bus.lifecycle.questions import answer, ask, close

__all__ = ["add_repo", "answer", "ask", "close", "link", "mint_token", "remove_repo", "set_daily_limit", "unlink"]
