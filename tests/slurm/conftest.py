"""A real Slurm of one node, on loopback. `make test-slurm` gives it a network of its own."""

import contextlib
import os
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from tests.kills import wait_for
from tests.processes import run


def configuration(folder):
    host = socket.gethostname().partition(".")[0]
    settings = {
        "ClusterName": "bsp",
        "SlurmctldHost": f"{host}(127.0.0.1)",
        "CommunicationParameters": "NoCtldInAddrAny",
        "SlurmUser": "root",
        # A requeued job waits for its credential to expire.
        "AuthInfo": f"socket={folder}/munge.socket,cred_expire=5",
        "StateSaveLocation": folder / "state",
        "SlurmdSpoolDir": folder / "spool",
        "SlurmctldPidFile": folder / "controller.pid",
        "SlurmdPidFile": folder / "node.pid",
        "ProctrackType": "proctrack/linuxproc",
        "TaskPlugin": "task/none",
        "SelectType": "select/cons_tres",
        "SelectTypeParameters": "CR_CPU",
        "SlurmdParameters": "config_overrides",
        "SchedulerParameters": "batch_sched_delay=0,sched_interval=1",
        "ReturnToService": 2,
        "PreemptType": "preempt/partition_prio",
        "PreemptMode": "REQUEUE",
        "NodeName": f"{host} NodeAddr=127.0.0.1 CPUs=4",
    }
    lines = [f"{name}={value}" for name, value in settings.items()]
    lines += [
        "PartitionName=usual Nodes=ALL Default=YES",
        "PartitionName=urgent Nodes=ALL PriorityTier=9",
    ]
    return "\n".join(lines) + "\n"


@pytest.fixture(scope="session", autouse=True)
def cluster():
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="bsp-slurm-")))
        folder.chmod(0o755)
        for name in ("state", "spool"):
            (folder / name).mkdir()
        (folder / "slurm.conf").write_text(configuration(folder))
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        patch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
        patch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}:/usr/sbin")

        def start(*command):
            log = stack.enter_context((folder / f"{command[0]}.log").open("w"))
            daemon = stack.enter_context(subprocess.Popen(command, stdout=log, stderr=log))
            stack.callback(daemon.terminate)

        subprocess.run(["mungekey", "--create", f"--keyfile={folder}/key"], check=True)
        files = {
            "socket": "munge.socket",
            "key-file": "key",
            "pid-file": "munge.pid",
            "seed-file": "seed",
        }
        start(
            "munged",
            "--foreground",
            *(f"--{option}={folder / name}" for option, name in files.items()),
        )
        wait_for((folder / "munge.socket").exists)
        start("slurmctld", "-D", "-c")
        start("slurmd", "-D")
        try:
            wait_for(lambda: run("sinfo", "-h", "-o", "%t").stdout.startswith("idle"))
            yield
        finally:
            print(*(log.read_text()[-1500:] for log in folder.glob("slurm*.log")))
            run("scancel", "--user", "root")
            wait_for(lambda: not run("squeue", "-h").stdout)
