"""The faults that outlast a lease, under the default `max_attempts`."""

import pytest

from tests.trust.faults import checker, strikes
from tests.trust.faults.trial import Trial


@pytest.mark.timeout(400)
def test_no_healthy_card_is_charged_for_a_long_fault(own_instance_of_two):
    faults = ["break an agent", *(kind for kind in strikes.STRIKES if "lease" in kind), "a neighbour's bulk edit"]
    evidence = Trial(own_instance_of_two.admin, cards=300, seed=1, longest_fault=2).run(faults)
    assert checker.breaches(evidence) == []
    assert {"card.attempt_refunded", "agent.tripped"} <= {entry["action"] for entry in evidence["audit"]}
