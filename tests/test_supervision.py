"""Restarts, time-outs, signals and bad disks, in real processes."""

import json
import os
import re
import shutil
import signal
import sys
from pathlib import Path

import psutil
import pytest

from bsp.cli import slurm
from bsp.cli.parser import build_parser
from bsp.coordinator import status
from bsp.errors import InputError
from tests.counting import expected, lay_out
from tests.kills import ranks_of, wait_for
from tests.libraries import library as library
from tests.processes import BSP, mpiexec, run, started

JOB = [
    "run",
    "count.py",
    "ring.txt",
    "-o",
    "out.csv",
    "--stats",
    "stats.json",
    "--status",
    "status",
]
KEPT = ["--checkpoint", "ck", "--checkpoint-every", 2]


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lay_out(tmp_path)


def ending(here):
    said = status.read(here / "status")
    return said["outcome"], said.get("attempts")


def resumed_from(here):
    assert (here / "out.csv").read_text() == expected()
    return json.loads((here / "stats.json").read_text())["resumed_from"]


def held(here, *command):
    (here / "hold").touch()
    return started(*command)


@pytest.mark.slow
def test_restarts_are_bounded_and_other_rank_counts_resume(here):
    (here / "die").touch()
    done = run(*BSP, *JOB, *KEPT, "-n", 2, "--restarts", 1)
    assert (done.returncode, ending(here)) == (1, ("died", "2"))
    assert "restart 1 of 1" in done.stderr and "no restart is left" in done.stderr
    (here / "die").unlink()
    with held(here, *BSP, *JOB, "--checkpoint", "ck", "-n", 3) as job:
        (here / "reached").unlink()
        wait_for((here / "reached").exists)
        ranks_of(job)[2].send_signal(signal.SIGUSR1)
        (here / "hold").unlink()
        assert "resuming from superstep 4" in job.communicate(timeout=60)[1]
    assert (job.returncode, ending(here)) == (75, ("stopped", "1"))
    assert run(*BSP, *JOB, *KEPT).returncode == 0
    assert resumed_from(here) == 5


@pytest.mark.parametrize(
    ("spoiled", "code", "outcome"), [("raise", 1, "error"), ("ring.txt", 2, "bad-input")]
)
def test_the_users_own_faults_are_not_retried(here, spoiled, code, outcome):
    (here / spoiled).write_text("1 2\n3\n")
    done = run(*BSP, *JOB, *KEPT, "-n", 2)
    assert (done.returncode, ending(here)) == (code, (outcome, "1"))


@pytest.mark.parametrize("victims", [[1], [0, 1]])
@pytest.mark.slow
def test_ranks_that_stop_answering_end_the_attempt(here, victims):
    with held(here, *BSP, *JOB, *KEPT, "-n", 2, "--timeout", "2s") as job:
        wait_for((here / "reached").exists)
        ranks = ranks_of(job)
        for rank in victims:
            ranks[rank].suspend()
        (here / "hold").unlink()
        errors = job.communicate(timeout=60)[1]
    assert "did not answer for 2 s; restart 1" in errors
    assert (job.returncode, resumed_from(here)) == (0, 4)
    assert not any(map(is_alive, ranks.values()))


def is_alive(process):
    try:
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize(
    ("send", "number"),
    [(os.killpg, signal.SIGINT), (os.kill, signal.SIGINT), (os.kill, signal.SIGKILL)],
)
@pytest.mark.slow
def test_no_process_is_left_behind(here, send, number):
    with held(here, *BSP, *JOB, *KEPT, "-n", 2) as job:
        wait_for((here / "reached").exists)
        children = psutil.Process(job.pid).children(recursive=True)
        send(job.pid, number)
        job.wait(30)
        if number == signal.SIGINT:
            assert (job.returncode, ending(here)) == (130, ("interrupted", "1"))
        wait_for(lambda: not any(map(is_alive, children)), 0 if number == signal.SIGINT else 10)
    (here / "hold").unlink()
    assert run(*BSP, *JOB, *KEPT, "-n", 1).returncode == 0
    assert resumed_from(here) == 4
    assert not list(here.glob(".bsp-*"))


@pytest.mark.parametrize("number", [signal.SIGUSR1, signal.SIGTERM])
@pytest.mark.parametrize("supervised", [True, False])
@pytest.mark.slow
def test_a_signal_checkpoints_at_the_next_barrier(here, number, supervised):
    command = [*BSP, *JOB, "--checkpoint", "ck"]
    command = [*command, "-n", 2] if supervised else [*mpiexec(2), *command]
    with held(here, *command) as job:
        wait_for((here / "reached").exists)
        for process in [job] if supervised else ranks_of(job).values():
            process.send_signal(number)
        wait_for(lambda: not supervised or any(here.glob(".bsp-*/stop")))
        run("sleep", 0.3)
        (here / "hold").unlink()
        job.communicate(timeout=60)
    assert (job.returncode, ending(here)[0]) == (75, "stopped")
    assert run(*BSP, *JOB, "--checkpoint", "ck").returncode == 0
    assert resumed_from(here) == 5


@pytest.mark.slow
def test_a_signal_before_the_ranks_have_loaded(here):
    with started(*BSP, *JOB, *KEPT, "-n", 2) as job:
        wait_for((here / "status").exists)
        job.send_signal(signal.SIGUSR1)
        job.communicate(timeout=60)
    assert job.returncode == 75
    assert "stored from the same input" in run(*BSP, *JOB, *KEPT).stderr
    assert resumed_from(here) == 0


@pytest.mark.slow
def test_two_live_jobs_cannot_share_a_folder(here):
    with held(here, *BSP, *JOB, *KEPT, "-n", 2) as job:
        wait_for((here / "reached").exists)
        second = run(*BSP, "run", "count.py", "ring.txt", *KEPT)
        (here / "hold").unlink()
        job.communicate(timeout=60)
    assert (second.returncode, job.returncode) == (2, 0)
    assert "ck is in use by another job" in second.stderr


@pytest.mark.slow
def test_a_launched_script_resumes_in_its_second_run(here):
    (here / "work.py").write_text(
        "import os, bsp, count\n"
        "graph = bsp.read('ring.txt')\n"
        "first = bsp.algorithms.cdlp(graph, iterations=3)\n"
        "second = bsp.run(count.Count, graph)\n"
        "second.write('out.csv')\n"
        "print('resumed', first.stats['resumed_from'], second.stats['resumed_from'])"
    )
    with held(here, *BSP, "launch", "-n", 2, *KEPT, "work.py") as job:
        wait_for((here / "reached").exists)
        ranks_of(job)[0].kill()
        (here / "hold").unlink()
        output, _ = job.communicate(timeout=60)
    assert (job.returncode, output.splitlines()[-1]) == (0, "resumed 3 4")
    assert (here / "out.csv").read_text() == expected()


@pytest.mark.slow
def test_a_full_disk_and_a_read_only_one_lose_nothing(here):
    private = ["unshare", "--map-root-user", "--mount"]
    if not shutil.which("unshare") or run(*private, "true").returncode:
        (pytest.fail if os.environ.get("CI") else pytest.skip)("needs a mount namespace")
    script = """
        mkdir ck && mount -t tmpfs -o size=1m,mode=700 tmpfs ck || exit
        touch die; "$@" --restarts 0 2>/dev/null >&2; rm die
        ls ck/run-* > before
        head -c 2m /dev/zero > ck/filler 2>/dev/null; truncate -s -4096 ck/filler
        "$@"; echo "full $?"
        rm ck/filler; mount -o remount,ro ck
        "$@"; echo "read-only $?"
        mount -o remount,rw ck
        ls ck/run-* | cmp - before && "$@"
    """
    done = run(*private, "sh", "-c", script, "sh", *BSP, *JOB, *KEPT, "-n", 2)
    assert (done.returncode, done.stdout) == (0, "full 2\nread-only 2\n"), done.stderr
    assert "No space left on device" in done.stderr and "Read-only file system" in done.stderr
    assert resumed_from(here) == 4


@pytest.mark.slow
def test_a_bare_launch_holds_no_port_and_no_named_memory(here, library):
    with held(here, library.mpiexec, "-n", 2, *BSP, *JOB) as job:
        wait_for((here / "reached").exists)
        first, second = ranks_of(job).values()
        shared = [
            x.path for x in first.memory_maps() if re.search("/dev/shm/(mpich|vader|sm)_", x.path)
        ]
        assert shared and not any(Path(x).exists() and Path(x).stat().st_size for x in shared)
        ends = [
            {(x.laddr, x.raddr) for x in rank.net_connections("tcp")} for rank in (first, second)
        ]
        links = ends[0] & {pair[::-1] for pair in ends[1]}
        assert sum(near.ip == far.ip == "127.0.0.1" for near, far in links) >= 2
        assert not {(end, ()) for link in links for end in link if end.ip == "127.0.0.1"} & (
            ends[0] | ends[1]
        )
        (here / "hold").unlink()
        errors = job.communicate(timeout=60)[1]
    assert job.returncode == 0 and "unlink" not in errors
    assert not any(Path(x).exists() for x in shared)


def test_doctor(here):
    done = run(*BSP, "doctor")
    report = {line[:17].strip(): line[17:] for line in done.stdout.splitlines()}
    assert (done.returncode, report["ranks"], report["hosts"]) == (
        0,
        "2",
        f"{os.uname().nodename} (2)",
    )
    assert "libmpi" in report["MPI library"] and report["exchange"].startswith("ok; ")


def test_a_launcher_of_the_other_library_is_refused_once(here):
    if "MPICH" not in run(
        sys.executable, "-m", "mpi4py", "--mpi-lib-version"
    ).stdout or not shutil.which("mpiexec.openmpi"):
        pytest.skip("needs the mpich wheel, and Debian's Open MPI beside it")
    done = run(*BSP, *JOB, "-n", 2, env={"BSP_LAUNCHER": "mpiexec.openmpi"})
    assert (done.returncode, ending(here)) == (2, ("bad-input", "1"))
    assert done.stderr.count("srun --mpi=pmi2") == 1 and not (here / "out.csv").exists()


def test_a_filled_script_keeps_every_word(here):
    name = "a 'b\" $(touch x) `touch x` \\1 &\n#SBATCH --time=1.txt"
    (here / "ring.txt").rename(here / name)
    script = run(
        *BSP, "slurm", "-n", 2, "--time", "5", "run", "count.py", name, "-o", "out.csv"
    ).stdout
    assert "\n#SBATCH --time=5\n#SBATCH --ntasks=2\nset -u\n" in script
    assert run("bash", "-c", script, env={"SLURM_NTASKS": "2"}).returncode == 0
    assert (here / "out.csv").read_text() == expected() and not (here / "x").exists()


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["--partition", "a b", "info", "ring.txt"], "letters, digits"),
        (
            ["--sweep", "1,2", "run", "cdlp", "ring.txt", "--iterations", "{}", "-o", "o.csv"],
            "would all write o.csv",
        ),
        (["--sweep", "a,b", "stream", "{}.csv", "--store", "s"], "would all write s"),
        (["run", "cdlp"], "required: INPUT"),
    ],
)
def test_bsp_slurm_refuses(words, message, capsys):
    with pytest.raises((InputError, SystemExit)) as refusal:
        slurm.script(build_parser().parse_args(["slurm", *words]))
    assert message in f"{refusal.value} {capsys.readouterr().err}"
