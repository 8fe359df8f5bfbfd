"""A pytest plugin for several ranks: one report, with each failure on any rank under its name.

`python -m tests.ranks RANKS [PYTEST'S ARGUMENTS]` starts them. With BSP_TEST_HALF set to 0 or 1,
they take every other test and every other core, so that two such runs fill a machine side by side.
"""

import io
import os
import sys
import time

import pytest

from bsp.partition.runtime.world import communicator
from tests.processes import OPEN_MPI_SETTINGS, mpiexec

PATIENCE_SECONDS = 20  # for the other ranks to reach the end of a test that failed on this one
MEETINGS = pytest.StashKey()
HALF = os.environ.get("BSP_TEST_HALF")


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(items):
    yield
    if HALF:
        items[:] = items[int(HALF) :: 2]


@pytest.hookimpl(tryfirst=True)
def pytest_sessionstart(session):
    config = session.config
    if config.getoption("with_mpi") and communicator().size > 1:
        from mpi4py import MPI

        config.stash[MEETINGS] = MPI.COMM_WORLD.Dup()
        if MPI.COMM_WORLD.rank:
            config.get_terminal_writer()._file = io.StringIO()


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item):
    report = yield
    if (ranks := item.config.stash.get(MEETINGS, None)) is None:
        return report
    meeting, deadline = ranks.Ibarrier(), time.monotonic() + PATIENCE_SECONDS
    while not meeting.Test():
        os.sched_yield()
        if report.failed and time.monotonic() > deadline:  # they wait for this rank in the test
            print(f"\n{report.longreprtext}", file=sys.__stderr__)
            print(f"FAILED {item.nodeid}, on rank {ranks.rank}", file=sys.__stderr__, flush=True)
            time.sleep(0.5)  # an abort drops what the launcher has not yet passed on
            ranks.Abort(1)
    failures = ranks.allgather(report.failed and f"On rank {ranks.rank}:\n{report.longreprtext}")
    if any(failures) and not report.failed:
        report.outcome, report.longrepr = "failed", next(filter(None, failures))
    return report


if __name__ == "__main__":
    if HALF:
        cores = sorted(os.sched_getaffinity(0))
        os.sched_setaffinity(0, cores[int(HALF) :: 2] or cores)
        os.environ.update(OMPI_MCA_mpi_yield_when_idle="1")
    # The default time-out is a signal, which would not end a rank that waits in MPI.
    options = ["-q", "-p", "no:cacheprovider", "--timeout-method", "thread", *sys.argv[2:]]
    command = [*mpiexec(sys.argv[1]), sys.executable, "-m", "pytest", *options]
    os.execve(command[0], command, OPEN_MPI_SETTINGS | dict(os.environ))
