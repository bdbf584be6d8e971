import pytest

from tests.core.test_invariants import examples, play


@pytest.mark.timeout(900)
@examples(25)
def test_the_rules_hold_after_many_more_sequences(owner, clock, sequence):
    play(owner, clock, sequence)
