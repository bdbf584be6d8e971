import pytest


@pytest.fixture
def pair(owner):
    """Ada and Bob, who both work and review on "main"."""
    agents = owner.agent("ada"), owner.agent("bob")
    owner.patch("boards/main", review=True, reviewers=["ada", "bob"])
    return agents
