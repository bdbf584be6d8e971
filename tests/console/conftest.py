import pytest

from tests.console.browsing import Person
from tests.console.chromium import browser, me, page  # noqa: F401 (fixtures)


@pytest.fixture
def person(owner):
    return Person(owner)


@pytest.fixture
def admin(in_process):
    from tests.support.cast import Owner

    return Person(Owner("root", admin=True))
