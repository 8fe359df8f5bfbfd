"""tests/collective runs on one rank as part of the suite, and here again on real ranks."""

import sys

import pytest

from tests.everything import assert_same_files, one_rank_answers
from tests.processes import BSP, ROOT, mpiexec, run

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
# Ranks that outnumber the cores are slow, so the largest count takes only the core.
CORE = ["-k", "test_rank_counts or test_graph.py"]


@pytest.mark.timeout(900)
@pytest.mark.parametrize("ranks", [2, 3, 4])
def test_collective_suite(ranks):
    chosen = ["tests/collective", *CORE * (ranks == 4)]
    done = run(*mpiexec(ranks), *PYTEST, *chosen, cwd=ROOT, timeout=880)
    assert done.returncode == 0, done.stdout[-6000:] + done.stderr[-2000:]
    assert done.stdout.count(" passed") == ranks


@pytest.mark.parametrize(("ranks", "partition"), [(16, "range"), (64, "hash")])
def test_many_ranks_equal_one(ranks, partition, tmp_path):
    script = ROOT / "tests" / "everything.py"
    done = run(*BSP, "launch", "-n", ranks, script, partition, cwd=tmp_path, timeout=280)
    assert done.returncode == 0, done.stderr
    assert_same_files(tmp_path, one_rank_answers(tmp_path / "alone"))
