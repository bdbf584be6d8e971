import pytest
from django.contrib.auth.models import User

from tests.bus.projects import Side


@pytest.fixture
def person(db):
    return User.objects.create(username="ada")


@pytest.fixture
def stranger(db):
    return User.objects.create(username="eve")


@pytest.fixture
def web(person):
    return Side(person, "web")


@pytest.fixture
def shop(person):
    return Side(person, "shop", name="The Shop")


@pytest.fixture
def link(web, shop):
    return web.link(shop)
