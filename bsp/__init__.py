"""Pregel-style graph analytics over MPI ranks.

Names load when first used, so importing `bsp` starts neither MPI nor Polars.
"""

import importlib
from typing import TYPE_CHECKING, Any

from bsp.errors import CompileError, CycleError, InputError, NegativeCycleError, VertexError
from bsp.partition.runtime.address_space import share_arenas
from bsp.partition.runtime.cores import set_threads, settle_early

if TYPE_CHECKING:
    from bsp import algorithms
    from bsp.algorithms.landmarks import Landmarks
    from bsp.api.cube import Cube, Cuboid
    from bsp.api.graph import Collection, Graph, Summary, collection
    from bsp.api.integrate import Edges, Vertices, integrate
    from bsp.api.interchange import from_networkx, from_numpy, from_scipy
    from bsp.api.lazy import Lazy, collect_all
    from bsp.api.notebook import Engines, start_engines
    from bsp.api.programs import VertexResult, run
    from bsp.api.sources import (
        cube,
        from_edges,
        generate,
        read,
        read_collection,
        read_cube,
        read_table,
    )
    from bsp.api.streams import Snapshot, Store, stream
    from bsp.api.testing import check_ranks
    from bsp.coordinator.job import JobOptions
    from bsp.engine.primitives.communities import Communities
    from bsp.engine.primitives.connected import ConnectedSets
    from bsp.engine.primitives.contraction import Contraction
    from bsp.engine.primitives.delta_stepping import DeltaStepping, Search
    from bsp.engine.primitives.intersections import Intersections
    from bsp.engine.primitives.owners import Owners
    from bsp.engine.primitives.propagator import Propagator, Spreader
    from bsp.engine.primitives.vertices import map_vertices
    from bsp.engine.primitives.votes import Votes
    from bsp.engine.program import Output, Program
    from bsp.engine.result import Result
    from bsp.engine.state import FrontierState, ScalarState, State, VertexState
    from bsp.engine.table import Table
    from bsp.graph.data import GraphData, GraphLike
    from bsp.io.options import FileOptions, GraphOptions
    from bsp.kernels.primitives.combiners import Combiner
    from bsp.operators.samples import Sample
    from bsp.partition.adjacency.views import View
    from bsp.partition.runtime.progress import show_progress
    from bsp.pictures.picture import Picture
    from bsp.reports.write import report
    from bsp.vertex.aggregator import Aggregator
    from bsp.vertex.base import Vertex
    from bsp.vertex.hashing import hash64
    from bsp.vertex.ids import Id
    from bsp.vertex.phases import phase

__version__ = "0.1.0"
__all__ = [
    "Aggregator",
    "Collection",
    "Combiner",
    "Communities",
    "CompileError",
    "ConnectedSets",
    "Contraction",
    "Cube",
    "Cuboid",
    "CycleError",
    "DeltaStepping",
    "Edges",
    "Engines",
    "FileOptions",
    "FrontierState",
    "Graph",
    "GraphData",
    "GraphLike",
    "GraphOptions",
    "Id",
    "InputError",
    "Intersections",
    "JobOptions",
    "Landmarks",
    "Lazy",
    "NegativeCycleError",
    "Output",
    "Owners",
    "Picture",
    "Program",
    "Propagator",
    "Result",
    "Sample",
    "ScalarState",
    "Search",
    "Snapshot",
    "Spreader",
    "State",
    "Store",
    "Summary",
    "Table",
    "Vertex",
    "VertexError",
    "VertexResult",
    "VertexState",
    "Vertices",
    "View",
    "Votes",
    "algorithms",
    "check_ranks",
    "collect_all",
    "collection",
    "cube",
    "from_edges",
    "from_networkx",
    "from_numpy",
    "from_scipy",
    "generate",
    "hash64",
    "integrate",
    "map_vertices",
    "phase",
    "read",
    "read_collection",
    "read_cube",
    "read_table",
    "report",
    "run",
    "set_threads",
    "show_progress",
    "start_engines",
    "stream",
]

_HOMES = {
    "algorithms.landmarks": ("Landmarks",),
    "api.cube": ("Cube", "Cuboid"),
    "api.graph": ("Collection", "Graph", "Summary", "collection"),
    "api.integrate": ("Edges", "Vertices", "integrate"),
    "api.interchange": ("from_networkx", "from_numpy", "from_scipy"),
    "api.lazy": ("Lazy", "collect_all"),
    "api.notebook": ("Engines", "start_engines"),
    "api.programs": ("VertexResult", "run"),
    "api.sources": (
        *("cube", "from_edges", "generate"),
        *("read", "read_collection", "read_cube", "read_table"),
    ),
    "api.streams": ("Snapshot", "Store", "stream"),
    "api.testing": ("check_ranks",),
    "coordinator.job": ("JobOptions",),
    "engine.primitives.connected": ("ConnectedSets",),
    "engine.primitives.delta_stepping": ("DeltaStepping", "Search"),
    "engine.primitives.communities": ("Communities",),
    "engine.primitives.contraction": ("Contraction",),
    "engine.primitives.intersections": ("Intersections",),
    "engine.primitives.owners": ("Owners",),
    "engine.primitives.votes": ("Votes",),
    "engine.program": ("Output", "Program"),
    "engine.state": ("FrontierState", "ScalarState", "State", "VertexState"),
    "partition.runtime.progress": ("show_progress",),
    "engine.result": ("Result",),
    "engine.table": ("Table",),
    "engine.primitives.propagator": ("Propagator", "Spreader"),
    "engine.primitives.vertices": ("map_vertices",),
    "graph.data": ("GraphData", "GraphLike"),
    "operators.samples": ("Sample",),
    "partition.adjacency.views": ("View",),
    "vertex.aggregator": ("Aggregator",),
    "vertex.base": ("Vertex",),
    "vertex.hashing": ("hash64",),
    "vertex.ids": ("Id",),
    "vertex.phases": ("phase",),
    "io.options": ("FileOptions", "GraphOptions"),
    "kernels.primitives.combiners": ("Combiner",),
    "pictures.picture": ("Picture",),
    "reports.write": ("report",),
}


def _load(name: str) -> Any:
    if name == "algorithms":
        return importlib.import_module("bsp.algorithms")
    for home, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"bsp.{home}"), name)
    hints = importlib.import_module("bsp.names")
    raise hints.missing("module 'bsp'", name, __all__, hints.call_for(name))


if not TYPE_CHECKING:  # so that a type checker reports a mistyped name
    __getattr__ = _load


def __dir__() -> list[str]:
    return __all__


share_arenas()
settle_early()
