"""A pytest plug-in that ends the output with `N passed, N failed[, N skipped]`."""

from collections import Counter

import pytest

outcomes = {}


def pytest_runtest_logreport(report):
    # A test reports its set-up, its call and its teardown, and counts once, as the worst of them.
    if report.failed:
        outcomes[report.nodeid] = "failed"
    elif report.skipped or report.when == "call":
        outcomes.setdefault(report.nodeid, report.outcome)


def pytest_collectreport(report):
    if not report.passed:
        outcomes[report.nodeid] = report.outcome


@pytest.hookimpl(trylast=True)
def pytest_unconfigure(config):
    if hasattr(config, "workerinput"):  # A parallel worker sees only its own share.
        return
    counts = Counter(outcomes.values())
    skipped = f", {counts['skipped']} skipped" if counts["skipped"] else ""
    print(f"{counts['passed']} passed, {counts['failed']} failed{skipped}")
