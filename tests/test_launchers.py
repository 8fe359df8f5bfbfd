"""Which processes are a job's ranks. tests/slurm has the same under a real Slurm."""

import json
import sys

import pytest

from bsp.coordinator import status
from tests.libraries import library as library
from tests.libraries import library_called
from tests.processes import BSP, ROOT, mpiexec, run

# What `bsp.read` would join, without loading what it needs.
SIZE = "from bsp.partition.runtime.world import communicator as c; print(f'{c().size}\\n', end='')"
PROBE = [sys.executable, "-P", "-c", SIZE]
STEP = {"SLURM_STEP_ID": "0", "SLURM_PROCID": "0", "SLURM_STEP_NUM_TASKS": "4"}
STALE = [
    STEP,
    {"SLURM_STEP_NUM_TASKS": "4"},
    {"PMI_SIZE": "1", "PMI_RANK": "0", "PMI_FD": "10"},
    STEP | {"PMI_SIZE": "4", "PMI_RANK": "0", "PMI_FD": "1"},
    {"OMPI_COMM_WORLD_SIZE": "4", "OMPI_COMM_WORLD_RANK": "1"},
]


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "g.txt").write_text("1 2\n2 3\n")
    (tmp_path / "size.py").write_text(SIZE)
    return tmp_path


def sizes(*command, **settings):
    done = run(*command, **settings)
    assert done.returncode == 0, done.stderr
    return [int(line) for line in done.stdout.split()]


@pytest.mark.parametrize("stale", STALE)
def test_a_plain_command_among_stale_variables_needs_no_mpi(stale):
    assert sizes(*PROBE, env=stale | {"MPI4PY_LIBMPI": "/nowhere"}) == [1]


@pytest.mark.slow
@pytest.mark.parametrize("stale", STALE[2:4])
def test_a_launcher_among_stale_variables_starts_one_job(library, stale):
    assert sizes(*BSP, "launch", "-n", 2, "size.py", env=stale) == [2]
    assert sizes(library.mpiexec, "-n", 2, "sh", "-c", '"$@"; true', "sh", *PROBE, env=stale) == [
        2,
        2,
    ]


@pytest.mark.slow
def test_hydras_port_gives_one_job_or_a_refusal(library):
    if not (own := library_called("own")).is_mpich:
        pytest.skip("needs the mpich wheel")
    hydra = f"{own.mpiexec} -pmi-port"
    for done in (
        run(*hydra.split(), "-n", 2, *BSP, "launch", "size.py", env=STALE[2]),
        run(*BSP, "launch", "-n", 2, "size.py", env={"BSP_LAUNCHER": hydra}),
    ):
        assert (done.returncode, done.stdout) == ((0, "2\n") if library.is_mpich else (2, ""))
        assert library.is_mpich or done.stderr.count("they do not match") == 1


def test_a_launcher_that_starts_no_job_of_the_size_asked_for_is_refused(here):
    (here / "one").write_text('#!/bin/sh\nshift 2; exec "$@"\n')
    (here / "one").chmod(0o755)
    done = run(*BSP, "launch", "-n", 2, "size.py", env={"BSP_LAUNCHER": "./one"})
    assert (done.returncode, done.stdout) == (2, "") and "they do not match" in done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("parent", ["import bsp", "from mpi4py import MPI"])
def test_a_ranks_child_is_no_rank(library, parent):
    code = f"{parent}; import subprocess; subprocess.run({PROBE}, close_fds=False, check=True)"
    assert sizes(library.mpiexec, "-n", 2, sys.executable, "-c", code) == [1, 1]


@pytest.mark.slow
def test_a_job_that_a_rank_starts_shares_nothing_with_its_own(here, library):
    (here / "outer.py").write_text(
        "import os, pathlib, subprocess, bsp\n"
        "from bsp.partition.runtime.world import communicator\n"
        "if communicator().rank == 0:\n"
        f"    subprocess.run({BSP} + 'run degrees g.txt -o out.csv --stats one.json'.split())\n"
        f"    subprocess.run({BSP} + 'launch -n 2 size.py'.split())\n"
        "    said = next(pathlib.Path().glob('.bsp-*/status-0')).read_text()\n"
        "    print(int('running' in said))\n"
    )
    kept = ["--checkpoint", "ck", "--status", "status"]
    assert sizes(*BSP, "launch", "-n", 2, *kept, "outer.py") == [2, 1]
    assert json.loads((here / "one.json").read_text())["ranks"] == 1
    assert not list(here.glob("ck/run-*")) and status.read(here / "status")["outcome"] == "done"


def test_a_notebooks_kernel_and_its_commands_are_one_rank(here, monkeypatch):
    monkeypatch.setenv("PYTHONPATH", str(here))
    (here / "ipykernel_launcher.py").write_text(f"import os; os.spawnv(0, {PROBE[0]!r}, {PROBE})")
    assert sizes(*mpiexec(2), sys.executable, "-m", "ipykernel_launcher") == [1, 1]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("info g.txt --restarts 2", "--restarts needs -n"),
        ("info g.txt -n 2 --restarts -1", "0 or more"),
        ("info g.txt --timeout 5m", "so it needs -n"),
        ("info g.txt --host-timeout 5m", "so it needs -n"),
        ("info g.txt -n 2 --host-timeout 1s", "from 2s to 1d"),
        ("info g.txt --status nowhere/status", "folder is missing"),
        ("run degrees g.txt -n 2 --restarts 1 -o -", "cannot be taken back"),
        ("stream - --store s -n 2 --restarts 1", "cannot be read again"),
        ("cube c/ g.txt -o c -n 2 --restarts 1", "same data twice"),
        ("summarize g.txt --checkpoint ck --checkpoint-every 2", "single step"),
        ("slurm run degrees g.txt --checkpoint-every 2", "needs --checkpoint"),
    ],
)
def test_an_option_without_effect_is_refused(words, message):
    done = run(*BSP, *words.split())
    assert (done.returncode, done.stdout) == (2, "") and message in done.stderr


def test_a_command_loads_no_files_of_the_others(here):
    """Every rank opens them, perhaps on a shared file system."""
    job = "import atexit, sys; atexit.register(lambda: print(*sys.modules)); import bsp.__main__"
    done = run(sys.executable, "-P", "-c", job, "run", "pagerank", "g.txt", "-o", "out.csv")
    loaded = set(done.stdout.split())
    assert done.returncode == 0 and "bsp.cli.run" in loaded, done.stderr
    assert not loaded & {"bsp.streaming", "bsp.reports", "lark", "numba", "matplotlib"}


def test_a_program_without_init_runs_from_the_command(here):
    source = (ROOT / "examples" / "partition" / "walks.py").read_text()
    init = source[source.index("def __init__") : source.index("\n\n    def prepare")]
    (here / "walks.py").write_text(source.replace(init, "length = 2"))
    done = run(*BSP, "run", "walks.py", "g.txt", "--checkpoint", "ck", "-o", "-")
    assert done.stdout.split() == ["id,walks", "1,0.0", "2,0.0", "3,1.0"], done.stderr
