"""What a stream should give, in plain Python and SciPy."""

import math

import numpy as np
import scipy.sparse
from scipy.sparse.linalg import spsolve


def replay(updates, directed, window=math.inf, half_life=math.inf):
    """The edges, with their weights, after rows of op, source, target, weight and time."""
    pairs, now = {}, max(update[4] for update in updates)
    for op, a, b, weight, time in updates:
        edges = pairs.setdefault((a, b) if directed else (min(a, b), max(a, b)), [])
        if op == "+":
            edges.append((a, b, weight, time))
        else:
            edges[:] = [(*edge[:2], weight, edge[3]) for edge in edges if op == "="]
    every = (edge for edges in pairs.values() for edge in edges if edge[3] > now - window)
    return [(a, b, weight * 2 ** ((time - now) / half_life)) for a, b, weight, time in every]


def tunkrank_of(arcs, weighted, p=0.05):
    if not (ids := sorted({end for arc in arcs for end in arc[:2]})):
        return {}
    sources, targets = (np.searchsorted(ids, [arc[end] for arc in arcs]) for end in (0, 1))
    weights = np.array([arc[2] if weighted else 1 for arc in arcs], float)
    totals = np.bincount(sources, weights, len(ids))[sources]
    shares = np.divide(weights, totals, out=np.zeros(len(arcs)), where=totals > 0)
    matrix = scipy.sparse.csc_array((shares, (targets, sources)), shape=(len(ids),) * 2)
    scores = spsolve(scipy.sparse.eye_array(len(ids), format="csc") - p * matrix, matrix.sum(1))
    return dict(zip(ids, np.atleast_1d(scores), strict=True))
