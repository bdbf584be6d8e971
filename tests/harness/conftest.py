import secrets

import pytest

from tests.harness.repos import Board


@pytest.fixture(scope="session")
def harness_owner(instance):
    owner = instance.new_owner()
    owner.api.patch("/api/dispatcher/config", json={"enabled": True, "retry_seconds": 1}).raise_for_status()
    return owner


@pytest.fixture
def board(harness_owner, tmp_path):
    with Board(harness_owner, f"b{secrets.token_hex(4)}", tmp_path) as made:
        yield made
