import pytest

from tests.commands.laptop import Laptop


@pytest.fixture
def account(instance):
    return instance.new_owner()


@pytest.fixture
def laptop(tmp_path, account):
    """Knows only a URL and a token."""
    return Laptop(tmp_path, DISPATCHER_URL=account.instance.url, DISPATCHER_OWNER_TOKEN=account.token)
