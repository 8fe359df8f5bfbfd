"""What `closeness`, `harmonic` and `eccentricity` share: sums over the distances to each vertex.

Exactly, they take a search from every vertex. HyperBall estimates them instead. A vertex has a
HyperLogLog counter of the vertices within so many hops of it, and each superstep adds a hop.
Message: the counter. Combiner: the maximum of each register. Stops: when no counter changes.
Source: Boldi and Vigna, "In-Core Computation of Geometric Centralities with HyperBall" (2013);
Ertl, "New cardinality estimation algorithms for HyperLogLog sketches" (2017).
"""

import math
from collections.abc import Callable
from functools import partial
from numbers import Integral

import numpy as np
import polars as pl

from bsp.coordinator.job import JobOptions, run
from bsp.engine.primitives.many_searches import DistanceSums
from bsp.engine.primitives.propagator import PUSH_COST, Propagator
from bsp.engine.primitives.reductions import flags_of
from bsp.engine.primitives.vertices import map_vertices
from bsp.engine.program import Output, Program
from bsp.engine.result import Result
from bsp.engine.state import VertexState
from bsp.engine.weights import edge_weights
from bsp.errors import InputError, require
from bsp.graph import weights
from bsp.graph.data import Direction, GraphData, GraphLike, Weight
from bsp.graph.select import Vertices, select
from bsp.kernels.primitives import arrays, counters
from bsp.kernels.primitives.combiners import Combiner
from bsp.kernels.primitives.ids import hashed, salt_for
from bsp.kernels.types import Array, Floats
from bsp.partition.runtime import memory
from bsp.words import option

EXACT_VERTICES, EXACT_EDGES = 100_000, 5_000_000
REGISTERS = 128
DISTANCES = "eccentricity", "total_distance"  # by hops, they are written as whole numbers
SUMS = np.dtype((np.float64, 4))  # as `DistanceSums` has them

# Given the other vertices that reach each, their distances, the reciprocals, and the greatest.
Columns = Callable[[Floats, Floats, Floats, Floats], dict[str, Floats]]


def measure(
    name: str,
    columns: Columns,
    graph: GraphLike,
    weight: Weight,
    job: JobOptions,
    exact: bool = True,
    registers: int | None = None,
    seed: int = 0,
    source: Vertices | None = None,
    direction: Direction = "out",
) -> Result:
    """Collective. Run the exact searches or HyperBall, whichever is asked for or affordable."""
    data, length = graph.data, weights.choose(graph.data, weight, guess=False)
    is_large = data.num_vertices > EXACT_VERTICES or data.num_edges > EXACT_EDGES
    program: Searches | HyperBall
    if registers is not None:
        is_valid = isinstance(registers, Integral) and registers in [16 << x for x in range(9)]
        require(is_valid, "registers", "a power of two from 16 to 4,096", registers)
        if exact or length:
            rival = option("exact", True) if exact else "a weight"
            raise InputError(f"{option('registers')} estimates by hops, so it excludes {rival}")
    if registers or (is_large and not (exact or length or source is not None)):
        program = HyperBall(int(registers or REGISTERS), seed)
        data.comm.warn(
            f"{name} is an estimate, with a standard error of {program.error:.1%}. For the exact "
            f"answer, use {option('exact', True)}"
        )
    else:
        program = Searches(length, source, direction)
        if seed:
            data.comm.note(f"{name} is exact here, and so the same for any seed")
    program.name, program.columns = name, columns
    return run(program, graph, **job)


def _series(columns: dict[str, Floats]) -> list[pl.Series]:
    return [pl.Series(name, np.ascontiguousarray(values)) for name, values in columns.items()]


class Searches(Program):
    sums = VertexState(SUMS)
    searched = VertexState(bool)
    columns: Columns

    def __init__(self, weight: str | None, source: Vertices | None, direction: Direction) -> None:
        self.weight, self.source, self.direction = weight, source, direction

    def prepare(self, graph: GraphData) -> None:
        lengths = edge_weights(graph, self.weight, self.direction) if self.weight else None
        self.searches = DistanceSums(graph.view(self.direction), lengths)

    def resume(self) -> None:
        graph, own = self.graph, len(self.searched)
        chosen = arrays.positions(own) if self.source is None else select(graph, self.source)
        self.searches.start(flags_of(chosen, own), self.searched, self.sums)

    def step(self, superstep: int) -> int:
        return self.searches.step()

    def output(self) -> Output:
        reached, *others = self.sums.T
        columns = self.columns(reached - self.searched, *others)
        return Output(_series(columns), whole_columns=() if self.weight else DISTANCES)


class HyperBall(Program):
    counter = VertexState(np.uint8)  # `begin` gives it a row for each vertex
    sums = VertexState(SUMS)
    grew = VertexState(np.uint8)
    columns: Columns

    def __init__(self, registers: int, seed: int) -> None:
        self.registers, self.seed, self.error = registers, seed, 1.04 / math.sqrt(registers)
        power, for_zeros = np.arange(registers) / registers, np.zeros(registers)
        for doubling in range(24):  # Ertl's series, which suits the estimate to small counts
            power = power * power
            for_zeros += power * (registers << doubling)
        scale = 0.7213 / (1 + 1.079 / registers) * registers**2
        self.grow = partial(counters.grow, for_zeros=for_zeros, scale=scale)

    def prepare(self, graph: GraphData) -> None:
        view, width = graph.view("out"), self.registers
        memory.require(graph.comm, 2 * width * view.plan.slots, "HyperBall")
        self.edges = Propagator(view, np.uint8, Combiner.MAX, width=width)
        self.edges.build_tiles()

    def begin(self) -> None:
        """A vertex's hash chooses a register, and its value is one more than its leading zeros."""
        bits = hashed(self.graph.keys, salt_for(self.seed, 0))
        self.counter, first = (np.zeros((len(bits), self.registers), np.uint8) for _ in range(2))
        exponents = np.frexp((bits >> np.uint64(12)).astype(float))[1]
        first[np.arange(len(bits)), bits % np.uint64(self.registers)] = 53 - exponents
        self._hear(first, 0)

    def _hear(self, heard: Array, level: int) -> int:
        state = self.counter, heard, self.sums, self.grew
        return int(*map_vertices(self.graph, partial(self.grow, level=level), *state))

    def step(self, superstep: int) -> int:
        grown = arrays.where(self.grew.view(bool))  # the others have nothing new to say
        are_few = PUSH_COST * self.graph.comm.total(len(grown)) < self.graph.num_vertices
        heard, _ = self.edges.spread(self.counter, grown if are_few else None)
        return self._hear(heard, superstep + 1)

    def output(self) -> Output:
        reached, *others = self.sums.T
        columns = self.columns(np.maximum(reached - 1, 0), *others)
        return Output(_series(columns), figures={"estimate": True, "standard_error": self.error})
