"""A pytest plugin for NetworkX's own tests on bsp's backend: `make test-networkx`.

NetworkX expects a test to fail once it calls what the backend lacks or declines. So the count that
matters is of the tests that passed, and in which an algorithm of bsp ran.
"""

from collections import Counter

import pytest

from bsp.engine import loop

OTHER_DRAWS = "it expects the communities that NetworkX's own random numbers give for a seed"
EXPECTED = {
    "test_louvain::test_karate_club_partition": OTHER_DRAWS,
    "test_louvain::test_undirected_selfloops": OTHER_DRAWS,
    "test_dag::test_topological_sort6": "bsp finds the order at once, so no later change upsets it",
}

outcomes, jobs = Counter(), []


def pytest_configure():
    supersteps = loop.supersteps

    def counted(program, *rest):
        jobs.append(program.name)
        return supersteps(program, *rest)

    loop.supersteps = counted


def pytest_collection_modifyitems(items):
    for item in items:
        if reason := EXPECTED.get(f"{item.path.stem}::{item.originalname}"):
            item.add_marker(pytest.mark.xfail(reason=reason, strict=True))


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport():
    report = yield
    if report.when == "call":
        report.user_properties.append(("jobs", len(jobs)))
        jobs.clear()
    return report


def pytest_runtest_logreport(report):
    if dict(report.user_properties).get("jobs") and report.when == "call":
        outcomes["xfailed" if hasattr(report, "wasxfail") else report.outcome] += 1


def pytest_terminal_summary(terminalreporter):
    terminalreporter.write_line(f"In which an algorithm of bsp ran: {dict(outcomes)}")
