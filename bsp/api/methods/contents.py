"""The methods of a graph that tell what it holds, and hand that to others."""

from typing import Any

from bsp.api.methods.base import Graph, GraphBase
from bsp.engine.stats import writing
from bsp.engine.table import Table
from bsp.graph import frames, sizing
from bsp.graph.data import Weight
from bsp.graph.info import info
from bsp.io import interchange
from bsp.io.output import export
from bsp.kernels.types import Array
from bsp.storage.paths import PathLike


class Contents(GraphBase[Graph]):
    @property
    def num_vertices(self) -> int:
        return self.data.num_vertices

    @property
    def num_edges(self) -> int:
        """An undirected edge counts once."""
        return self.data.num_edges

    @property
    def directed(self) -> bool:
        return self.data.schema.directed

    @property
    def properties(self) -> dict[str, Any]:
        """The graph's own properties, such as its `label` and its aggregates."""
        return self.data.head.row(0, named=True) if self.data.head.width else {}

    @property
    def vertices(self) -> Table:
        """`id` and the vertex properties."""
        return Table(frames.vertices(self.data))

    @property
    def edges(self) -> Table:
        """`source`, `target` and the edge properties."""
        return Table(frames.edges(self.data))

    @property
    def triplets(self) -> Table:
        """The edges, with `source.NAME` and `target.NAME` for each vertex property."""
        return Table(frames.triplets(self.data))

    def info(self, ranks: int | None = None) -> dict[str, Any]:
        """What `bsp info --json` prints: counts, and how the graph would lie on so many ranks."""
        planned = self.data.comm.size if ranks is None else ranks
        partitions = sizing.partitions(self.data, planned)
        return info(self.data) | {"ranks": planned, "partitions": partitions}

    def to_networkx(self) -> Any:
        """The whole graph on every rank; a multigraph if it has parallel edges."""
        return interchange.to_networkx(self.data)

    def to_scipy(self, weight: Weight = None) -> Any:
        """The adjacency matrix in CSR form, on every rank, with the rows in the order of the ids.

        Parallel edges add up. The weight is chosen as for shortest paths.
        """
        return interchange.to_scipy(self.data, weight)

    def to_numpy(self, weight: Weight = None) -> Array:
        """`to_scipy`, as a dense array."""
        return interchange.to_numpy(self.data, weight)

    def write(self, path: PathLike) -> None:
        """Write the edges in the format of the extension, and beside them a vertex table if
        vertices have properties or lack edges. `.bsp`, `.graphml`, `.gexf` and `.gradoop` hold
        both.
        """
        with writing(self.data.comm, self.stats):
            export.write_graph(self.data, path)
