"""A graph with split hubs, as all code sees it that has not asked for `graph.partial`."""

from typing import Any

import polars as pl

from bsp.graph.data import GraphData
from bsp.kernels.types import Keys, Locals, Offsets

# Whatever depends on where the edges lie.
GATHERED = "stored", "edge_properties", "indexes", "weight_indexes", "_indexes", "_basis"


class SplitGraph(GraphData):
    """Keeps every promise of a `GraphData`, by gathering the hubs' rows when first asked for edges.

    So code that knows nothing of hubs cannot see a partial row. That first use is collective.
    """

    _partial: GraphData

    def __new__(cls, **fields: Any) -> GraphData:  # type: ignore[misc]
        """For `dataclasses.replace`, which has read the gathered rows. `guarded` makes these."""
        return GraphData(**fields)

    def __getattr__(self, name: str) -> Any:
        if name not in GATHERED:
            raise AttributeError(name)
        return getattr(self.whole, name)

    @property
    def _basis(self) -> tuple[object, ...]:
        return self.whole._basis

    @property
    def partial(self) -> GraphData:
        return self._partial

    @property
    def whole(self) -> GraphData:
        return self.partial.whole

    def local_numbers(self, keys: Keys) -> Locals:
        return self.partial.local_numbers(keys)

    def degrees(self) -> Offsets:
        return self.partial.degrees()

    def changed(self, **fields: Any) -> GraphData:
        return guarded(self.partial.changed(**fields))

    def with_properties(
        self,
        vertices: pl.DataFrame | None = None,
        edges: pl.DataFrame | None = None,
        head: pl.DataFrame | None = None,
    ) -> GraphData:
        form = self.partial if edges is None else self.whole
        return guarded(form.with_properties(vertices, edges, head))


def guarded(graph: GraphData) -> GraphData:
    """What may be handed on of a graph whose rows may be partial. Not collective."""
    if isinstance(graph, SplitGraph) or not graph.stored.hubs:
        return graph
    split = object.__new__(SplitGraph)
    fields = {name: value for name, value in vars(graph).items() if name not in GATHERED}
    vars(split).update(fields, _partial=graph, _cache={})
    return split
