"""Classes from examples/vertex beside their peers, on one rank with all threads.

A time is that of the supersteps. Indexing the graph comes beside it, and compiling is not counted.
"""

import argparse
import importlib
import json
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numba
import numpy as np
import polars as pl
from graphs import Graph
from processes import bsp as command
from processes import print_row, require
from scipy.sparse.csgraph import minimum_spanning_tree

import bsp

EXAMPLES = Path(__file__).parents[1] / "examples" / "vertex"
sys.path.insert(0, str(EXAMPLES))
Row = tuple[str, dict, str, float, str]  # the job, its statistics, the peer, its seconds, a remark


def example(name: str, graph: bsp.Graph, repeats: int = 1, **options) -> tuple[dict, pl.DataFrame]:
    module, _, kind = name.partition(":")
    program = getattr(importlib.import_module(module), kind)
    return fastest(lambda: bsp.run(program, graph, **options), repeats)


def fastest(job: Callable[[], bsp.Result], repeats: int = 1) -> tuple[dict, pl.DataFrame]:
    """The seconds of the first run's preparation and of the best run's supersteps; the result."""
    results = [job() for _ in range(repeats)]
    compute = min(result.stats["seconds"]["compute"] for result in results)
    return results[0].stats["seconds"] | {"compute": compute}, results[0].gather().sort("id")


def timed(job: Callable[[], object]) -> tuple[float, object]:
    started = time.perf_counter()
    result = job()
    return time.perf_counter() - started, result


def loaded(graph: Graph, **columns: np.ndarray) -> bsp.Graph:
    vertices = pl.DataFrame({"id": np.arange(graph.count), **columns})
    return bsp.from_edges(graph.edges, vertices, directed=False)


def pagerank(graph: Graph) -> Row:
    ours, scores = example("pagerank:PageRank", loaded(graph), 3, rounds=20)
    whole = loaded(graph)
    theirs, expected = fastest(lambda: bsp.algorithms.pagerank(whole, iterations=20), 3)
    require(np.allclose(scores[:, 1], expected[:, 1], 1e-4, 0), "PageRank")
    return "PageRank", ours, "built-in", theirs["compute"], ""


@numba.njit(parallel=True)
def merge_counters(starts, neighbors, old, new):
    for vertex in numba.prange(len(old)):
        counter = new[vertex]
        counter[:] = old[vertex]
        for neighbor in neighbors[starts[vertex] : starts[vertex + 1]]:
            theirs = old[neighbor]
            for register in range(64):
                counter[register] = max(counter[register], theirs[register])


def hyperball(graph: Graph, hops: int = 4) -> Row:
    whole, rows = loaded(graph), (graph.matrix.indptr, graph.matrix.indices)
    first, start = example("hyperball:HyperBall", whole, iterations=1)
    ours, found = example("hyperball:HyperBall", whole, 2, iterations=1 + hops)
    old = start["counter"].to_numpy().copy()
    merge_counters(*rows, old, new := old.copy())  # to compile it
    seconds = 0.0
    for _ in range(hops):
        seconds += timed(lambda old=old, new=new: merge_counters(*rows, old, new))[0]
        old, new = new, old
    require(np.array_equal(found["counter"].to_numpy(), old), "HyperBall")
    ours |= {"prepare": first["prepare"]}
    return (
        f"HyperBall, {hops} hops",
        ours,
        "a merge in Numba",
        seconds,
        "the merge estimates nothing",
    )


def features(graph: Graph) -> Row:
    x = np.random.default_rng(0).random((graph.count, 128), np.float32)
    ours, found = example("features:Features", loaded(graph, x=x))
    matrix = (graph.matrix > 0).astype(np.float32)
    sizes, seconds = 1 + np.diff(matrix.indptr).astype(np.float32)[:, None], 0.0
    for _ in range(2):
        product, sums = timed(lambda x=x: matrix @ x)
        x, seconds = (x + sums) / sizes, seconds + product
    require(np.allclose(found["value"].to_numpy(), x, 1e-4), "the layers")
    return "Two layers over 128 floats", ours, "SciPy's two products", seconds, ""


def triangles(graph: Graph) -> Row:
    """In processes of their own, for their memory."""
    with tempfile.TemporaryDirectory(prefix="bsp-bench-") as top:
        edges, out, stats = (Path(top) / name for name in ("e.parquet", "o.parquet", "s.json"))
        graph.edges[:, :2].write_parquet(edges)
        runs = []
        for job in (EXAMPLES / "triangles.py", "triangles"):
            command(1, "run", job, edges, "--undirected", "-o", out, "--stats", stats)
            runs.append((json.loads(stats.read_text()), pl.read_parquet(out).sort("id")[:, 1]))
    (ours, found), (theirs, expected) = runs
    require((found == expected).all(), "the triangles")
    memory = f"{ours['peak_bytes'][0] / theirs['peak_bytes'][0]:.1f}x its memory"
    name = f"Triangles by neighbour lists, on {graph.name}"
    return name, ours["seconds"], "built-in", theirs["seconds"]["compute"], memory


def labels(graph: Graph) -> Row:
    ours, found = example("labels:Labels", loaded(graph), rounds=5, both_ways=False)
    theirs, expected = fastest(lambda: bsp.algorithms.cdlp(loaded(graph), iterations=5))
    require((found[:, 1] == expected[:, 1]).all(), "the labels")
    return "Label propagation with a Counter", ours, "built-in", theirs["compute"], ""


def boruvka(graph: Graph) -> Row:
    ours, found = example("boruvka:Boruvka", loaded(graph))
    half = type(graph.matrix)((graph.weights, graph.ends), graph.matrix.shape)
    seconds, forest = timed(lambda: minimum_spanning_tree(half))
    require(found["weight"].sum() == forest.sum(), "the forest")
    return "Boruvka", ours, "SciPy", seconds, ""


CASES = {x.__name__: x for x in (pagerank, hyperball, features, triangles, labels, boruvka)}
parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("cases", nargs="*", help=f"of {', '.join(CASES)}; by default all")
parser.add_argument("--seed", type=int, default=0)
parser.add_argument("--scale", type=int, default=20)
parser.add_argument("--kron", type=int, default=18, help="its scale, for the triangles")
options = parser.parse_args()
if unknown := set(options.cases) - CASES.keys():
    parser.error(f"there is no case called {min(unknown)}")
social = Graph("social", options.seed, 21 - options.scale)
print_row(f"On {social.name}", "Indexing, s", "Class, s", "Peer", "Peer, s", "Class / peer", "")
print_row(*["---"] * 7)
for chosen in options.cases or CASES:
    smaller = 22 - min(options.scale, options.kron)
    others = [Graph("kron", options.seed, smaller)] if chosen == "triangles" else []
    for shape in (social, *others):
        job, own, peer, seconds, remark = CASES[chosen](shape)
        share = f"{own['compute'] / seconds:.1f}x"
        print_row(job, own["prepare"], own["compute"], peer, seconds, share, remark)
