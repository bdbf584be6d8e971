import secrets
import subprocess

import pytest

from tests.connecting.project import Project


@pytest.fixture(scope="session")
def connecting_owner(instance):
    owner = instance.new_owner()
    owner.api.patch("/api/dispatcher/config", json={"enabled": True, "retry_seconds": 1}).raise_for_status()
    return owner


@pytest.fixture(scope="package")
def loopback_allowed(instance):
    assert "127.0.0.1" in instance.json("allow_webhook_host", "127.0.0.1")["hosts"]
    yield
    assert "127.0.0.1" not in instance.json("allow_webhook_host", "--remove", "127.0.0.1")["hosts"]


@pytest.fixture
def project(connecting_owner, tmp_path):
    with Project(connecting_owner, f"b{secrets.token_hex(4)}", tmp_path) as made:
        yield made


@pytest.fixture
def git():
    return lambda folder, *arguments: subprocess.run(["git", *arguments], cwd=folder, check=True, capture_output=True)
