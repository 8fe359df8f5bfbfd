"""What a subject's file holds: a list `CASES`.

A peer may run in another Python, which loads that file too. So the file imports only NumPy and
this module, and names every other library with `Library`:

    algorithms, centrality = Library("bsp.algorithms"), Library("networkit.centrality")
    CASES = [
        Case(
            "k-core",
            [("authors", 15), ("kron", 20)],
            lambda graph: algorithms.k_core(graph),
            {
                "igraph": Peer(lambda ig: ig.coreness()),
                "NetworKit": Peer(
                    lambda nk: centrality.CoreDecomposition(nk).run(), lambda x: x.scores()
                ),
            },
            lambda ours, theirs, vertices: (
                ours.gather()["core"].to_list() == np.array(theirs)[vertices].tolist()
            ),
        )
    ]

A function gets its arguments by their names, and they are made outside the time:

- `given`, which is the `Forms` of benchmarks/forms.py, or any attribute of that, such as `matrix`;
- `cores`, `seed`, and `folder`, which is empty;
- for bsp, a new graph without indexes: `graph`, `weighted` with the column `weight`, or `named`
  with that column and the shape's sparse or string ids. Its `given` is a `Graph` of graphs.py.
"""

import importlib
import inspect
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

# A peer's name, up to a comma, gives its package. It is the name in lower case, or else is here.
PACKAGES = {"icebug": "networkit", "scikit-learn": "sklearn"}


def package_of(library: str) -> str:
    return PACKAGES.get(library, library.lower().replace("-", "_"))


class Library:
    """A module that is imported only in the processes that use it."""

    named: ClassVar[set[str]] = set()

    def __init__(self, name: str) -> None:
        self._name = name
        self.named.add(name)

    def __getattr__(self, attribute: str):
        return getattr(importlib.import_module(self._name), attribute)


@dataclass
class Peer:
    call: Callable
    """What is timed."""
    answer: Callable = lambda result: result
    """Turns the call's result into lists, numbers or NumPy's arrays, outside the time."""
    prepare: Callable | None = None
    """Runs once, outside the time. The call gets its result as `prepared`."""


@dataclass
class Case:
    job: str
    inputs: list[tuple[str, int]]
    """Shapes of graphs.py, each with its scale."""
    ours: Callable
    peers: dict[str, Peer]
    agree: Callable
    """Whether `ours`, which is bsp's result, agrees with `theirs`, which is one peer's answer.
    It may also take that `peer`'s name. It may return a true text to print, such as two scores."""
    change: Callable | None = None
    """Turns the Polars table of `source`, `target` and `weight` into the one that all get."""
    directed: bool | None = None
    """Overrules the shape."""


def arguments(function: Callable, given: object, **others: object) -> list[object]:
    others["given"] = given
    parameters = inspect.signature(function).parameters.values()
    names = [x.name for x in parameters if x.default is x.empty]
    return [others[name] if name in others else getattr(given, name) for name in names]


def cases_of(subject: str) -> list[Case]:
    return importlib.import_module(subject).CASES
