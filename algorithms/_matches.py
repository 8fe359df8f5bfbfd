"""The program that `similarity` and `projection` share.

Each superstep finds the matches of as many vertices as a bound on its work allows. So beside the
result itself, little is held at any time.
"""

from numbers import Integral

import polars as pl

from bsp.engine.primitives.shared_neighbors import ALL, MATCHES, BestMatches, Found, next_round
from bsp.engine.program import Program
from bsp.engine.state import FrontierState, State
from bsp.errors import require, unknown
from bsp.kernels.primitives.overlaps import MEASURES
from bsp.partition.runtime import memory
from bsp.words import counted

MATCH_BYTES = 24  # at the peak
COPIED_BYTES = 12  # of those, which are taken only at the end


def measure_called(given: object) -> str:
    if (name := str(given).lower().replace("_", "-")) not in MEASURES:
        raise unknown("measure", given, MEASURES)
    return name


def most_matches(top: int | None) -> int:
    is_whole = isinstance(top, Integral) and not isinstance(top, bool)
    require(top is None or (is_whole and top > 0), "top", "a whole number from 1 up", top)
    return ALL if top is None else min(int(top), ALL)


class Matching(Program):
    """A subclass sets `matches` in `prepare`, and the vertices that are `waiting` in `begin`."""

    matches: BestMatches
    mend: str  # what to do about a result that does not fit
    waiting = FrontierState()

    def initial_state(self) -> State:
        self.begin()
        state = State(tables={"found": pl.DataFrame(schema=MATCHES)})
        state.arrays |= Program.state(self).arrays
        return state

    def start(self, state: State) -> None:
        super().start(state)
        self.found, comm = state.tables["found"], self.graph.comm
        self.held = self.found.height
        self.costs, least = self.matches.estimates(self.waiting)
        what = f"a result of {counted(comm.total(least), 'pair')} or more"
        memory.require(comm, MATCH_BYTES * least, what, self.mend)

    def step(self, superstep: int) -> int:
        comm, taken = self.graph.comm, next_round(self.costs)
        self.held += self.keep(self.matches.of(self.waiting[:taken]))
        self.waiting, self.costs = self.waiting[taken:], self.costs[taken:]
        pairs, left = comm.totals([self.held, len(self.waiting)])
        what = f"a result of {counted(pairs, 'pair')}{' and more' * bool(left)}"
        memory.require(comm, COPIED_BYTES * self.held, what, self.mend)
        return left

    def keep(self, new: Found) -> int:
        """Return how many matches this rank has gained."""
        self.found.vstack(table := self.matches.table(new), in_place=True)
        return table.height

    def state(self) -> State:
        return State(super().state().arrays, tables={"found": self.found})
