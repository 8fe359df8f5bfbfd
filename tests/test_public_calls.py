"""Every public call is typed with public types, and its docstring can serve as its reference."""

import inspect
import re
import sys
import typing

import networkx
import pandas
import pyarrow
import pytest
import scipy.sparse
from gremlin_python.process.graph_traversal import GraphTraversal, GraphTraversalSource

import bsp
from tests.processes import ROOT

EXPORTS = {name: getattr(bsp, name) for name in bsp.__all__}
EXPORTS |= {f"algorithms.{x}": getattr(bsp.algorithms, x) for x in bsp.algorithms.__all__}
CLASSES = {name: thing for name, thing in EXPORTS.items() if inspect.isclass(thing)}
# Importing the real one would start MPI in this process, and so in the eyes of its children.
SEEN_BY_CHECKERS = {"Intracomm": type("Intracomm", (), {"__module__": "mpi4py.MPI"}), **CLASSES}
SEEN_BY_CHECKERS |= {module.__name__: module for module in (bsp, networkx, pandas, pyarrow, scipy)}
SEEN_BY_CHECKERS |= {kind.__name__: kind for kind in (GraphTraversal, GraphTraversalSource)}
# Their public part is what the manual lists. The engine uses the rest.
HANDED_TO_PROGRAMS = [bsp.GraphData, bsp.Search, bsp.View]


def members(kind):
    """Its own and those of its private bases, but for any that the reference leaves out."""
    for base in kind.__mro__:
        if base is kind or (is_ours(base) and base not in CLASSES.values()):
            for name in vars(base):
                member = getattr(kind, name, None)
                if name[0] != "_" and ":meta private:" not in (inspect.getdoc(member) or ""):
                    yield name, member


def is_ours(thing):
    return getattr(thing, "__module__", "").partition(".")[0] == "bsp"


def calls():
    for name, thing in EXPORTS.items():
        if inspect.isfunction(thing):
            yield name, (thing, None)
    for name, kind in CLASSES.items():
        for method, member in members(kind):
            if inspect.isfunction(member) and kind not in HANDED_TO_PROGRAMS:
                yield f"{name}.{method}", (member, kind)


CALLS = dict(calls())


def hints(function):
    function = inspect.unwrap(function)
    scope = SEEN_BY_CHECKERS | vars(sys.modules[function.__module__])
    return typing.get_type_hints(function, SEEN_BY_CHECKERS | function.__globals__, scope)


def private_types(hint):
    kind = typing.get_origin(hint) or hint
    if inspect.isclass(kind) and is_ours(kind) and kind not in CLASSES.values():
        yield kind.__name__
    for inner in hint if isinstance(hint, list) else typing.get_args(hint):
        yield from private_types(inner)


def faults(function, text):
    types = hints(function)
    for name, parameter in inspect.signature(function).parameters.items():
        if name != "self" and not re.search(rf"(?m)^    \**{name}: ", text):
            yield f"`Args:` lacks {name}"
        if parameter.kind is parameter.VAR_KEYWORD and types[name] is typing.Any:
            yield f"**{name} is Any"
    # What a vertex reads has whatever type the user's class declares.
    is_declared = function in (bsp.Vertex.aggregated, bsp.Vertex.edge_to, bsp.Vertex.response)
    if types.get("return") is typing.Any and not is_declared:
        yield "it returns Any"
    yield from (f"{name} is private" for name in private_types(list(types.values())))


@pytest.mark.parametrize("name", CALLS)
def test_call(name):
    """A method needs no example of its own if another in its class shows it."""
    function, owner = CALLS[name]
    text = inspect.getdoc(function)
    assert text, "it has no docstring"
    assert not list(faults(function, text))
    assert ">>> " in text or is_shown(function.__name__, owner), "it has no example"


def is_shown(name, kind):
    """A class whose docstring refers to `bsp.Other` for an example shares that one."""
    own = [kind, *(member for _, member in members(kind))] if kind else []
    texts = [inspect.getdoc(x) or "" for x in own]
    texts += [CLASSES[x].__doc__ for x in re.findall(r"`bsp\.(\w+)` has an", " ".join(texts))]
    return any(re.search(rf"(?m)^ *(>>>|\.\.\.) .*\b{name}\(", text) for text in texts)


@pytest.mark.parametrize("name", CLASSES)
def test_class(name):
    """One that users make themselves says so by having `Args:`."""
    text = vars(CLASSES[name]).get("__doc__")
    assert text and not text.startswith(f"{name}("), "it has no docstring"
    if "Args:" in text:
        assert not list(faults(CLASSES[name].__init__, inspect.cleandoc(text)))


def test_the_reference_lists_every_name():
    listed = re.findall(r"`bsp\.([\w.]+)`", (ROOT / "docs" / "reference.md").read_text())
    assert sorted(listed) == sorted(EXPORTS.keys() - {"algorithms"})
