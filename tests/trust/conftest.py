import pytest

from tests.support.instance import Instance


@pytest.fixture(scope="module")
def own_instance_of_two(tmp_path_factory):
    """One module's instance, with two web processes, whose counts no other module's tests add to."""
    with Instance(tmp_path_factory.mktemp("instance"), web_processes=2) as running:
        yield running
