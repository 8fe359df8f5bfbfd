"""The connection through which gremlinpython's traversals reach a graph in this process."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from typing import Any, NoReturn

from gremlin_python.driver.remote_connection import RemoteConnection, RemoteTraversal
from gremlin_python.process.anonymous_traversal import traversal
from gremlin_python.process.graph_traversal import GraphTraversalSource
from gremlin_python.process.traversal import Bytecode, Traverser

from bsp.partition.runtime import memory
from bsp.query import plan, values
from bsp.query.access import Access
from bsp.query.gremlin import barriers, filters, maps, walks  # noqa: F401 (each has steps)
from bsp.query.gremlin.builder import Builder, Context
from bsp.query.gremlin.bytecode import argument, parse, unsupported
from bsp.query.gremlin.interchange import to_column, to_python
from bsp.query.gremlin.operators import OBJECT
from bsp.query.rows import Run

OBJECT_BYTES = 200  # that a result takes in Python, at the least

Opener = Callable[[], AbstractContextManager[Access]]


def source(opened: Opener) -> GraphTraversalSource:
    return traversal().with_(Connection(opened))


def translated(access: Access, bytecode: Bytecode) -> Builder:
    """Collective."""
    constants = {}
    for name, *args in bytecode.source_instructions:
        if name != "withSideEffect" or len(args) != 2:
            raise unsupported(f"{name}()")
        constants[args[0]] = to_column(access, [argument(args[1], name)])
    steps = parse(bytecode)
    builder = Builder(Context(access, steps, constants), is_start=True).extend(steps)
    builder.put_in_order()
    return builder


def explained(access: Access, bytecode: Bytecode) -> str:
    """Collective."""
    return "\n".join(plan.explained(tuple(translated(access, bytecode).operators)))


def results(access: Access, bytecode: Bytecode) -> list[Any]:
    """Collective. All of them, on every rank."""
    builder, run, comm = translated(access, bytecode), Run(access, is_strict=False), access.comm
    batches = (rows.only([OBJECT]) for rows in plan.answers(run, tuple(builder.operators)))
    own = run.held(batches, "listing the results")
    size = OBJECT_BYTES * own.height + 8 * own.size()
    memory.require_everywhere(comm, size, "handing the results to Python")
    every = values.stacked(comm.gather_large(own[OBJECT]))
    with memory.making_objects():
        return to_python(access, every, builder.context.labels)


class Connection(RemoteConnection):  # type: ignore[misc]
    def __init__(self, opened: Opener) -> None:
        super().__init__("bsp", "g")
        self._opened = opened

    def submit(self, bytecode: Bytecode) -> RemoteTraversal:
        with self._opened() as access:
            return RemoteTraversal(map(Traverser, results(access, bytecode)))

    def submit_async(self, bytecode: Bytecode) -> NoReturn:
        raise unsupported("promise(), since all ranks must run a traversal together")

    def create_session(self) -> NoReturn:
        raise unsupported("transactions: traversals only read the graph")

    def is_closed(self) -> bool:
        return False
