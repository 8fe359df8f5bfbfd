"""A notebook outside any job, which asks Slurm for its ranks."""

import os

from tests.kills import wait_for
from tests.notebooks import notebook
from tests.processes import run

CELL = """%%bsp
import socket
hosts = graph.data.comm.gather(socket.gethostname())
print(*hosts, bsp.algorithms.bfs(graph, 1).top(1)["id"][0], graph.stats["threads"])
"""


def test_a_notebook_gets_an_allocation_and_gives_it_back(here):
    def jobs():
        return run("squeue", "-h", "--name", "bsp-notebook", "-o", "%T").stdout.split()

    with notebook(here, os.environ) as cell:
        start = "import bsp; bsp.start_engines(2, threads=2, slurm='--nodes=2 {}', address={!r})"
        assert "address=" in cell(start.format("", None), fails=True).errors[0]
        refused = cell(start.format("--partition=absent", "10.99.0.1"), fails=True)
        assert "nvalid partition" in refused.errors[0]
        cell(start.format("--time=5", "10.99.0.1"))
        assert jobs() == ["RUNNING"]
        cell("%%bsp\ngraph = bsp.from_edges([(1, 2), (2, 3)])")
        cell("%%bsp\nbsp.algorithms.pagerank(graph, iterations=10**9)", interrupt_at="pagerank")
        assert cell(CELL).stdout == "n1 n2 3 2\n"
        cell.process.kill()  # as when memory runs out
        wait_for(lambda: not jobs() and not list(here.glob("ipython/bsp-*")))
