"""Times bsp's jobs on one saved graph. compare.py starts this on the ranks."""

import json
import sys
from pathlib import Path

import bsp
from bsp.algorithms import bellman_ford, cdlp, label_propagation, tunkrank
from bsp.partition.world import communicator

folder, source, repeats = Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3])
JOBS = {
    "tunkrank": lambda graph: tunkrank(graph, iterations=10),
    "cdlp": lambda graph: cdlp(graph, iterations=10),
    "label-propagation": label_propagation,
    "bellman-ford": lambda graph: bellman_ford(graph, source),
    "summarize": lambda graph: graph.summarize("group", edge_agg="sum:weight"),
}

for name in sys.argv[4:]:
    runs = []
    for _ in range(repeats):
        graph = bsp.read(folder / "graph.bsp")  # afresh, so that each run prepares
        result = JOBS[name](graph)
        runs.append(result.stats)
    (result.edges if name == "summarize" else result).write(folder / f"{name}.parquet")
    if name == "cdlp":
        cdlp(graph, iterations=9).write(folder / "cdlp-before.parquet")
    if communicator().rank == 0:
        (folder / f"{name}.json").write_text(json.dumps(runs))
