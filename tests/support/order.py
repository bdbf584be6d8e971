"""Hands the longest files to xdist's workers first, so that they all finish at about the same time."""

import pytest

LONGEST_FIRST = [
    "tests/clients/check_work.py",
    "tests/commands/check_docs.py",
    "tests/clients/check_adapters.py",
    "tests/ops/test_backups.py",
    "tests/console/check_browser.py",
    "tests/harness/check_crashes.py",
    "tests/clients/check_run.py",
    "tests/clients/check_teams.py",
    "tests/trust/check_faults.py",
    "tests/core/check_invariants.py",
    "tests/core/test_live.py",
    "tests/harness/check_repos.py",
    "tests/core/check_random_nights.py",
    "tests/console/test_every_page.py",
    "tests/members/check_roles.py",
    "tests/console/test_in_a_browser.py",
    "tests/harness/check_jobs.py",
    "tests/commands/check_run.py",
    "tests/ops/check_packages.py",
    "tests/connecting/test_work.py",
    "tests/platform/check_operations.py",
    "tests/trust/test_faults.py",
    "tests/core/test_invariants.py",
    "tests/harness/check_submodules.py",
    "tests/bus/test_end_to_end.py",
    "tests/ops/test_demo.py",
    "tests/jobs/check_apart.py",
    "tests/jobs/check_idle_cards.py",
    "tests/ops/test_up.py",
    "tests/trust/test_outages.py",
    "tests/platform/check_pgbouncer.py",
    "tests/core/test_limits.py",
    "tests/members/test_console.py",
    "tests/harness/test_landing.py",
    "tests/commands/test_run.py",
    "tests/trust/test_schema.py",
    "tests/harness/check_teams.py",
    "tests/ops/test_deployment.py",
    "tests/console/check_tls.py",
]


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    if hasattr(config, "workerinput"):
        places = {path: place for place, path in enumerate(LONGEST_FIRST)}
        items.sort(key=lambda item: places.get(item.nodeid.partition("::")[0], len(places)))
