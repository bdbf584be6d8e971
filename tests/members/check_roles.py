"""The slow sweeps of the console, for the roles that test_console.py leaves out."""

import pytest

from tests.members.test_console import (  # noqa: F401
    furnished,
    test_a_press_does_for_a_role_what_it_does_for_the_owner_or_nothing,
    test_pages_show_a_role_no_secret_and_no_control_that_it_cannot_use,
)


@pytest.fixture(params=["reviewer", "manager"])
def role(request):
    return request.param
