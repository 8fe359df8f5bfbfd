"""The votes of split hubs.

A hub may hear as many labels as it has edges, so its owner cannot add them up. Each of its rows is
tallied where it lies. A hash of the hub and the label gives each tally a rank, which adds them up
and names its best label to the hub. Votes are whole numbers, so the winner is that of a whole row.
"""

import numpy as np

from bsp.kernels import threads
from bsp.kernels.primitives import arrays, ids, indexing, parallel, votes
from bsp.kernels.primitives.combiners import Combiner
from bsp.kernels.primitives.counting import CountingSort
from bsp.kernels.types import Array, Floats, Keys, Locals
from bsp.partition.adjacency.views import View
from bsp.partition.exchange.shuffle import Route

# A hub's votes for a label. `hub` is its owner's rank and then its number there, in 32 bits each.
TALLY = np.dtype([("hub", "i8"), ("salt", "u8"), ("own", "u8"), ("label", "u8"), ("votes", "i8")])
BALLOT = np.dtype([("hub", "i8"), ("salt", "u8")])


class HubVotes:
    """Every method is collective."""

    def __init__(self, view: View, weights: Floats | None) -> None:
        assert view.hubs
        self.view, self.weights, self.comm = view, weights, view.plan.comm
        self.is_hub = arrays.count(view.hubs.shared, view.hubs.vertices) > 0
        if weights is not None:
            self.degrees = view.of_rows(view.of_vertices(view.degrees))

    def vote(self, labels: Array, hubs: Locals, keys: Keys | None, salt: int) -> list[Array]:
        """As `votes.vote`: those of these own hubs that prefer another label, and their choices."""
        ballots = np.zeros(len(hubs), BALLOT)
        ballots["hub"] = hubs.astype(np.int64) | self.comm.rank << 32
        if settles := keys is not None:
            ballots["salt"] = ids.hashed(keys[hubs], salt)
        tallies = self._tallies(labels, *self.view.with_delegates(hubs, ballots))
        mixed = ids.hashed(tallies["hub"].copy(), 0) ^ tallies["label"]
        tallies = _best(Route.by_hash(self.comm, mixed.view(np.int64)).send(tallies), settles)
        owners = (tallies["hub"] >> 32).astype(np.uint32)
        tallies = _best(Route(self.comm, owners).send(tallies), settles)
        # A hub that has a second tally now has one for its own label, which lost.
        is_first = arrays.run_starts(tallies["hub"])
        own_votes = np.r_[np.where(is_first, 0, tallies["votes"])[1:], 0][: len(tallies)]
        moves = (tallies["label"] != tallies["own"]) & (tallies["votes"] > own_votes * settles)
        moved = tallies[moves]
        return [moved["hub"].astype(np.uint32), moved["label"].astype(labels.dtype)]

    def _tallies(self, labels: Array, rows: Locals, ballots: Array) -> Array:
        view, shifts = self.view, self._shifts(labels, rows)
        given = view.starts, view.stops, view.targets, self.weights, labels

        def tally(at: slice) -> Array:
            places, *found = votes.tally(*given, rows[at], shifts[at])
            tallies = np.empty(len(places), TALLY)
            tallies["hub"], tallies["salt"] = (ballots[x][at][places] for x in ("hub", "salt"))
            tallies["own"], (tallies["label"], tallies["votes"]) = labels[rows[at]][places], found
            return tallies

        return parallel.joined(tally, threads.cut_rows(arrays.starts_of(view.degrees[rows])))

    def _shifts(self, labels: Array, rows: Locals) -> Array:
        """For each row, the power of two by which a whole row's weights become whole numbers."""
        if (weights := self.weights) is None:
            return np.zeros(len(rows), np.int32)
        view, largest = self.view, np.zeros(self.view.plan.vertices)
        edges = indexing.row_places(view.starts, view.stops, rows)
        has_label = arrays.take(labels, arrays.take(view.targets, edges)) != ~labels.dtype.type(0)
        counted = np.where(has_label, arrays.take(weights, edges), 0)
        np.maximum.at(largest, rows.repeat(view.degrees[rows]), counted)
        largest = view.of_rows(view.of_vertices(largest, Combiner.MAX))
        return np.asarray(62 - np.frexp(largest[rows])[1] - np.frexp(self.degrees[rows])[1])


def _best(tallies: Array, settles: bool) -> Array:
    """Not collective. For each hub the total of the winning label, and then any of its own."""
    numbering, hubs = arrays.numbered(tallies["hub"].copy())
    tallies = tallies.take((sort := CountingSort(hubs, len(numbering))).order())
    salts, owns, labels, amounts = (tallies[x].copy() for x in ("salt", "own", "label", "votes"))

    def elect(at: slice) -> Array:
        starts = sort.starts[at.start : at.stop + 1]
        winners, counts = votes.elect(starts, salts, owns, labels, amounts, settles)
        best = tallies[starts[:-1]].repeat(2)
        best["label"], best["votes"] = np.c_[winners, best["own"][::2]].ravel(), counts.ravel()
        best["votes"][1::2] *= winners != best["own"][::2]
        return best[best["votes"] > 0]

    return parallel.joined(elect, threads.cut_rows(sort.starts))
