"""The indexes that a graph is saved with."""

from contextlib import suppress

from bsp.algorithms.bellman_ford import BellmanFord
from bsp.algorithms.bfs import Bfs
from bsp.algorithms.components import Components
from bsp.algorithms.pagerank import PageRank
from bsp.algorithms.triangles import Triangles
from bsp.algorithms.tunkrank import TunkRank
from bsp.errors import InputError
from bsp.graph.data import GraphData


def build_indexes(graph: GraphData) -> None:
    """Collective. Prepare the common algorithms, whose parameters change no index."""
    for program in (
        PageRank(0.85, None, None, None, 0),
        TunkRank(0, None, 0),
        Bfs(()),
        Components(),
        BellmanFord(()),
        Triangles(by_direction=False),
    ):
        if graph.partial.stored.hubs and not program._takes_partial_rows:
            continue  # the gathered rows are not saved
        program.graph = graph.partial
        with suppress(InputError):  # it cannot use these weights, or lacks the memory
            program.prepare(graph.partial)
