"""Business transaction graphs: each business case with the master data that it refers to.

Source: Petermann and others, "BIIIG" (2014).
"""

from dataclasses import dataclass

import numpy as np
import polars as pl

from bsp.algorithms.components import Components
from bsp.engine import loop
from bsp.graph import build, collection, derive, frames
from bsp.graph.collection import CollectionData
from bsp.graph.data import GraphData
from bsp.kernels import arrays, indexing
from bsp.tables.evaluate import passing
from bsp.tables.expressions import Expression


@dataclass
class _Held:
    data: GraphData


def extract(graph: GraphData, transactional: Expression) -> CollectionData:
    """Collective. Each weak component of the transactional vertices, with the edges that leave
    them and those edges' targets. Its id is that of its smallest transactional vertex."""
    view, flags = graph.stored, passing(frames.vertices(graph), transactional)
    inner = derive.restricted(graph.with_properties(pl.DataFrame(), pl.DataFrame()), flags)
    found = loop.run(Components(), _Held(inner), loop.Limits()).frame.fields["component"]
    cases = np.zeros(len(graph.keys), np.int64)
    cases[flags] = found.read(as_keys=True).to_numpy()
    heads = graph.ids.to_ids(pl.Series("id", graph.keys[flags & (cases == graph.keys)]))

    leaving = view.masked(view.between(slots := view.plan.extended(flags), ~slots))
    is_own, referred = leaving.targets < view.plan.vertices, arrays.take(cases, leaving.sources())
    masters, arrived = view.plan.forward(leaving.targets, referred)
    rows = np.concatenate([arrays.where(flags), leaving.targets[is_own], masters])
    members = graph.ids.to_ids(pl.Series(np.concatenate([cases[flags], referred[is_own], arrived])))
    own = graph.ids.to_ids(pl.Series(cases)).set(pl.Series(~flags), None)
    edges = own.gather(indexing.expand(view.offsets, 0, len(view.targets)))
    pool = collection.with_members(graph, collection.as_column(rows, members, len(flags)), edges)
    return CollectionData(build.without_edges(graph.comm, heads.to_frame()), pool, is_tight=False)
