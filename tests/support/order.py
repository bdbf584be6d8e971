"""Hands the longest files to xdist's workers first, so that they all finish at about the same time."""

import pytest

LONGEST_FIRST = [
    "tests/core/test_live.py",
    "tests/ops/test_backups.py",
    "tests/console/test_in_a_browser.py",
    "tests/bus/test_end_to_end.py",
    "tests/trust/test_faults.py",
    "tests/connecting/test_work.py",
    "tests/ops/check_packages.py",
    "tests/console/test_every_page.py",
    "tests/core/test_limits.py",
    "tests/trust/test_outages.py",
    "tests/ops/test_up.py",
    "tests/ops/test_deployment.py",
    "tests/trust/test_access.py",
    "tests/ops/test_demo.py",
    "tests/trust/test_schema.py",
    "tests/core/test_invariants.py",
    "tests/trust/test_secrets.py",
    "tests/plans/test_running.py",
    "tests/trust/test_limits.py",
    "tests/trust/test_metrics.py",
    "tests/connecting/test_webhooks.py",
]


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    if hasattr(config, "workerinput"):
        places = {path: place for place, path in enumerate(LONGEST_FIRST)}
        items.sort(key=lambda item: places.get(item.nodeid.partition("::")[0], len(places)))
