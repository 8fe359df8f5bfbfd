"""Business transaction graphs: each business case with the master data that it refers to.

Source: Petermann and others, "BIIIG" (2014).
"""

import numpy as np
import polars as pl

from bsp.algorithms.components import Components
from bsp.engine import loop
from bsp.errors import InputError
from bsp.graph import collection, derive, frames
from bsp.graph.collection import CollectionData
from bsp.graph.data import GraphData, Held
from bsp.kernels.primitives import arrays
from bsp.partition.exchange.shuffle import gathered
from bsp.tables.evaluate import passing
from bsp.tables.expressions import Expression


def extract(graph: GraphData, transactional: Expression) -> CollectionData:
    """Collective. Each weak component of the transactional vertices, with the edges that leave
    them and those edges' targets. Its id is that of its smallest transactional vertex."""
    if not graph.schema.directed:
        raise InputError("transaction graphs follow the edges' direction, and this graph has none")
    view, flags = graph.stored, passing(frames.vertices(graph), transactional)
    bare = graph.with_properties(pl.DataFrame(), pl.DataFrame())
    slots = view.plan.extended(flags)
    inner = derive.restricted(bare, edges=view.inside(slots))
    found = loop.run(Components(), Held(inner), loop.Limits()).frame.fields["component"]
    keys, cases = found.read(as_keys=True).to_numpy(), found.read()
    heads = derive.restricted(bare, flags & (keys == graph.keys), np.zeros(len(view.targets), bool))

    leaving = view.masked(view.between(slots, ~slots))
    is_own, referred = leaving.targets < view.plan.vertices, arrays.take(keys, leaving.sources())
    masters, arrived = view.plan.forward(leaving.targets, referred)
    rows = np.concatenate([arrays.where(flags), leaving.targets[is_own], masters])
    members = graph.ids.to_ids(pl.Series(np.concatenate([keys[flags], referred[is_own], arrived])))
    edges = gathered(cases, view.sources())
    if view.degrees[~flags].any():
        edges = edges.set(pl.Series(np.repeat(~flags, view.degrees)), None)
    pool = collection.with_members(graph, collection.as_column(rows, members, len(flags)), edges)
    return CollectionData(heads, pool, is_tight=False)
