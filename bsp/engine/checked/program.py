"""Running a user's `Program` on the checked partition, and checking what its methods return."""

import json
from dataclasses import replace
from typing import cast

import numpy as np
import polars as pl

from bsp.engine.checked import calls
from bsp.engine.checked.calls import call
from bsp.engine.checked.partition import CheckedGraph
from bsp.engine.program import Output, Program
from bsp.engine.state import State, declared
from bsp.errors import InputError, unknown
from bsp.graph.data import GraphData
from bsp.partition.runtime.comm import as_number


def checked(program: Program) -> Program:
    """A built-in stays as it is."""
    is_built_in = type(program).step.__module__.startswith("bsp.")
    return program if is_built_in else _Checked(program)


class _Checked(Program):
    def __init__(self, program: Program) -> None:
        self.program, self.name = program, program.name

    def prepare(self, graph: GraphData) -> None:
        self.comm, front = graph.comm, cast(GraphData, CheckedGraph(graph))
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
        return state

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
            _check_columns(output, graph)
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


def _check_columns(output: Output, graph: GraphData) -> None:
    is_list = isinstance(output.columns, list | tuple) and output.columns
    if not is_list or not all(isinstance(column, pl.Series) for column in output.columns):
        raise InputError("columns must be a list of one or more Polars series")
    names, rows = [column.name for column in output.columns], len(graph.keys)
    if len({"id", *names}) <= len(names):
        raise InputError(f"columns must differ in name from each other and from 'id': {names}")
    if isinstance(output.key_columns, str):
        raise InputError(f"key_columns must be a tuple of names, as in ({output.key_columns!r},)")
    for name in output.key_columns:
        if name not in names:
            raise InputError(f"key_columns: {unknown('column', name, names)}")
    for column in output.columns:
        if len(column) != rows:
            raise InputError(
                f"the column {column.name!r} must have a row for each of the {rows:,} own "
                f"vertices, not {len(column):,}"
            )
        if column.name in output.key_columns and column.dtype != pl.Null:
            name = f"the key column {column.name!r}"
            if column.dtype != pl.Int64:
                raise InputError(f"{name} must be Int64, not {column.dtype}")
            if graph.ids.names is not None:  # -1 is shown as null
                last = int(graph.ids.names.starts[-1]) - 1
                calls.integers(name, column.drop_nulls(), -1, last, "the key of any id")
