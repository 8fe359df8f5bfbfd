"""Four hosts that share only their files: each has its own address, name, processes and memory.

They reach one another by ssh over a bridge. `make test-hosts` gives that a network of its own.
"""

import contextlib
import json
import socket
import subprocess
import tempfile
from pathlib import Path
from typing import ClassVar

import psutil
import pytest

from tests.hosts.relay import relaying
from tests.kills import wait_for
from tests.processes import run
from tests.slurm.cluster import slurm

ADDRESSES = {
    name: f"10.99.0.{number}" for number, name in enumerate(["ash", "elm", "fir", "oak"], 1)
}
RANK = {"PMI_RANK", "PMIX_RANK"}
BRIDGE = "10.99.0.254"
BOOT = """
    hostname "$1" && mount -t tmpfs tmpfs /dev/shm && ip link set lo up || exit
    until ip address add "$2/24" dev eth0 2>/dev/null; do sleep 0.02; done
    ip link set eth0 up && exec dropbear -F -s -r "$3" -p "$2:22" -P /dev/shm/dropbear.pid
"""


def succeed(*command):
    done = run(*command)
    assert done.returncode == 0, done.stderr
    return done.stdout


class Host:
    every: ClassVar[list["Host"]] = []

    def __init__(self, name, first_process):
        self.name, self.first_process = name, first_process
        Host.every.append(self)

    def within(self, folder):
        """What to put before a command, to run it here."""
        return ["nsenter", "--all", f"--target={self.first_process.pid}", f"--wdns={folder}"]

    @contextlib.contextmanager
    def cut_off(self):
        """Its own link stays up, so only silence tells it."""
        succeed("ip", "link", "set", f"to-{self.name}", "nomaster")
        try:
            yield
        finally:
            succeed("ip", "link", "set", f"to-{self.name}", "master", "bridge0")
            for host in Host.every:  # they would remember for a while that it was unreachable
                succeed(*host.within("/"), "ip", "neighbour", "flush", "all")

    @contextlib.contextmanager
    def bad_link(self, delay, losses):
        pair = ["type", "veth", "peer", "name", "relay"]
        succeed("ip", "link", "add", "detour", "up", "master", "bridge0", *pair)
        succeed("ip", "link", "set", "relay", "up")
        try:
            with self.cut_off(), relaying(f"to-{self.name}", "relay", delay, losses) as lost:
                yield lost
        finally:
            succeed("ip", "link", "delete", "detour")

    @property
    def shared_memory(self):
        return Path(f"/proc/{self.first_process.pid}/root/dev/shm")

    def bytes_sent(self):
        (link,) = json.loads(succeed("ip", "-json", "-stats", "link", "show", f"to-{self.name}"))
        return link["stats64"]["rx"]["bytes"]

    def ranks(self):
        found, space = [], Path(f"/proc/{self.first_process.pid}/ns/pid").readlink()
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error, OSError):
                if Path(f"/proc/{process.pid}/ns/pid").readlink() == space:
                    is_bsp = process.cmdline()[1:4] == ["-P", "-m", "bsp"]
                    found += [process] * (is_bsp and bool(RANK & process.environ().keys()))
        return found


def _lay_out_keys(folder):
    """Only this mount namespace sees the files that are replaced."""
    (keys := folder / ".ssh").mkdir(0o700)
    succeed("dropbearkey", "-t", "ed25519", "-f", folder / "host-key")
    succeed("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", keys / "id_ed25519")
    (keys / "id_ed25519.pub").rename(keys / "authorized_keys")
    (keys / "config").write_text("StrictHostKeyChecking no\nBatchMode yes\nLogLevel ERROR\n")
    names = [f"{address} {name}\n" for name, address in ADDRESSES.items()]
    replaced = {
        "hosts": "".join(["127.0.0.1 localhost\n", f"{BRIDGE} {socket.gethostname()}\n", *names]),
        "passwd": f"root:x:0:0::{folder}:/bin/sh\n",
    }
    for name, text in replaced.items():
        (folder / name).write_text(text)
        succeed("mount", "--bind", folder / name, f"/etc/{name}")


def _listens(address):
    with socket.socket() as probe:
        return probe.connect_ex((address, 22)) == 0


@pytest.fixture(scope="session")
def hosts():
    if any(psutil.net_if_addrs().keys() - {"lo"}):
        pytest.exit("run these with `make test-hosts`, which gives them namespaces of their own", 2)
    with contextlib.ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory(prefix="bsp-hosts-")))
        _lay_out_keys(folder)
        succeed("ip", "link", "set", "lo", "up")
        fixed = ["address", "02:00:00:00:00:01"]  # or it would change as the ports come and go
        succeed("ip", "link", "add", "bridge0", "up", *fixed, "type", "bridge")
        succeed("ip", "address", "add", f"{BRIDGE}/24", "dev", "bridge0")
        made = {}
        for name, address in ADDRESSES.items():
            spaces = ["--net", "--uts", "--ipc", "--pid", "--mount-proc", "--kill-child"]
            boot = ["unshare", *spaces, "sh", "-c", BOOT, "sh", name, address, folder / "host-key"]
            machine = stack.enter_context(subprocess.Popen(boot, stderr=subprocess.DEVNULL))
            stack.callback(machine.kill)
            (first,) = wait_for(psutil.Process(machine.pid).children)
            pair = ["type", "veth", "peer", "name", "eth0", "netns", first.pid]
            succeed("ip", "link", "add", f"to-{name}", "up", "master", "bridge0", *pair)
            made[name] = Host(name, first)
        wait_for(lambda: all(map(_listens, ADDRESSES.values())))
        yield made


@pytest.fixture(scope="session")
def cluster(hosts):
    """A Slurm of these hosts, whose controller is on the bridge."""
    nodes = {name: (ADDRESSES[name], host.within("/")) for name, host in hosts.items()}
    with slurm(BRIDGE, nodes, ["all Nodes=ALL Default=YES"]):
        yield
