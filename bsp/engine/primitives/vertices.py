"""Maps and sums over the vertices."""

from collections.abc import Callable, Sequence

import numpy as np

from bsp.engine.checked import calls
from bsp.errors import InputError, require
from bsp.graph.data import GraphData
from bsp.kernels import threads
from bsp.kernels.types import Array, Locals
from bsp.partition.runtime.comm import Comm, as_number


def map_vertices(
    graph: GraphData,
    function: Callable[..., Sequence[float] | None],
    *arrays: Array,
    among: Locals | None = None,
) -> list[float]:
    """Call a function on blocks of the own vertices, on the threads. Collective.

    Args:
        graph: The program's `self.graph`.
        function: Takes a block of each array, and may change those in place. It returns None or
            a tuple of numbers, and makes no collective call.
        arrays: Each has an entry or a row for each own vertex.
        among: Only these own vertices, each listed once.

    Returns:
        Each of the function's numbers, summed over all blocks and ranks as a float.

    Example:
        >>> class Squares(bsp.Program):
        ...     value = bsp.VertexState(np.int64, result=True)
        ...     def step(self, superstep):
        ...         def square(out, keys):
        ...             np.multiply(keys, keys, out=out)
        ...         bsp.map_vertices(self.graph, square, self.value, self.graph.keys)
        ...         return 0
        >>> graph = bsp.from_edges([(1, 2), (2, 3)])
        >>> bsp.run(Squares(), graph).to_dict()
        {1: 1, 2: 4, 3: 9}
    """
    is_checked, graph = isinstance(graph, calls.Front), calls.inner(graph)
    if not isinstance(graph, GraphData):
        raise InputError(f"map_vertices: graph must be self.graph, not {calls.shown(graph)}")
    comm, own = graph.comm, len(graph.keys)
    if is_checked:
        with calls.call(comm, "map_vertices"):
            require(callable(function), "function", "callable", function)
            among = _checked(own, arrays, among)

    def work(block: slice) -> Sequence[float] | None:
        if among is None:
            return function(*(array[block] for array in arrays))
        some = among[block].astype(np.intp)
        taken = {id(array): array.take(some, axis=0) for array in arrays}  # one may come twice
        sums = function(*(taken[id(array)] for array in arrays))
        for array in arrays:
            if array.flags.writeable:
                array[some] = taken[id(array)]
        return sums

    def mapped() -> list[Sequence[float]]:
        blocks = threads.cut(own if among is None else len(among))
        return [() if sums is None else sums for sums in threads.each(work, blocks)]

    if not is_checked:
        results = mapped()
    else:
        with calls.call(comm, "map_vertices") as alike:
            for sums in (results := calls.without_calls(mapped)):
                if not isinstance(sums, tuple) or None in map(as_number, sums):
                    shown = calls.shown(sums)
                    raise InputError(
                        f"function must return None or a tuple of numbers, not {shown}"
                    )
                if alike.setdefault("the count of numbers", len(sums)) != len(sums):
                    raise InputError("function must return as many numbers for every block")
    return summed(comm, results)


def summed(comm: Comm, results: Sequence[Sequence[float]]) -> list[float]:
    """Collective. Given some numbers for each block, their totals over the blocks and ranks."""
    mine = [sum(map(float, each)) for each in zip(*results, strict=True)]
    return comm.reduce(mine) if mine else []


def _checked(own: int, arrays: Sequence[Array], among: Locals | None) -> Locals | None:
    for place, array in enumerate(arrays, 1):
        if not isinstance(array, np.ndarray) or array.shape[:1] != (own,):
            raise InputError(
                f"array {place} must be a NumPy array with an entry for each own vertex, which "
                f"makes {own:,}, not {calls.shown(array)}"
            )
    if among is not None:
        among = calls.local_numbers("among", among, own, "own vertices")
        if not np.diff(np.sort(among)).all():
            raise InputError("among must list each vertex once")
    return among
