"""The batch scripts, with a rank on each of two nodes."""

import itertools
import json
import time

import psutil
import pytest

from tests.counting import lay_out
from tests.kills import wait_for
from tests.libraries import NAMES, library_called
from tests.processes import BSP, run, started
from tests.slurm.jobs import JOB, KEPT, SPREAD, end_of, finished, log_of, script, submit


def held(here, *words, env=None):
    (here / "hold").touch()
    job = submit(*words, env=env)
    wait_for((here / "reached").exists)
    return job


def lagging(here, seconds, *words, env=None):
    (here / "lag").write_text(str(seconds))
    job = submit(*words, cwd=here, env=env)
    wait_for((here / "reached").exists)
    return job


def launching(library, by_srun):
    return {"BSP_LAUNCHER": f"srun {library.plugin}" * by_srun}


@pytest.mark.parametrize("by_srun", [False, True])
def test_one_job_outlives_a_rank(here, library, by_srun):
    job = held(
        here, *script("job"), *KEPT, "--checkpoint-every", 2, env=launching(library, by_srun)
    )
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


def test_an_advised_script_fits_the_nodes(here):
    """Their size comes from sinfo. The graph is said to need both."""
    (here / "job").write_text(run(*BSP, "slurm", "--advise", "--size", "1e6,1.2e8", *JOB).stdout)
    job = submit("job")
    assert (end_of(job), finished(here)) == ({"COMPLETED"}, (2, None))
    given = run("squeue", "-h", "-t", "all", "-j", job, "-o", "%D %C %m").stdout
    assert given.split() == ["2", "16", "3G"]


def test_a_signal_then_a_requeue_then_a_resume(here):
    (here / "job").write_text(run(*BSP, "slurm", "-n", 2, *KEPT).stdout)
    job = lagging(here, 0.5, "job")
    run("scancel", "--batch", "--signal", "USR1", job)
    assert (end_of(job), finished(here)) == ({"COMPLETED"}, (2, 5))
    assert "requeueing at run 1 superstep 5" in log_of(here)
    assert not list(here.glob("bsp-*"))


def test_preempted_jobs_wait_for_a_lagging_rank_and_resume(here):
    """One urgent job pre-empts them all: each library, by its own launcher and by srun."""
    jobs = {}
    for name, by_srun in itertools.product(NAMES, [False, True]):
        (folder := here / f"{name}{'-srun' * by_srun}").mkdir()
        env = library_called(name).env | launching(library_called(name), by_srun)
        jobs[folder] = lagging(lay_out(folder), 8, *script("requeue"), *KEPT, env=env)
    urgent = submit("--partition", "urgent", *SPREAD, "--exclusive", "--wrap", "true")
    assert end_of(urgent) == {"COMPLETED"}
    for folder, job in jobs.items():
        ending = end_of(job)
        print(folder.name, log_of(folder))
        assert (ending, finished(folder)) == ({"COMPLETED"}, (2, 5))
        assert "DUE TO PREEMPTION" in log_of(folder)


def test_sigterm_to_the_tasks_of_a_bare_srun(here, library):
    (here / "hold").touch()
    with started("srun", *SPREAD, library.plugin, "--wait=3", *BSP, *KEPT) as step:
        wait_for((here / "reached").exists)
        job = run("squeue", "-h", "--partition", "usual", "-t", "R", "-o", "%i").stdout.strip()
        run("scancel", "--signal", "TERM", job)
        time.sleep(4)
        (here / "hold").unlink()
        assert "after superstep 5" in step.communicate(timeout=60)[1]
    assert step.returncode == 75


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
    log = log_of(here)
    assert log.count("requeueing") == 3 and "no progress in 3 runs" in log
