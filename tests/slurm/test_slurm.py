"""The batch scripts, through sbatch and srun."""

import json
import time

import psutil
import pytest

from tests.counting import expected, lay_out
from tests.kills import wait_for
from tests.processes import BSP, ROOT, run

JOB = ["run", "count.py", "ring.txt", "-o", "out.csv", "--stats", "stats.json"]
KEPT = [*JOB, "--checkpoint", "ck"]
ENDED = ("COMPLETED", "FAILED", "CANCELLED", "TIMEOUT")


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield lay_out(tmp_path)
    print(*(log.read_text() for log in tmp_path.glob("slurm-*.out")))


def submit(*words, env=None):
    done = run("sbatch", "--parsable", *words, env=env)
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()


def script(name):
    return ["--ntasks", 2, ROOT / "slurm" / f"{name}.sbatch"]


def states(job):
    time.sleep(0.1)
    return run("squeue", "-h", "-t", "all", "-r", "-j", job, "-o", "%T").stdout.split()


def end_of(job):
    def ended():
        found = set(states(job))
        return found.issubset(ENDED) and found

    return wait_for(ended, 150)


def finished(here):
    assert (here / "out.csv").read_text() == expected()
    stats = json.loads((here / "stats.json").read_text())
    return stats["ranks"], stats["resumed_from"]


def held(here, *words, env=None):
    (here / "hold").touch()
    job = submit(*words, env=env)
    wait_for((here / "reached").exists)
    return job


def release_once_asked(here):
    wait_for(lambda: any(here.glob(".bsp-*/stop")))
    time.sleep(0.3)
    (here / "hold").unlink()


def test_srun(here):
    assert run("srun", "-n", 3, "--mpi=pmi2", "-K", *BSP, *JOB).returncode == 0
    assert finished(here) == (3, None)


def test_srun_with_the_wrong_plugin_is_refused(here):
    done = run("srun", "-n", 2, "--mpi=none", *BSP, *JOB)
    assert (done.returncode, done.stderr.count("--mpi=pmi2")) == (2, 1), done.stderr
    assert not (here / "out.csv").exists()


@pytest.mark.parametrize("launcher", ["", "srun --mpi=pmi2"])
def test_one_job_outlives_a_rank(here, launcher):
    job = held(here, *script("job"), *KEPT, "--checkpoint-every", 2, env={"BSP_LAUNCHER": launcher})
    claim = json.loads(next(here.glob("ck/claim-*")).read_text())
    rank_0 = psutil.Process(claim["pid"])
    assert rank_0.environ()["SLURM_JOB_ID"] == job
    rank_0.kill()
    (here / "hold").unlink()
    assert (end_of(job), finished(here)) == ({"COMPLETED"}, (2, 4))


def test_a_sweep(here):
    command = ["run", "tunkrank", "ring.txt", "--param", "p={}", "-o", "p {}.csv"]
    (here / "sweep").write_text(run(*BSP, "slurm", "-n", 2, "--sweep", "0,0.5", *command).stdout)
    assert end_of(submit("sweep")) == {"COMPLETED"}
    scores = [(here / f"p {p}.csv").read_text().split(",")[-1] for p in (0, 0.5)]
    assert list(map(float, scores)) == pytest.approx([1, 2])


def test_a_signal_then_a_requeue_then_a_resume(here):
    (here / "job").write_text(run(*BSP, "slurm", "-n", 2, *KEPT).stdout)
    job = held(here, "job")
    run("scancel", "--batch", "--signal", "USR1", job)
    release_once_asked(here)
    assert (end_of(job), finished(here)) == ({"COMPLETED"}, (2, 5))
    assert "requeueing at run 1 superstep 5" in (here / f"slurm-{job}.out").read_text()
    assert not list(here.glob("bsp-*"))


def test_a_preempted_job_resumes(here):
    job = held(here, *script("requeue"), *KEPT, "--checkpoint-every", 2)
    urgent = submit("--partition", "urgent", "--ntasks", 4, "--wrap", "true")
    release_once_asked(here)
    assert end_of(urgent) == {"COMPLETED"}
    assert (end_of(job), finished(here)) == ({"COMPLETED"}, (2, 5))


def test_a_cancelled_job_stays_cancelled(here):
    job = held(here, *script("requeue"), *KEPT)
    run("scancel", job)
    time.sleep(1)
    (here / "hold").unlink()
    assert end_of(job) == {"CANCELLED"}


def test_no_requeue_for_ever_without_progress(here):
    (here / "die").touch()
    job = submit(*script("requeue"), *KEPT, "--checkpoint-every", 2, "--restarts", 0)
    assert end_of(job) == {"FAILED"}
    log = (here / f"slurm-{job}.out").read_text()
    assert log.count("requeueing") == 3 and "no progress in 3 runs" in log
