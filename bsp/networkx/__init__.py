"""A backend of NetworkX, which loads this package when a call first may go to it.

Each function of NetworkX that bsp answers is an attribute here, under its name for dispatching.
"""

from typing import Any

from bsp.networkx import (  # noqa: F401 (each registers its functions)
    centrality,
    cohesion,
    communities,
    components,
    distances,
    pairs,
    paths,
    structure,
)
from bsp.networkx.dispatch import ANSWERS, Arguments

globals().update(ANSWERS)


def can_run(name: str, args: tuple[Any, ...], kwargs: Arguments) -> bool | str:
    return ANSWERS[name].can_run(args, kwargs)


def should_run(name: str, args: tuple[Any, ...], kwargs: Arguments) -> bool | str:
    return ANSWERS[name].should_run(args, kwargs)


def convert_from_nx(network: Any, **_: object) -> Any:
    """Each function converts what it needs, so that none meets weights that have gone stale."""
    return network


def convert_to_nx(result: Any, *, name: str | None = None) -> Any:
    """Results are NetworkX's own types."""
    return result
