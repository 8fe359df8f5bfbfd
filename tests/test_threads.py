"""A rank's threads: how many there are, and that no result depends on them."""

import json
import os
import sys
import threading
import time

import numpy as np
import pytest

import bsp
from bsp.kernels import threads
from bsp.partition.runtime import cgroups, cores, launch
from bsp.partition.runtime.membership import Place
from tests.processes import BSP, mpiexec, run

CORES = len(cores.allowed())
COUNTS = """
import polars as pl
import bsp
{}
graph = bsp.from_edges([(1, 2)])
print("%d %d;" % (bsp.algorithms.degrees(graph).stats["threads"], pl.thread_pool_size()), end="")
"""


@pytest.fixture
def plain(monkeypatch):
    """No setting from outside."""
    slurm = "SLURM_CPUS_PER_TASK", "SLURM_CPUS_ON_NODE"
    for name in (cores.CHOSEN, cores.OURS, *cores.LIBRARIES, *slurm):
        monkeypatch.delenv(name, raising=False)


@pytest.fixture
def five():
    bsp.set_threads(5)
    yield
    bsp.set_threads(None)


@pytest.mark.parametrize("seed", range(5))
def test_pieces_cover_their_work_evenly(monkeypatch, seed):
    monkeypatch.setattr(threads, "PIECE_ITEMS", 7)
    rng = np.random.default_rng(seed)
    lengths = rng.zipf(2, rng.integers(10**seed)).clip(max=500) - 1
    offsets = 11 + np.r_[0, np.cumsum(lengths)]
    for pieces in threads.cut(len(lengths)), threads.cut_rows(offsets):
        assert [x.start for x in pieces] + [len(lengths)] == [0] + [x.stop for x in pieces]
    sizes = [(lengths[rows] + 1).sum() for rows in pieces]
    assert max(sizes) <= max(14, sum(sizes) / threads.MOST_PIECES) + lengths.max(initial=0) + 2


def test_pieces_run_at_once_and_keep_their_order(five):
    meeting = threading.Barrier(5, timeout=20)

    def work(number):
        meeting.wait()
        return threads.each(abs, [-number, number])

    assert threads.each(work, range(10)) == [[n, n] for n in range(10)]


def test_the_first_error_is_raised_once_all_pieces_have_stopped(five):
    running = []

    def work(number):
        running.append(number)
        time.sleep(0.05 * (number == 1) + 0.1 * (number == 0))
        running.remove(number)
        if number:
            raise ValueError(number)

    with pytest.raises(ValueError, match=r"^1$"):
        threads.each(work, range(50))
    assert not running


def test_pieces_have_the_callers_numpy_settings(five):
    meeting = threading.Barrier(5, timeout=20)
    with np.errstate(over="raise"):
        found = threads.each(lambda _: (meeting.wait(), np.geterr()["over"])[1], range(5))
    assert found == ["raise"] * 5


@pytest.mark.parametrize(
    ("masks", "variables", "quota", "expected"),
    [
        ([range(64)], {}, None, 64),
        ([range(8)] * 3, {}, None, 2),
        ([range(8), range(8, 16)], {}, None, 8),
        ([range(8), range(8), range(8, 16)], {}, None, 4),
        ([range(2)] * 5, {}, None, 1),
        ([range(64)] * 2, {"SLURM_CPUS_PER_TASK": "6", "SLURM_CPUS_ON_NODE": "24"}, None, 6),
        ([range(64)] * 4, {"SLURM_CPUS_PER_TASK": "8", "SLURM_CPUS_ON_NODE": "8"}, None, 2),
        ([range(64)] * 2, {}, ("0::/job", {"job/cpu.max": "650000 100000"}), 3),
        ([range(4)], {}, ("0::/job", {"job/cpu.max": "max 100000"}), 4),
        (
            [range(64)],
            {},
            (
                "2:cpu,cpuacct:/a/b",
                {
                    "cpu,cpuacct/a/b/cpu.cfs_quota_us": "-1\n",
                    "cpu,cpuacct/a/b/cpu.cfs_period_us": "100\n",
                    "cpu,cpuacct/a/cpu.cfs_quota_us": "500\n",
                    "cpu,cpuacct/a/cpu.cfs_period_us": "100\n",
                },
            ),
            5,
        ),
        ([range(4)] * 2, {"BSP_THREADS": "7", "SLURM_CPUS_PER_TASK": "2"}, None, 7),
    ],
)
def test_a_ranks_share(plain, monkeypatch, tmp_path, masks, variables, quota, expected):
    membership, files = quota or ("0::/", {})
    for name, text in (files | {"own": membership}).items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    monkeypatch.setattr(cgroups, "ROOT", tmp_path)
    monkeypatch.setattr(cgroups, "MEMBERSHIP", tmp_path / "own")
    monkeypatch.setattr(launch, "place", Place(0, len(masks), len(masks)))
    monkeypatch.setattr(cores, "allowed", lambda: set(masks[0]))
    monkeypatch.setattr(cores, "_masks", [*map(set, masks)])
    monkeypatch.setattr(os, "environ", os.environ | variables)
    assert cores.wanted()[0] == expected


@pytest.mark.parametrize(
    ("before", "line", "variables", "expected"),
    [
        ([], "", {"BSP_THREADS": "3"}, "3 3;"),
        ([], "bsp.set_threads(4)", {"BSP_THREADS": "3"}, "4 4;"),
        ([], "", {"BSP_THREADS": "3", "POLARS_MAX_THREADS": "5"}, "3 5;"),
        (["taskset", "-c", min(cores.allowed())], "", {}, "1 1;"),
    ],
)
def test_polars_gets_as_many(plain, before, line, variables, expected):
    done = run(*before, sys.executable, "-P", "-c", COUNTS.format(line), env=variables)
    assert done.stdout == expected, done.stderr


def test_ranks_share_the_cores_that_one_process_has(plain, tmp_path):
    (script := tmp_path / "counts.py").write_text(COUNTS.format(""))
    alone = int(run(sys.executable, "-P", script).stdout.split()[0])
    assert alone == min(CORES, cores.wanted()[0])
    half = f"{max(alone // 2, 1)} {max(alone // 2, 1)};"
    assert run(*mpiexec(2), sys.executable, "-P", script).stdout == half * 2
    assert run(*BSP, "launch", "-n", 2, script).stdout == half


def test_the_option_reaches_ranks_and_stats(tmp_path):
    (tmp_path / "g.txt").write_text("1 2\n")
    words = "run", "degrees", "g.txt", "-n", 2, "--threads", 3, "--stats", "stats.json"
    assert run(*BSP, *words, cwd=tmp_path, env={"BSP_THREADS": "9"}).returncode == 0
    assert json.loads((tmp_path / "stats.json").read_text())["threads"] == 3


@pytest.mark.parametrize("n", [0, -1, 2.0, "2", 1025])
def test_a_bad_number_is_refused(n):
    with pytest.raises(bsp.InputError, match="from 1 to 1,024"):
        bsp.set_threads(n)


def test_a_bad_variable_is_refused():
    done = run(*BSP, "doctor", env={"BSP_THREADS": "all"})
    assert (done.returncode, done.stderr.count("BSP_THREADS must be")) == (2, 1)


def test_doctor_and_slurm_know_of_threads():
    said = run(*BSP, "doctor", "-n", 2, "--threads", CORES + 1).stdout
    assert f"threads a rank   {CORES + 1}, by --threads" in said
    assert "warning" in said
    job = "run", "degrees", "g.txt"
    for words in ["--threads", 6, *job], ["--cpus-per-task", 6, *job], [*job, "--threads", 6]:
        assert "#SBATCH --cpus-per-task=6\n" in run(*BSP, "slurm", *words).stdout
    assert "one number" in run(*BSP, "slurm", "--cpus-per-task", 2, *job, "--threads", 6).stderr
