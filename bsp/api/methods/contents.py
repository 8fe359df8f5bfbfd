"""The methods of a graph that tell what it holds, and hand that to others."""

from typing import TYPE_CHECKING, Any

from bsp.algorithms._indexes import build_indexes
from bsp.api.methods.base import Graph, GraphBase
from bsp.engine.stats import writing
from bsp.engine.table import Table
from bsp.graph import advice, frames, sizing
from bsp.graph.data import Weight
from bsp.graph.info import info, undirected_hint
from bsp.io import interchange
from bsp.io.output import export
from bsp.kernels.types import Array
from bsp.storage import saved
from bsp.storage.paths import PathLike

if TYPE_CHECKING:
    import networkx
    import scipy.sparse


class Contents(GraphBase[Graph]):
    @property
    def num_vertices(self) -> int:
        """How many vertices there are, on all ranks."""
        return self.data.num_vertices

    @property
    def num_edges(self) -> int:
        """How many edges there are, on all ranks. An undirected edge counts once."""
        return self.data.num_edges

    @property
    def directed(self) -> bool:
        """Whether each edge runs only from its source to its target."""
        return self.data.schema.directed

    @property
    def properties(self) -> dict[str, Any]:
        """The graph's own properties, such as its `label` and its aggregates."""
        return self.data.head.row(0, named=True) if self.data.head.width else {}

    @property
    def vertices(self) -> Table:
        """A table of `id` and the vertex properties."""
        return Table(frames.vertices(self.data))

    @property
    def edges(self) -> Table:
        """A table of `source`, `target` and the edge properties."""
        return Table(frames.edges(self.data.partial))

    @property
    def triplets(self) -> Table:
        """The table of edges, with `source.NAME` and `target.NAME` for each vertex property."""
        return Table(frames.triplets(self.data.partial))

    def info(
        self,
        ranks: int | None = None,
        *,
        host_cores: int | None = None,
        host_memory: str | None = None,
    ) -> dict[str, Any]:
        """Count what the graph holds. This warns if a directed graph looks undirected.

        Args:
            ranks: Show how the graph would lie on so many ranks; by default on this job's.
            host_cores: Advise a layout for hosts with so many cores; by default rank 0's.
            host_memory: And with so much memory, such as "256G".

        Returns:
            What `bsp info --json` prints.

        Example:
            >>> bsp.from_edges([(1, 2), (2, 2)]).info()["loops"]
            1
        """
        usual = self.data.comm.once(advice.this_host)
        found = self._info(ranks, advice.stated_host(host_cores, host_memory, usual))
        if reason := found["looks_undirected"]:
            self.data.comm.warn(undirected_hint(reason))
        return found

    def _info(self, ranks: int | None, host: advice.Host) -> dict[str, Any]:
        planned = self.data.comm.size if ranks is None else ranks
        partitions = sizing.partitions(self.data, planned)
        layout = advice.layout(advice.size_of(self.data), host)
        return info(self.data) | {"ranks": planned, "partitions": partitions, "layout": layout}

    def to_networkx(self) -> "networkx.Graph":
        """Gather the whole graph for NetworkX, on every rank.

        Returns:
            A graph with the properties as attributes. It is a multigraph if edges are parallel.

        Example:
            >>> list(bsp.from_edges([(1, 2, 5)]).to_networkx().edges(data=True))
            [(1, 2, {'weight': 5})]
        """
        return interchange.to_networkx(self.data)

    def to_scipy(self, weight: Weight = None) -> "scipy.sparse.csr_array":
        """Gather the adjacency matrix for SciPy, on every rank. Parallel edges add up.

        Args:
            weight: The column of the entries, or False for 1. By default as for shortest paths.

        Returns:
            A sparse array, with its rows and columns in the order of the ids.

        Example:
            >>> bsp.from_edges([(1, 2), (2, 3)]).to_scipy().shape
            (3, 3)
        """
        return interchange.to_scipy(self.data, weight)

    def to_numpy(self, weight: Weight = None) -> Array:
        """Gather the adjacency matrix for NumPy, on every rank.

        Args:
            weight: As for `to_scipy`.

        Returns:
            A dense array, with its rows and columns in the order of the ids.

        Example:
            >>> bsp.from_edges([(1, 2, 0.5)]).to_numpy().tolist()
            [[0.0, 0.5], [0.0, 0.0]]
        """
        return interchange.to_numpy(self.data, weight)

    def write(self, path: PathLike, *, indexes: bool = True) -> None:
        """Write the graph, without gathering it.

        Args:
            path: Its extension gives the format. `.bsp`, `.graphml`, `.gexf` and `.gradoop` hold
                the whole graph. A table such as `.csv` holds the edges, and a vertex table is
                written beside it if vertices have properties or lack edges.
            indexes: Whether a saved graph, `NAME.bsp`, keeps the indexes that were built for this
                graph, and those of the common algorithms. Jobs on it then start at once. Without
                them it is several times smaller, and quicker to write.

        Example:
            >>> bsp.from_edges([(1, 2), (2, 3)]).write("graph.bsp")
            >>> bsp.read("graph.bsp").num_edges
            2
        """
        if not indexes:
            saved.require_indexed(path)
        with writing(self.data.comm, self.stats):
            export.write_graph(self.data, path, build_indexes if indexes else None)
