import pytest

from tests.teams.test_random_nights import play


@pytest.mark.timeout(600)
def test_the_rules_hold_over_many_nights(owner, clock):
    play(owner, clock, range(6, 21))
