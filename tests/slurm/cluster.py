"""Starting and stopping a real Slurm, within a network namespace that the caller is in."""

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

KILL_WAIT = 20


def configuration(folder, address):
    host = socket.gethostname().partition(".")[0]
    settings = {
        "ClusterName": "bsp",
        "SlurmctldHost": f"{host}({address})",
        "CommunicationParameters": "NoCtldInAddrAny",
        "SlurmUser": "root",
        # A requeued job waits for its credential to expire.
        "AuthInfo": f"socket={folder}/munge.socket,cred_expire=5",
        "StateSaveLocation": folder / "state",
        "SlurmdSpoolDir": folder / "spool-%n",
        "SlurmctldPidFile": folder / "controller.pid",
        "SlurmdPidFile": folder / "%n.pid",
        "ProctrackType": "proctrack/linuxproc",
        "TaskPlugin": "task/none",
        "SelectType": "select/cons_tres",
        "SelectTypeParameters": "CR_CPU",
        "SlurmdParameters": "config_overrides",
        "SchedulerParameters": "batch_sched_delay=0,sched_interval=1",
        "ReturnToService": 2,
        "PreemptType": "preempt/partition_prio",
        "PreemptMode": "REQUEUE",
        "TmpFS": folder / "spool-%n",
        "MinJobAge": 3600,
        "KillWait": KILL_WAIT,
    }
    return [f"{name}={value}" for name, value in settings.items()]


@contextlib.contextmanager
def slurm(address, nodes, partitions):
    """`nodes` gives each name its address, and what to put before the command of its daemon."""
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="bsp-slurm-")))
        folder.chmod(0o755)
        for name in ("state", *(f"spool-{node}" for node in nodes)):
            (folder / name).mkdir()
        lines = configuration(folder, address) + [
            f"NodeName={name} NodeAddr={place} Port={port} CPUs=8 RealMemory=4096"
            for port, (name, (place, _)) in enumerate(nodes.items(), 7001)
        ]
        lines += [f"PartitionName={partition}" for partition in partitions]
        (folder / "slurm.conf").write_text("\n".join(lines) + "\n")
        patch = stack.enter_context(pytest.MonkeyPatch.context())
        patch.setenv("SLURM_CONF", str(folder / "slurm.conf"))
        patch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}:/usr/sbin")

        def start(*command):
            log = stack.enter_context((folder / f"{command[0]}.log").open("a"))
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
        for name, (_, before) in nodes.items():
            start(*before, "slurmd", "-D", "-N", name)
        try:
            wait_for(lambda: set(run("sinfo", "-h", "-o", "%t").stdout.split()) == {"idle"})
            yield
        finally:
            print(*(log.read_text()[-1500:] for log in folder.glob("*.log")))
