"""The options of `bsp.run` that a `Vertex` class may have no use for."""

from collections.abc import Collection

from bsp.errors import InputError
from bsp.vertex.base import Vertex
from bsp.vertex.declaration import Declaration
from bsp.vertex.references import References


def refuse_unused(declaration: Declaration, parameters: Collection[str], has_weight: bool) -> None:
    """`parameters` names those that the caller set."""
    program, name = declaration.program, declaration.name
    # Among parallel edges, the weight also picks the one whose properties a simple graph keeps.
    picks_edges = program.simple_undirected and (declaration.edge_properties or declaration.mutates)
    if has_weight and not (declaration.has_weights or picks_edges):
        raise InputError(f"{name} never reads edge.weight, so it takes no weight")
    if "seed" in parameters:
        uses = declaration.uses | References(program, [program.master]).names
        is_own = any("seed" in vars(base) for base in program.__mro__[1:] if base is not Vertex)
        if not (is_own or uses & {"random", "seed"}):
            raise InputError(f"{name} never calls self.random(), so it takes no seed")
