"""Triangles among hubs; and the algorithms that go on for many levels between two barriers."""

import sys

import numpy as np
import pytest

import bsp
from bsp import algorithms
from bsp.kernels.primitives import orienting


def module(name):
    return sys.modules[f"bsp.algorithms.{name}"]


def from_pairs(pairs, **options):
    pairs = np.asarray(pairs)
    return bsp.from_edges({"source": pairs[:, 0], "target": pairs[:, 1]}, **options)


@pytest.mark.parametrize("ties", [False, True])
@pytest.mark.parametrize("seed", range(4))
def test_triangles_of_long_and_short_rows(seed, ties, monkeypatch):
    monkeypatch.setattr(module("_triangles"), "ROUND_EDGES", 2000 << seed)
    if ties:  # most of the order is then left to the keys
        precedence = orienting.precedence
        monkeypatch.setattr(orienting, "precedence", lambda *given: precedence(*given) >> 23)
    rng, n = np.random.default_rng(seed), 400
    pairs = np.r_[(n * rng.random((5000, 2)) ** 3).astype(int), rng.integers(0, 90, (5000, 2))]
    graph = from_pairs(pairs, directed=seed % 2 == 0, partition=["hash", "range"][seed // 2])
    arcs = np.zeros((n, n))
    arcs[tuple(pairs.T)] = pairs[:, 0] != pairs[:, 1]
    links, ids = np.maximum(arcs, arcs.T), np.unique(pairs)
    triangles = (links @ links * links).sum(axis=1) / 2
    assert algorithms.triangles(graph).to_dict() == dict(zip(ids, triangles[ids], strict=True))
    among, degrees = (links @ (arcs if graph.directed else links) * links).sum(1), links.sum(1)
    shares = among / np.maximum(degrees * (degrees - 1), 1)
    assert algorithms.clustering(graph).gather()["clustering"].to_numpy() == pytest.approx(
        shares[ids]
    )
