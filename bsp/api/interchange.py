"""Graphs from those of other libraries. Every function is collective, and takes rank 0's."""

from typing import TYPE_CHECKING, Any

from bsp.api.graph import Graph
from bsp.io import in_memory, interchange
from bsp.io.options import ReadOptions
from bsp.partition.runtime.world import communicator

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm


def from_networkx(network: Any, *, comm: "Intracomm | None" = None) -> Graph:
    """A NetworkX graph of any kind, with its attributes.

    Unless all the nodes are integers, each id is `str(node)`, such as `"(0, 1)"` for a tuple.
    """
    ranks, edges, vertices, own = communicator(comm), None, None, None
    with ranks.together():
        if ranks.rank == 0:
            edges, vertices, head = interchange.networkx_tables(network)
            own = network.is_directed(), head
    directed, head = ranks.broadcast(own)  # type: ignore[misc]
    data = in_memory.from_tables(ranks, edges, vertices, ReadOptions(directed=directed), False)
    return Graph(data.with_properties(head=head))


def from_scipy(
    matrix: Any, ids: Any = None, *, directed: bool = True, comm: "Intracomm | None" = None
) -> Graph:
    """An edge with a `weight` for each stored entry of a sparse matrix.

    If it is not square, its rows and columns are two sets of ids, `row:0` and `column:0`, and each
    vertex has its set as its `label`.

    Args:
        ids: Of the rows; by default 0, 1, 2 and so on. A tuple of the rows' ids and the columns'
            makes two sets of any matrix.
        directed: If false, a square matrix is symmetric, and each pair of entries is one edge.
    """
    ranks, edges, vertices = communicator(comm), None, None
    with ranks.together():
        if ranks.rank == 0:
            edges, vertices = interchange.matrix_tables(matrix, ids, directed)
    return Graph(
        in_memory.from_tables(ranks, edges, vertices, ReadOptions(directed=directed), False)
    )


def from_numpy(
    matrix: Any, ids: Any = None, *, directed: bool = True, comm: "Intracomm | None" = None
) -> Graph:
    """`from_scipy`, for the entries of a dense adjacency matrix that are not zero."""
    return from_scipy(matrix, ids, directed=directed, comm=comm)
