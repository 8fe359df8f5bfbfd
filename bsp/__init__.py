"""Pregel-style graph analytics over MPI ranks.

Names load when first used, so importing `bsp` starts neither MPI nor Polars.
"""

import importlib
from typing import TYPE_CHECKING, Any

from bsp.errors import InputError, NegativeCycleError
from bsp.partition.launch import share_threads

if TYPE_CHECKING:
    from bsp import algorithms
    from bsp.api.graph import Graph, Summary
    from bsp.api.sources import from_edges, generate, read
    from bsp.engine.progress import show_progress
    from bsp.engine.result import Result, Table

__version__ = "0.1.0"
__all__ = [
    "Graph",
    "InputError",
    "NegativeCycleError",
    "Result",
    "Summary",
    "Table",
    "algorithms",
    "from_edges",
    "generate",
    "read",
    "show_progress",
]

_HOMES = {
    "api.graph": ("Graph", "Summary"),
    "api.sources": ("from_edges", "generate", "read"),
    "engine.progress": ("show_progress",),
    "engine.result": ("Result", "Table"),
}


def __getattr__(name: str) -> Any:
    if name == "algorithms":
        return importlib.import_module("bsp.algorithms")
    for home, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(f"bsp.{home}"), name)
    raise AttributeError(f"module 'bsp' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__


share_threads()
