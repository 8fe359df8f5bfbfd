"""Hosts that die or are cut off, and hosts that only seem so."""

import json
import os
import select
import time

import pytest

from bsp.coordinator import status
from tests.counting import expected, lay_out
from tests.kills import wait_for
from tests.processes import BSP, started

JOB = ["run", "count.py", "ring.txt", "-o", "out.csv", "--status", "status"]
KEPT = ["--checkpoint", "ck", "--checkpoint-every", 2, "--stats", "stats.json"]
LOSSES = [frame in (0, 2, 13, 31) for frame in range(34)]  # even gaps would hit one probe each time


@pytest.fixture
def here(hosts, tmp_path):
    os.mkfifo(lay_out(tmp_path) / "lock")
    yield tmp_path
    wait_for(lambda: not any(host.ranks() for host in hosts.values()), 20)


def told(job, words, seconds):
    """Its standard error, up to these words."""
    text, deadline = "", time.monotonic() + seconds
    while words not in text:
        assert select.select([job.stderr], [], [], max(deadline - time.monotonic(), 0))[0], text
        more = os.read(job.stderr.fileno(), 4096)
        assert more, text
        text += more.decode()
    return text


def test_a_slow_host_on_a_bad_link_stays_and_a_cut_off_one_is_left(hosts, here):
    """It is rank 0's, and it still sees the files, so its ranks could confuse the next attempt."""
    elm = hosts["elm"]
    (bystander := elm.shared_memory / "mpich_shm_12345678_0").write_text("another job's")
    job = [*JOB, *KEPT, "-n", 4, "--hosts", "elm:2,ash,fir", "--host-timeout", "6s"]
    with started(*hosts["ash"].within(here), *BSP, *job) as supervisor:
        wait_for((here / "reached").exists)
        ranks = {name: host.ranks() for name, host in hosts.items()}
        assert any("/dev/shm/mpich_" in part.path for part in ranks["elm"][0].memory_maps())
        with elm.bad_link(0.15, LOSSES) as lost:
            time.sleep(8)
        assert ranks == {x: host.ranks() for x, host in hosts.items()}, told(supervisor, "rest", 9)
        assert lost
        (here / "lock").unlink()  # the rank that waits for it holds on
        with elm.cut_off():
            errors = supervisor.communicate(timeout=120)[1]
            wait_for(lambda: not elm.ranks(), 20)
    assert supervisor.returncode == 0, errors
    assert (here / "out.csv").read_text() == expected()
    stats = json.loads((here / "stats.json").read_text())
    assert (stats["ranks"], stats["resumed_from"]) == (2, 4)
    (cause,) = stats["restarts"]
    assert cause.endswith("lost contact: no answer from elm, so going on with 2 ranks")
    assert [x for host in hosts.values() for x in host.shared_memory.glob("mpich*")] == [bystander]


def test_the_only_host_dies(hosts, here):
    """No rank is left to tell."""
    job = [*JOB, "-n", 1, "--hosts", "oak", "--host-timeout", "3s", "--restarts", 0]
    with started(*hosts["ash"].within(here), *BSP, *job) as supervisor:
        wait_for((here / "reached").exists)
        with hosts["oak"].cut_off():
            hosts["oak"].ranks()[0].kill()
            errors = supervisor.communicate(timeout=60)[1]
    assert supervisor.returncode == 1 and "the host oak fell silent" in errors


def test_slurm_jobs_notice_within_a_minute_by_default(hosts, here, cluster):
    """One is started by srun, and the other by `-n` in a batch script. They wait side by side."""
    (batch := here / "batch").mkdir()
    (lay_out(batch) / "hold").touch()
    srun = ["srun", "--mpi=pmi2", "--wait=3", "-w", "ash,elm", "-n", 2, *BSP, *JOB]
    script = " ".join(map(str, ["exec", *BSP, *JOB, "-n", 2, "--host-timeout", "4s"]))
    sbatch = ["sbatch", "-o", "log", "-w", "fir,oak", "-n", 2, "--wrap", script]
    launcher = {"BSP_LAUNCHER": "srun --mpi=pmi2"}
    with started(*srun, cwd=here) as step, started(*sbatch, cwd=batch, env=launcher):
        wait_for(lambda: (here / "reached").exists() and (batch / "reached").exists())
        with hosts["elm"].cut_off(), hosts["oak"].cut_off():
            wait_for(lambda: status.read(here / "status")["outcome"] == "host-lost", 60)
            wait_for(lambda: not any(host.ranks() for host in hosts.values()), 20)
        told(step, "error: the hosts ash and elm lost contact", 30)
    assert status.read(batch / "status")["outcome"] == "host-lost"
    log = (batch / "log").read_text()
    assert "the hosts fir and oak lost contact" in log and "no longer reaches" in log
