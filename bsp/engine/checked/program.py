"""Running a user's `Program` on the checked partition, and checking what its methods return."""

import json
from dataclasses import replace
from typing import Any, cast

import numpy as np
import polars as pl

from bsp.engine.checked import calls
from bsp.engine.checked.calls import call
from bsp.engine.checked.partition import CheckedGraph
from bsp.engine.program import Output, Program
from bsp.engine.state import State, declared
from bsp.errors import InputError, unknown
from bsp.graph.build import ENDS
from bsp.graph.data import GraphData
from bsp.kernels.types import Keys
from bsp.partition.runtime.comm import as_number


def checked(program: Program) -> Program:
    """A built-in stays as it is."""
    is_built_in = type(program).step.__module__.startswith("bsp.")
    return program if is_built_in else _Checked(program)


class _Checked(Program):
    def __init__(self, program: Program) -> None:
        self.program, self.name = program, program.name

    def prepare(self, graph: GraphData) -> None:
        self.comm, self._front = graph.comm, CheckedGraph(graph)
        front = cast(GraphData, self._front)
        if declared(type(self.program)) or not hasattr(self.program, "graph"):
            self.program.graph = front  # else the attribute is the author's own
        self.program.prepare(front)
        with call(self.comm, f"the end of {self.name}.prepare"):
            pass

    def compile(self) -> None:
        self.program.compile()

    def initial_state(self) -> State:
        state = self.program.initial_state()
        with call(self.comm, f"the end of {self.name}.initial_state"):
            _require(state, State)
        # After `self.label = self.graph.keys`, a new label must not become a new key.
        copies = {name: x.copy() for name, x in state.arrays.items() if self._front.holds(x)}
        return replace(state, arrays=state.arrays | copies)

    def start(self, state: State) -> None:
        self.program.start(state)
        with call(self.comm, f"the end of {self.name}.start") as alike:
            alike["finished"] = self.finished = bool(self.program.finished)

    def step(self, superstep: int) -> int:
        returned = self.program.step(superstep)
        with call(self.comm, f"the end of {self.name}.step") as alike:
            if (active := as_number(returned)) is None or active < 0 or active % 1:
                raise InputError(
                    f"it must return how many vertices are active, not {calls.shown(returned)}"
                )
            alike["the count that it returns (sum it with graph.comm.total)"] = int(active)
            alike["finished"] = self.finished = bool(self.program.finished)
        return int(active)

    def state(self) -> State:
        state, rows = self.program.state(), len(self.graph.keys)
        with call(self.comm, f"the end of {self.name}.state") as alike:
            _require(state, State)
            for name, array in state.arrays.items():
                is_plain = isinstance(array, np.ndarray) and not array.dtype.hasobject
                if not is_plain or array.shape[:1] != (rows,):
                    raise InputError(
                        f"arrays[{name!r}] must be a NumPy array of numbers with a row for each "
                        f"of the {rows:,} own vertices, not {calls.shown(array)}"
                    )
                alike[f"the type of a row of arrays[{name!r}]"] = array.dtype.name, array.shape[1:]
            for name, scalar in sorted(state.scalars.items()):
                try:
                    alike[f"scalars[{name!r}]"] = json.dumps(scalar, sort_keys=True)
                except (TypeError, ValueError) as error:
                    raise InputError(f"scalars[{name!r}] must fit JSON: {error}") from None
            for name, table in state.tables.items():
                keys = (
                    table.to_series() if isinstance(table, pl.DataFrame) and table.width else None
                )
                if keys is None or keys.has_nulls() or (len(keys) and not keys.dtype.is_integer()):
                    raise InputError(
                        f"tables[{name!r}] must be a Polars frame whose first column holds keys"
                    )
                alike[f"the schema of tables[{name!r}]"] = table.schema
            alike["the order of arrays and tables"] = [*state.arrays, *state.tables]
        return state

    def output(self) -> Output:
        output = self.program.output()
        with call(self.comm, f"the end of {self.name}.output") as alike:
            _require(output, Output)
            graph = calls.inner(output.graph) or self.graph
            output = _with_checked_rows(output, graph)
            alike["what the rows are"] = output.pairs is None, output.edges is None
            alike["the names of columns"] = [column.name for column in output.columns]
            alike["key_columns"] = list(output.key_columns)
        # A series that is made from an empty list, or from nothing but None, has no type.
        dtypes = zip(*self.comm.gather([column.dtype for column in output.columns]), strict=True)
        typed = [
            column.cast(next((x for x in every if x != pl.Null), pl.Null))
            if column.dtype == pl.Null
            else column
            for column, every in zip(output.columns, dtypes, strict=True)
        ]
        with call(self.comm, f"the end of {self.name}.output") as alike:
            alike |= {f"the dtype of the column {column.name!r}": column.dtype for column in typed}
        return replace(output, columns=typed, graph=graph)


def _require(returned: object, kind: type) -> None:
    if not isinstance(returned, kind):
        raise InputError(f"it must return a bsp.{kind.__name__}, not {calls.shown(returned)}")


def _with_checked_rows(output: Output, graph: GraphData) -> Output:
    rows, each, ends = len(graph.keys), "own vertices", {"id"}
    if output.edges is not None and output.pairs is not None:
        raise InputError("give edges or pairs, not both")
    if output.edges is not None:
        edges = calls.local_numbers("edges", output.edges, graph.stored.size, "own edges")
        output, rows, each, ends = replace(output, edges=edges), len(edges), "edges", set(ENDS)
    elif output.pairs is not None:
        if not isinstance(output.pairs, tuple | list) or len(output.pairs) != 2:
            raise InputError("pairs must be two arrays of keys, the sources and the targets")
        sources, targets = (_keys("pairs", keys, graph, 0) for keys in output.pairs)
        rows, each, ends = len(sources), "pairs", set(ENDS)
        if len(targets) != rows:
            raise InputError(f"pairs has {rows:,} sources, but {len(targets):,} targets")
        output = replace(output, pairs=(sources, targets))
    _check_columns(output, graph, rows, each, ends)
    return output


def _keys(name: str, given: Any, graph: GraphData, least: int) -> Keys:
    low, high = -(2**63), 2**63 - 1
    if graph.ids.names is not None:
        low, high = least, int(graph.ids.names.starts[-1]) - 1
    return calls.integers(name, given, low, high, "the key of any id").astype(np.int64)


def _check_columns(output: Output, graph: GraphData, rows: int, each: str, ends: set[str]) -> None:
    is_list = isinstance(output.columns, list | tuple) and (output.columns or len(ends) > 1)
    if not is_list or not all(isinstance(column, pl.Series) for column in output.columns):
        raise InputError("columns must be a list of one or more Polars series")
    names = [column.name for column in output.columns]
    if len({*ends, *names}) < len(ends) + len(names):
        taken = " and ".join(map(repr, sorted(ends)))
        raise InputError(f"columns must differ in name from each other and from {taken}: {names}")
    if isinstance(output.key_columns, str):
        raise InputError(f"key_columns must be a tuple of names, as in ({output.key_columns!r},)")
    for name in output.key_columns:
        if name not in names:
            raise InputError(f"key_columns: {unknown('column', name, names)}")
    for column in output.columns:
        if len(column) != rows:
            raise InputError(
                f"the column {column.name!r} must have a row for each of the {rows:,} "
                f"{each}, not {len(column):,}"
            )
        if column.name in output.key_columns and column.dtype != pl.Null:
            name = f"the key column {column.name!r}"
            if column.dtype != pl.Int64:
                raise InputError(f"{name} must be Int64, not {column.dtype}")
            _keys(name, column.drop_nulls(), graph, -1)  # -1 is shown as null
