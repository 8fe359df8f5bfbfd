"""Neighbour look-ups and `hash64`, beside plain Python."""

import math

import numpy as np
import pytest

import bsp
from bsp import hash64 as hashed
from tests.collective.helpers import arcs, random_graph

# Signed, sparse, unsigned and string ids. Each kind needs the class compiled anew.
CASES = [(seed, True) for seed in (4, 1, 2, 3)] + [(3, False)]
CASES += [pytest.param(seed, False, marks=pytest.mark.slow) for seed in (4, 1, 2)]
FLOATS = (-0.0, -3.0, 0.5, 2.0**63, 1e300, math.inf, math.nan)


class Looks(bsp.Vertex):
    value_type = {"mutual": int, "weight": float, "last": bsp.Id, "own": int, "rest": int}
    message_type = bsp.Id

    def compute(self, messages):
        me = self.value
        if self.superstep == 0:
            for neighbor in self.neighbors:
                self.send(neighbor, self.id)
                me.rest ^= hashed(neighbor, seed=-3)
            me.last = self.neighbors[-1] if self.neighbors else self.id
            me.own = bsp.hash64(self.id)
            for x in FLOATS:
                me.rest ^= bsp.hash64(x, self.out_degree)
        for sender in messages:
            me.rest ^= hashed(sender, 1)
            if self.has_edge(sender):
                me.mutual += 1
                me.weight += self.edge_to(sender).weight
        self.vote_to_halt()


@pytest.mark.parametrize(("seed", "interpret"), CASES)
def test_lookups(seed, interpret):
    graph, ids, edges, directed = random_graph(seed, large=True)
    edges, expected = arcs(edges, directed), {}
    for v in ids:
        out = sorted((b, w) for a, b, w in edges if a == v)
        lightest = dict(reversed(out))
        back = [lightest[a] for a, b, _ in edges if b == v and a in lightest]
        hashes = [hashed(b, -3) for b, _ in out] + [hashed(x, len(out)) for x in FLOATS]
        hashes += [hashed(a, 1) for a, b, _ in edges if b == v]
        rest = int(np.bitwise_xor.reduce(hashes))
        expected[v] = len(back), sum(back), out[-1][0] if out else v, hashed(v), rest
    assert bsp.run(Looks, graph, interpret=interpret).to_dict() == expected


def test_hash64_is_stable_and_even():
    assert hashed(0xE220A8397B1DCDAF) == 0xE220A8397B1DCDAF >> 1  # SplitMix64's first output
    hashes = np.array([hashed(x) for n in range(2000) for x in (n, str(n))])
    shares = (hashes[:, None] >> np.arange(63) & 1).mean(axis=0)
    assert len(set(hashes)) == 4000 and abs(shares - 0.5).max() < 0.04
    for wrong in ((None,), ((1, 2),), (2**64,), (1, 0.5)):
        with pytest.raises((TypeError, OverflowError), match="hash64"):
            hashed(*wrong)


class Takes(bsp.Vertex):
    """It has its own uses for names that `Vertex` offers."""

    value_type = float
    vertex_properties = {"edge_to": "id"}
    neighbors = (2, 3)

    def has_edge(self):
        return self.neighbors[1] * self.edge_to

    def compute(self, messages):
        self.value = self.has_edge()
        self.vote_to_halt()


@pytest.mark.parametrize("interpret", [False, True])
def test_a_class_keeps_its_own_names(interpret):
    found = bsp.run(Takes, bsp.from_edges([(1, 2)]), neighbors=(0, 5), interpret=interpret)
    assert found.to_dict() == {1: 5, 2: 10}
