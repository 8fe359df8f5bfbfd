"""A real Slurm of four nodes. `make test-slurm` gives it a network of its own.

Its nodes differ only in name. Two are for jobs that wait for their time limit, beside the tests.
"""

import socket
import subprocess

import psutil
import pytest

from tests.counting import lay_out
from tests.kills import wait_for
from tests.libraries import NAMES, library_called
from tests.libraries import library as library
from tests.processes import run
from tests.slurm.cluster import slurm
from tests.slurm.jobs import KEPT, log_of, script, submit

NODES = ("n1", "n2", "n3", "n4")
# The signal before the limit, and for how long one rank then lags. Nothing heeds SIGURG.
ENDINGS = {"warned": ("USR1", 1), "unwarned": ("URG", 8), "stuck": ("URG", 999)}
TIME_LIMITS = [(name, case) for name in NAMES for case in ENDINGS]
BOOT = 'hostname "$1" && mount --bind "$2" /etc/hosts && shift 2 && exec "$@"'
PARTITIONS = (
    "usual Nodes=n1,n2 Default=YES",
    "urgent Nodes=n1,n2 PriorityTier=9",
    "waiting Nodes=n3,n4",
)


@pytest.fixture(scope="session", autouse=True)
def cluster(tmp_path_factory):
    if psutil.net_if_addrs().keys() - {"lo"}:
        pytest.exit("run these with `make test-slurm`, which gives them a network of their own", 2)
    names = [f"127.0.1.{number} {node}" for number, node in enumerate(NODES, 1)]
    names += [f"127.0.0.1 localhost {socket.gethostname()}\n"]
    (hosts := tmp_path_factory.mktemp("etc") / "hosts").write_text("\n".join(names))
    # Open MPI's daemons pass over loopback. This bridge leads nowhere.
    subprocess.run(["ip", "link", "add", "bridge0", "up", "type", "bridge"], check=True)
    subprocess.run(["ip", "address", "add", "10.99.0.1/24", "dev", "bridge0"], check=True)
    boot = ["unshare", "--uts", "--mount", "sh", "-c", BOOT, "sh"]
    nodes = {node: ("127.0.0.1", [*boot, node, hosts]) for node in NODES}
    with slurm("127.0.0.1", nodes, PARTITIONS):
        yield
        run("scancel", "--user", "root")
        wait_for(lambda: not run("squeue", "-h").stdout)


@pytest.fixture(scope="session", autouse=True)
def timed_jobs(request, cluster, tmp_path_factory):
    """Those of test_time_limit.py, submitted before any test runs."""
    jobs = {}
    for item in (item for item in request.session.items if item.path.stem == "test_time_limit"):
        name, case = map(item.callspec.params.get, ("name", "case"))
        (warning, lag), folder = ENDINGS[case], lay_out(tmp_path_factory.mktemp(case))
        (folder / "lag").write_text(str(lag))
        limit = ["--partition", "waiting", "--time", 1, f"--signal=B:{warning}@20"]
        words = [*limit, *script("requeue"), *KEPT, "--checkpoint-every", 2]
        jobs[name, case] = submit(*words, cwd=folder, env=library_called(name).env), folder
    return jobs


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield lay_out(tmp_path)
    print(log_of(tmp_path))
    run("scancel", "--partition", "usual")
