"""Graphs from those of other libraries. Every function is collective, and takes rank 0's."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from numpy.typing import ArrayLike

from bsp.api.graph import Graph
from bsp.errors import brief
from bsp.io import in_memory, interchange
from bsp.io.options import ReadOptions
from bsp.partition.runtime.world import communicator

if TYPE_CHECKING:
    import networkx
    import scipy.sparse
    from mpi4py.MPI import Intracomm


@brief
def from_networkx(network: "networkx.Graph", *, comm: "Intracomm | None" = None) -> Graph:
    """Convert a NetworkX graph of any kind. Rank 0's is used.

    Args:
        network: Unless all its nodes are integers, each id is `str(node)`, such as `"(0, 1)"` for a
            tuple.
        comm: An mpi4py communicator; by default all the job's ranks.

    Returns:
        A graph with the attributes as properties.

    Example:
        >>> import networkx
        >>> bsp.from_networkx(networkx.path_graph(3))
        <bsp.Graph: 3 vertices, 2 undirected edges>
    """
    ranks, edges, vertices, own = communicator(comm), None, None, None
    with ranks.together():
        if ranks.rank == 0:
            edges, vertices, head = interchange.networkx_tables(network)
            own = network.is_directed(), head
    directed, head = ranks.broadcast(own)  # type: ignore[misc]
    data = in_memory.from_tables(ranks, edges, vertices, ReadOptions(directed=directed), False)
    return Graph(data.with_properties(head=head))


@brief
def from_scipy(
    matrix: "scipy.sparse.sparray",
    ids: Iterable[Any] | None = None,
    *,
    directed: bool = True,
    comm: "Intracomm | None" = None,
) -> Graph:
    """Convert a sparse adjacency matrix. Rank 0's is used.

    Args:
        matrix: If it is not square, its rows and columns are two sets of ids, such as `row:0` and
            `column:0`, and each vertex has its set as its `label`.
        ids: Of the rows; by default 0, 1, 2 and so on. A tuple of the rows' ids and the columns'
            makes two sets of any matrix.
        directed: If false, a square matrix is symmetric, and each pair of entries is one edge.
        comm: An mpi4py communicator; by default all the job's ranks.

    Returns:
        A graph with an edge for each stored entry, whose value is its `weight`.

    Example:
        >>> import scipy.sparse
        >>> bsp.from_scipy(scipy.sparse.csr_array([[0, 7], [0, 0]])).edges.gather().rows()
        [(0, 1, 7)]
    """
    ranks, edges, vertices = communicator(comm), None, None
    with ranks.together():
        if ranks.rank == 0:
            edges, vertices = interchange.matrix_tables(matrix, ids, directed)
    return Graph(
        in_memory.from_tables(ranks, edges, vertices, ReadOptions(directed=directed), False)
    )


@brief
def from_numpy(
    matrix: ArrayLike,
    ids: Iterable[Any] | None = None,
    *,
    directed: bool = True,
    comm: "Intracomm | None" = None,
) -> Graph:
    """Convert a dense adjacency matrix. Rank 0's is used.

    Args:
        matrix: As for `from_scipy`.
        ids: Of the rows; by default 0, 1, 2 and so on. A tuple of the rows' ids and the columns'
            makes two sets of any matrix.
        directed: If false, a square matrix is symmetric, and each pair of entries is one edge.
        comm: An mpi4py communicator; by default all the job's ranks.

    Returns:
        A graph with an edge for each entry that is not zero, whose value is its `weight`.

    Example:
        >>> bsp.from_numpy(np.array([[0, 7], [0, 0]]), ["a", "b"]).edges.gather().rows()
        [('a', 'b', 7)]
    """
    return from_scipy(matrix, ids, directed=directed, comm=comm)
