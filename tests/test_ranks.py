"""Far more ranks than cores give one rank's answers, and failures on ranks are told by name."""

import sys

import pytest

from tests.everything import assert_same_files, one_rank_answers
from tests.processes import BSP, ROOT, mpiexec, run

FAILING = """
import pytest, tests.ranks
from bsp.partition.runtime.world import communicator
pytestmark, tests.ranks.PATIENCE_SECONDS = pytest.mark.mpi, 1

def test_on_the_last_rank():
    assert communicator().rank == 0

def test_that_passes():
    assert communicator().total(1) == 2

def test_while_the_other_waits():
    assert communicator().rank == 0
    communicator().total(1)
"""


@pytest.mark.slow
@pytest.mark.parametrize(("ranks", "partition"), [(16, "range"), (64, "hash")])
def test_many_ranks_equal_one(ranks, partition, tmp_path):
    script = ROOT / "tests" / "everything.py"
    done = run(*BSP, "launch", "-n", ranks, script, partition, cwd=tmp_path, timeout=280)
    assert done.returncode == 0, done.stderr
    assert_same_files(tmp_path, one_rank_answers(tmp_path / "alone"))


def test_a_failure_on_one_rank_is_shown_by_name(tmp_path):
    (tmp_path / "test_it.py").write_text(FAILING)
    command = sys.executable, "-m", "pytest", "-v", "-p", "tests.ranks", "--with-mpi", tmp_path
    done = run(*mpiexec(2), *command, "--color=no", cwd=ROOT)
    assert done.returncode != 0
    assert done.stdout.count("test_on_the_last_rank FAILED") == 1
    assert done.stdout.count("test_that_passes PASSED") == 1
    assert "test_while_the_other_waits, on rank 1" in done.stderr
