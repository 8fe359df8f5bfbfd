"""What one rank sends, calls and holds, from 2 to 64 ranks. These are counts, so the ranks may
outnumber the cores.

Usage: scaling.py [SHAPE:SCALE...]. A shape that ends in + keeps its ids in order, and is also
partitioned by range.
"""

import json
import pickle
import statistics
import sys
import tempfile
from pathlib import Path

from processes import BSP, bsp, process

RANKS = (2, 4, 8, 16, 32, 64)
HEADER = [
    "Graph",
    "Ranks",
    "Most edges over mean",
    "PageRank: MB a superstep, in all",
    "from the busiest",
    "MPI calls a superstep",
    "BFS: MPI calls a superstep",
    "kB gathered",
    "Peak MB (mean)",
    "Estimated",
]


def on_the_ranks(path: str, partition: str) -> None:
    import bsp
    from bsp.partition.runtime.comm import Comm

    gathered, gather = [], Comm.gather

    def counting(comm, item):
        gathered.append(len(pickle.dumps(every := gather(comm, item))))
        return every

    Comm.gather = counting
    graph = bsp.read(path, directed=False, partition=partition)
    ranking = bsp.algorithms.pagerank(graph, iterations=10)
    ranking.write(f"{path}.scores.csv")
    search = bsp.algorithms.bfs(graph, ranking.top(1)["id"][0])
    figures = {"pagerank": ranking.stats, "bfs": search.stats, "gathered": sum(gathered)}
    figures["estimate"] = graph.info()["partitions"][partition]
    if graph.data.comm.rank == 0:
        Path(f"{path}.json").write_text(json.dumps(figures))


def row(path: Path, partition: str, ranks: int) -> list[str]:
    process(*BSP, "launch", "-n", ranks, __file__, "--rank", path, partition)
    figures = json.loads(Path(f"{path}.json").read_text())
    ranking, search, estimate = figures["pagerank"], figures["bfs"], figures["estimate"]
    steps, peaks = ranking["supersteps"], ranking["peak_bytes"]
    return [
        str(ranks),
        f"{estimate['edge_balance']:.2f}",
        f"{ranking['bytes_sent'] / steps / 1e6:.2f}",
        f"{max(ranking['by_rank']['bytes_sent']) / steps / 1e6:.3f}",
        f"{ranking['mpi_calls'] / steps:.0f}",
        f"{search['mpi_calls'] / search['supersteps']:.0f}",
        f"{figures['gathered'] / 1e3:.0f}",
        f"{max(peaks) / 1e6:.0f} ({statistics.mean(peaks) / 1e6:.0f})",
        f"{estimate['memory_bytes'] / 1e6:.0f}",
    ]


def main(graphs: list[str]) -> None:
    print("|", " | ".join(HEADER), "|\n" + "|---" * len(HEADER) + "|")
    with tempfile.TemporaryDirectory(prefix="bsp-bench-") as folder:
        path = Path(folder, "edges.txt")
        for shape, scale in (graph.split(":") for graph in graphs):
            is_ordered, shape = shape.endswith("+"), shape.rstrip("+")
            bsp(2, "generate", shape, "--scale", scale, "-o", path, *["--no-shuffle"] * is_ordered)
            for partition in ["hash", "range"][: 1 + is_ordered]:
                for ranks in RANKS:
                    cells = [f"{shape}{scale}, {partition}", *row(path, partition, ranks)]
                    print("|", " | ".join(cells), "|", flush=True)


if sys.argv[1:2] == ["--rank"]:
    on_the_ranks(*sys.argv[2:])
else:
    main(sys.argv[1:] or ["kron:22", "road+:22"])
