"""Hands the longest files to xdist's workers first, so that they all finish at about the same time."""

import pytest

LONGEST_FIRST = [
    "tests/clients/check_work.py",
    "tests/commands/check_docs.py",
    "tests/ops/test_backups.py",
    "tests/clients/check_adapters.py",
    "tests/core/check_invariants.py",
    "tests/console/check_browser.py",
    "tests/core/test_live.py",
    "tests/clients/check_run.py",
    "tests/core/check_random_nights.py",
    "tests/console/test_in_a_browser.py",
    "tests/trust/check_faults.py",
    "tests/clients/check_teams.py",
    "tests/harness/check_crashes.py",
    "tests/commands/check_run.py",
    "tests/connecting/test_work.py",
    "tests/harness/check_jobs.py",
    "tests/harness/check_repos.py",
    "tests/ops/check_packages.py",
    "tests/members/check_roles.py",
    "tests/bus/test_end_to_end.py",
    "tests/trust/test_outages.py",
    "tests/core/test_invariants.py",
    "tests/platform/check_operations.py",
    "tests/trust/test_faults.py",
    "tests/console/test_every_page.py",
    "tests/trust/test_schema.py",
    "tests/core/test_limits.py",
    "tests/ops/test_demo.py",
    "tests/ops/test_up.py",
    "tests/members/test_console.py",
]


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    if hasattr(config, "workerinput"):
        places = {path: place for place, path in enumerate(LONGEST_FIRST)}
        items.sort(key=lambda item: places.get(item.nodeid.partition("::")[0], len(places)))
