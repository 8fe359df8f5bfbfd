"""A layout for a job: the fewest hosts that hold the graph, with the fewest ranks on each.

Each further rank copies more vertices and so sends more, which threads do not.
"""

import math
import re
from typing import NamedTuple

import numpy as np
import psutil

from bsp.errors import InputError
from bsp.graph import peaks
from bsp.graph.data import GraphData
from bsp.partition.adjacency.views import MOST_EDGES
from bsp.partition.runtime import cores
from bsp.partition.runtime.launch import MOST_RANKS
from bsp.words import counted, option

GIB = 1 << 30
UNITS = {"M": 1 << 20, "G": GIB, "T": 1 << 40}
MOST_CORES = 1 << 16
HEADROOM = 1.5  # over the estimate, for a fuller rank, other algorithms and MPI's buffers
MOST_THREADS = 64  # a phase has at most 128 pieces
EDGES_A_THREAD = 1 << 20
COUNTED_DEGREES = 4096  # a vertex with more has a copy on almost every rank


class Host(NamedTuple):
    cores: int
    memory: int


class Size(NamedTuple):
    """`reached` counts the vertices by how many edges lead to them."""

    vertices: int
    edges: int
    directed: bool
    reached: dict[float, int]
    costs: peaks.Costs

    def remote(self, ranks: int) -> float:
        """The vertices of other ranks that a rank is expected to point to, under a hash.

        Splitting hubs makes them fewer.
        """
        degrees, counts = np.array([*self.reached.items(), (0, 0)]).T
        elsewhere = 1 - 1 / ranks
        return float(counts @ (elsewhere * (1 - elsewhere**degrees)))

    def peak(self, ranks: int) -> int:
        vertices, stored = self.vertices / ranks, self.edges / ranks
        walked = stored if self.directed else 2 * stored
        return self.costs.peak(ranks, vertices, walked, stored, self.remote(ranks))


def size_of(graph: GraphData) -> Size:
    """Collective."""
    graph = graph.partial
    degrees = graph.in_degrees() if graph.schema.directed else graph.degrees()
    own = np.bincount(np.minimum(degrees, COUNTED_DEGREES), minlength=COUNTED_DEGREES + 1)
    reached = {float(degree): n for degree, n in enumerate(graph.comm.totals(own)) if n}
    counts = graph.num_vertices, graph.num_edges
    return Size(*counts, graph.schema.directed, reached, peaks.costs(graph))


def size_from_counts(vertices: int, edges: int, directed: bool, weighted: bool) -> Size:
    """With even degrees, which bring the most copies."""
    degree = (edges if directed else 2 * edges) / max(vertices, 1)
    return Size(
        vertices, edges, directed, {degree: vertices}, peaks.Costs(stored_edge=8 * weighted)
    )


def this_host() -> Host:
    return Host(len(cores.allowed()), psutil.virtual_memory().total)


def stated_host(count: int | None, memory: str | None, usual: Host) -> Host:
    """`usual` fills in what the user has left out."""
    if count is not None and not (isinstance(count, int) and 1 <= count <= MOST_CORES):
        raise InputError(f"{option('host_cores')} must be from 1 to {MOST_CORES:,}, not {count!r}")
    if memory is None:
        return Host(count or usual.cores, usual.memory)
    if not (found := re.fullmatch(r"(\d{1,9}(?:\.\d+)?) ?([MGT])(I?B)?", str(memory).upper())):
        raise InputError(f"{option('host_memory')} takes a size such as 256G, not {memory!r}")
    return Host(count or usual.cores, int(float(found[1]) * UNITS[found[2]]))


def layout(size: Size, host: Host, hosts: int | None = None) -> dict[str, int]:
    """On so many hosts, or else on the fewest that will do."""
    fewest = _fewest_hosts(size, host)
    if not (ranks := _ranks_that_fit(size, host, hosts := hosts or fewest)):
        raise InputError(f"the graph does not fit on {counted(hosts, 'host')}: ask for {fewest:,}")
    useful = math.ceil(max(size.edges, 1) / (hosts * ranks) / EDGES_A_THREAD)
    estimate = ranks * size.peak(hosts * ranks)
    return {
        "hosts": hosts,
        "ranks_a_host": ranks,
        "threads": min(host.cores // ranks, useful),
        "memory_bytes": min(math.ceil(HEADROOM * estimate / GIB) * GIB, host.memory),
        "estimated_bytes": estimate,
        "host_cores": host.cores,
        "host_memory_bytes": host.memory,
    }


def _fewest_hosts(size: Size, host: Host) -> int:
    hosts = 1
    while not _ranks_that_fit(size, host, hosts):
        if (hosts := hosts + max(1, hosts // 64)) > MOST_RANKS:
            raise InputError(f"no number of hosts with {as_slurm(host.memory)} holds this graph")
    return hosts


def _ranks_that_fit(size: Size, host: Host, hosts: int) -> int:
    """For each of so many hosts; 0 if those are too few."""
    by_threads = min(host.cores, size.edges / hosts / EDGES_A_THREAD) / MOST_THREADS
    by_edges = HEADROOM * 2 * size.edges / hosts / MOST_EDGES  # a view may have both directions
    ranks = math.ceil(max(1, by_threads, by_edges))
    fits = ranks <= host.cores and HEADROOM * ranks * size.peak(hosts * ranks) <= host.memory
    return ranks * fits


def as_slurm(memory: int) -> str:
    return f"{memory >> 20}M" if memory % GIB else f"{memory // GIB}G"


def described(advised: dict[str, int]) -> tuple[str, str]:
    """The layout, and the hosts that it is for."""
    hosts, ranks = counted(advised["hosts"], "host"), counted(advised["ranks_a_host"], "rank")
    threads, memory = counted(advised["threads"], "thread"), as_slurm(advised["memory_bytes"])
    return (
        f"{hosts}, each with {ranks} of {threads}, and {memory} of memory",
        f"{counted(advised['host_cores'], 'core')} and {advised['host_memory_bytes'] / GIB:.4g}G",
    )
