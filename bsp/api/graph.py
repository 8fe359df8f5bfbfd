"""The graph that users hold."""

from typing import Any

from bsp.engine.result import Table
from bsp.engine.stats import Meter, Stats, writing
from bsp.graph.data import GraphData
from bsp.graph.info import info
from bsp.graph.table import edge_rows, vertex_rows
from bsp.io import export
from bsp.io.options import PathLike
from bsp.operators.measures import Aggregates
from bsp.operators.summarize import Columns, summarize


class Graph:
    """An immutable multigraph with properties, spread over the ranks.

    Make one with `bsp.read`, `bsp.from_edges` or `bsp.generate`. Every call is collective,
    except `repr`, `num_vertices`, `num_edges`, `directed` and `stats`.
    """

    def __init__(self, data: GraphData, stats: Stats | None = None) -> None:
        self.data = data
        self.stats = stats or Meter(data).stats("load")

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
    def vertices(self) -> Table:
        """`id` and the vertex properties."""
        return Table(vertex_rows(self.data))

    @property
    def edges(self) -> Table:
        """`source`, `target` and the edge properties."""
        return Table(edge_rows(self.data))

    def info(self) -> dict[str, Any]:
        """The counts that `bsp info --json` prints."""
        return info(self.data)

    def summarize(
        self,
        by: Columns = None,
        *,
        edges_by: Columns = None,
        vertex_agg: Aggregates = None,
        edge_agg: Aggregates = None,
    ) -> "Summary":
        """Group the vertices by properties, and the edges by their ends' groups.

        Args:
            by: Vertex columns. Nulls form a group. With none, all vertices form one.
            edges_by: Edge columns that divide the edges between two groups further.
            vertex_agg: Aggregates beside `count`, each `count|sum|min|max|mean:COLUMN`.
            edge_agg: The same for edges.
        """
        return Summary(*summarize(self.data, by, edges_by, vertex_agg, edge_agg))

    def write(self, path: PathLike) -> None:
        """Write the edges in the format of the extension, or to `NAME.bsp` a saved graph.

        If vertices have properties or lack edges, a vertex table is written beside the edges.
        """
        with writing(self.data.comm, self.stats):
            export.write_graph(self.data, path)

    def __repr__(self) -> str:
        return (
            f"<bsp.{type(self).__name__}: {self.num_vertices:,} vertices, {self.num_edges:,} "
            f"{'directed' if self.directed else 'undirected'} edges>"
        )


class Summary(Graph):
    """A graph of groups."""

    def write(self, path: PathLike) -> None:
        """Write a folder with `vertices.csv` and `edges.csv`, or to `NAME.bsp` a saved graph."""
        with writing(self.data.comm, self.stats):
            export.write_pair(self.data, path)
