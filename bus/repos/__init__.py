"""The repositories in which projects' agents work."""

from bus.repos.entries import State, state_of
from bus.repos.git_status import GitStatus, git_status

__all__ = ["GitStatus", "State", "git_status", "state_of"]
