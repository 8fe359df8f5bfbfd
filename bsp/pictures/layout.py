"""Where the vertices go. igraph lays out each component, and those are packed side by side.

Classical scaling of the hops from a few pivots gives a component its outline, which Fruchterman
and Reingold's forces then fill. Source: Brandes and Pich (2006); Fruchterman and Reingold (1991).
"""

import random
from typing import Any

import numpy as np

from bsp.extras import optional
from bsp.kernels.types import Array

ASPECT = 1.6  # of the drawing, in width over height
PIVOTS = 40
SMALL = 300  # vertices, up to which the forces run until they settle


def library() -> Any:
    return optional("igraph", "plot")


def circle(count: int) -> Array:
    turns = np.pi / 2 - 2 * np.pi * np.arange(count) / max(count, 1)
    return np.column_stack([ASPECT * np.cos(turns), np.sin(turns)])


def by_forces(count: int, ends: Array, strengths: Array, seed: int) -> Array:
    """A row of x and y for each vertex. The same arguments give the same places."""
    igraph = library()
    graph = igraph.Graph(count, ends.tolist(), edge_attrs={"strength": strengths.tolist()})
    graph.vs["row"] = range(count)
    parts = graph.simplify(combine_edges="max").connected_components().subgraphs()
    parts.sort(key=lambda part: -part.vcount())
    places, heights = np.zeros((count, 2)), np.sqrt([part.vcount() for part in parts]) + 1
    igraph.set_random_number_generator(chance := random.Random(seed))
    try:
        for part, height, corner in zip(parts, heights, _corners(heights), strict=True):
            centre = corner + np.array([ASPECT, -1]) * height / 2
            places[part.vs["row"]] = centre + _component(part, chance) * (height - 1.5)
    finally:
        igraph.set_random_number_generator(random)
    return places


def _corners(heights: Array) -> list[Array]:
    """The upper left corners of boxes of falling size, in columns."""
    room = max(heights.max(initial=0), np.sqrt((heights**2).sum()) * 0.9)
    corners, x, y, width = [], 0.0, np.inf, 0.0
    for height in heights:
        if y + height > room:
            x, y, width = x + width, 0.0, ASPECT * height
        corners.append(np.array([x, -y]))
        y += height
    return corners


def _component(graph: Any, chance: random.Random) -> Array:
    """Within a box round the origin, of height 1."""
    if (count := graph.vcount()) <= 2:
        return np.array([[-0.5, 0], [0.5, 0]] if count == 2 else [[0, 0]])
    squares = np.array(graph.distances(chance.sample(range(count), min(PIVOTS, count)))) ** 2.0
    squares -= squares.mean(axis=0)
    outline = _turned(squares.T)[:, :2]
    noise = np.random.default_rng(chance.getrandbits(32)).normal(0, 0.03, (count, 2))
    start = (outline / outline.std() + noise) * np.sqrt(count) / 2
    # Hubs would pull everything into one knot, so their edges are weaker.
    degrees, ends = np.array(graph.degree()), np.array(graph.get_edgelist())
    weights = np.array(graph.es["strength"]) / np.sqrt(degrees[ends].prod(axis=1))
    if count > SMALL:  # Ends with the same neighbours pull harder, which parts communities.
        weights *= 0.03 + np.array(graph.similarity_jaccard(pairs=ends.tolist(), loops=False))
    weights /= weights.mean()

    def forced(start: Array, weights: Array, **how: object) -> Array:
        layout = graph.layout_fruchterman_reingold(weights.tolist(), seed=start.tolist(), **how)
        return np.array(layout.coords)

    places = forced(start, weights, niter=500 if count <= SMALL else 70, start_temp=5, grid=False)
    if count > SMALL:  # On a grid only near vertices repel, which loosens clumps and closes gaps.
        places *= np.sqrt(count) / 4 / places.std()
        places = forced(places, weights / degrees.mean(), niter=25, start_temp=0.2, grid=True)
    places = _turned(places)
    places -= (places.max(axis=0) + places.min(axis=0)) / 2
    scales = np.ptp(places, axis=0) / [ASPECT, 1]
    return places / np.maximum(scales, scales.max() / ASPECT)  # type: ignore[no-any-return]


def _turned(points: Array) -> Array:
    """Along their principal axes, each of which ends further out on its positive side."""
    points = points - points.mean(axis=0)
    points = points @ np.linalg.svd(points, full_matrices=False)[2].T
    return points * np.where(points.max(axis=0) >= -points.min(axis=0), 1, -1)  # type: ignore[no-any-return]
