"""Every change to links, tokens and questions. Call these inside `core.change.change`."""

from bus.lifecycle.projects import link, mint_token, set_daily_limit, unlink
from bus.lifecycle.questions import answer, ask, close

__all__ = ["answer", "ask", "close", "link", "mint_token", "set_daily_limit", "unlink"]
