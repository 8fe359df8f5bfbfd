"""tests/collective runs on one rank as part of the suite, and here again on real ranks."""

import sys

import pytest

from tests.processes import ROOT, mpiexec, run

PYTEST = [
    sys.executable,
    "-m",
    "mpi4py",
    "-m",
    "pytest",
    "-xq",
    "--color=no",
    "-p",
    "no:cacheprovider",
]


@pytest.mark.timeout(600)
@pytest.mark.parametrize("ranks", [2, 3, 4])
def test_collective_suite(ranks):
    done = run(*mpiexec(ranks), *PYTEST, "tests/collective", cwd=ROOT, timeout=580)
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr[-2000:]
    assert done.stdout.count(" passed") == ranks
