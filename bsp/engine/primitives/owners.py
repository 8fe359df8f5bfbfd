"""Fetching from, and reducing to, the owners of any vertices."""

import polars as pl

from bsp.graph.data import GraphData
from bsp.kernels.primitives import arrays
from bsp.kernels.primitives.combiners import Combiner
from bsp.kernels.types import Keys
from bsp.partition.exchange.shuffle import Route, gathered
from bsp.partition.runtime.comm import Comm
from bsp.tables.grouping import Groups


def least_of_each(comm: Comm, tokens: Keys, values: pl.Series) -> pl.Series:
    """For each row, the least value among all ranks' rows that hold the same token."""
    numbering, groups = arrays.numbered(tokens)
    route = Route.by_hash(comm, numbering.keys())
    asked = Groups.by_keys(route.send(numbering.keys()))
    least = route.send_table(Groups(groups, len(numbering)).fold(values, Combiner.MIN).to_frame())
    least = gathered(asked.fold(least.to_series(), Combiner.MIN), asked.of_row).to_frame()
    return gathered(route.reply_table(least).to_series(), groups)


def smallest_members(graph: GraphData, tokens: Keys) -> Keys:
    """For each own vertex, the smallest key among all vertices that hold the same token."""
    return least_of_each(graph.comm, tokens, pl.Series(graph.keys)).to_numpy(writable=True)
