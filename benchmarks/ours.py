"""Times bsp's jobs on saved graphs. compare.py starts this on the ranks."""

import json
import sys
import time
from pathlib import Path

import numpy as np
from processes import ENOUGH_SECONDS

import bsp
from bsp import algorithms
from bsp.partition.runtime.world import communicator

sys.path.append(str(Path(__file__).parents[1] / "examples" / "vertex"))
from pagerank import PageRank
from shortest_paths import ShortestPaths


class Flood(bsp.Vertex):
    """Three rounds of one message an edge, without a combiner."""

    value_type = message_type = np.float64
    rounds = 3

    def compute(self, messages):
        self.value += sum(messages)
        if self.superstep < self.rounds:
            for edge in self.edges:
                self.send(edge.target, 1.0)
        self.vote_to_halt()


class UntypedPageRank(PageRank):
    value_type = message_type = None


folder, repeats, sources = Path(sys.argv[1]), int(sys.argv[2]), json.loads(sys.argv[3])
JOBS = {
    "tunkrank": lambda graph: algorithms.tunkrank(graph, iterations=10),
    "label-propagation": algorithms.label_propagation,
    "summarize": lambda graph: graph.summarize("group", edge_agg="sum:weight"),
    "pagerank": lambda graph: algorithms.pagerank(graph, iterations=10),
    "cdlp": lambda graph: algorithms.cdlp(graph, iterations=10),
    "bellman-ford": lambda graph: algorithms.bellman_ford(graph, sources[0]),
    "bfs": lambda graph: algorithms.bfs(graph, sources[0]),
    "components": algorithms.components,
    "clustering": algorithms.clustering,
    "triangles": algorithms.triangles,
    "strong-components": algorithms.strong_components,
    "k-core": algorithms.k_core,
    "degrees": algorithms.degrees,
    "louvain": algorithms.louvain,
    "betweenness": lambda graph: algorithms.betweenness(graph, source=sources),
    "landmarks": lambda graph: algorithms.landmarks(graph, source=sources),
    "vertex-pagerank": lambda graph: bsp.run(PageRank, graph, rounds=10),
    "vertex-paths": lambda graph: bsp.run(ShortestPaths, graph, source=sources[0]),
    "vertex-flood": lambda graph: bsp.run(Flood, graph),
    "vertex-untyped": lambda graph: bsp.run(UntypedPageRank, graph, rounds=10),
}


def resident_bytes(field: str) -> int:
    lines = Path("/proc/self/status").read_text().splitlines()
    return comm.total(next(int(line.split()[1]) * 1024 for line in lines if line.startswith(field)))


def flood_bytes(graph: bsp.Graph) -> int:
    """By how much a run raises the memory of all ranks, once the graph has its indexes."""
    Path("/proc/self/clear_refs").write_text("5")  # resets the peak
    before = resident_bytes("VmRSS")
    bsp.run(Flood, graph)
    return resident_bytes("VmHWM") - before


comm = communicator()
for name in sys.argv[4:]:
    graph = bsp.read(folder / ("directed.bsp" if name == "strong-components" else "graph.bsp"))
    started, runs = time.perf_counter(), []
    while len(runs) < repeats and comm.broadcast(time.perf_counter() - started < ENOUGH_SECONDS):
        result = JOBS[name](graph)  # only the first prepares
        runs.append(result.stats)
    (result.edges if name == "summarize" else result).write(folder / f"{name}.parquet")
    if name == "cdlp":
        algorithms.cdlp(graph, iterations=9).write(folder / "cdlp-before.parquet")
    if name == "vertex-flood":
        runs[0]["message_bytes"] = flood_bytes(graph)
    if comm.rank == 0:
        (folder / f"{name}.json").write_text(json.dumps(runs))
    del graph, result
