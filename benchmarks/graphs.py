"""The graphs that are timed. All are simple, since the peers drop loops and parallel edges.

bsp was tuned on kron, social and road. Tune on none of the others.
"""

import numpy as np
import polars as pl
from forms import Forms

import bsp

SCALES = {"kron": 22, "social": 21, "road": 22, "florida": 20, "web": 21, "authors": 20}
SMALL = {"small-web": 15, "small-authors": 15}


def _web(count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Pages in sites of many sizes. Most links stay in a site, and the others favour hubs."""
    ends = np.cumsum(8 * (rng.pareto(1.2, count // 8) + 1).clip(max=count**0.6).astype(int))
    ends = np.r_[ends[ends < count], count]
    sources = np.repeat(
        np.arange(count), (6 * rng.pareto(1.5, count) + 3).clip(max=5000).astype(int)
    )
    site = ends.searchsorted(sources, "right")
    starts, skew = np.r_[0, ends][site], rng.random(len(sources))
    inside = starts + ((ends[site] - starts) * skew**2).astype(int)
    hubs = rng.permutation(count)[(count * skew**5).astype(int)]
    return sources, np.where(rng.random(len(sources)) < 0.65, inside, hubs)


def _authors(count: int, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """Each paper joins two to five authors, mostly of one field, and some write far more."""
    papers = 2 * count
    near = rng.integers(count, size=(papers, 1)) + rng.laplace(0, 30, (papers, 5)).astype(int)
    famous = rng.permutation(count)[(count * rng.random((papers, 5)) ** 3).astype(int)]
    authors = np.where(rng.random((papers, 5)) < 0.15, famous, near % count)
    first, second = np.triu_indices(5, 1)
    is_pair = second < rng.integers(2, 6, (papers, 1))
    return np.sort([authors[:, first][is_pair], authors[:, second][is_pair]], axis=0)


class Graph(Forms):
    """`edges` has ids from 0 up, for the peers. `named` has those that bsp is given."""

    def __init__(
        self, shape: str, seed: int, smaller: int = 0, change=None, directed: bool | None = None
    ) -> None:
        self.scale = (SCALES | SMALL)[shape] - smaller
        self.shape = shape.removeprefix("small-")
        self.name = f"{self.shape}{self.scale}"
        if make := {"web": _web, "authors": _authors}.get(self.shape):
            rng = np.random.default_rng(seed)
            shuffled = rng.permutation(1 << self.scale)
            sources, targets = (shuffled[end] for end in make(len(shuffled), rng))
            edges = pl.DataFrame({"source": sources, "target": targets})
            edges = edges.filter(sources != targets).unique(maintain_order=True)
            self.edges = edges.with_columns(weight=rng.integers(1, 256, edges.height))
        else:
            kind, shuffle = ("road", False) if shape == "florida" else (shape, True)
            self.edges = bsp.generate(kind, self.scale, seed=seed, shuffle=shuffle).edges.gather()
        self.edges = change(self.edges) if change else self.edges
        *ends, weights = (self.edges[x].to_numpy() for x in ("source", "target", "weight"))
        count = max(self.edges[:, :2].max().row(0)) + 1
        super().__init__(
            ends, weights, count, self.shape == "web" if directed is None else directed
        )

    def ids(self, numbers: pl.Expr) -> pl.Expr:
        """In the order of the numbers, so that ties go the same way."""
        if self.shape == "web":
            return numbers * 1_000_003 + (numbers.hash() % 1_000_003).cast(pl.Int64)
        if self.shape == "authors":
            host = pl.format("uni{}.example", numbers.hash() % 900)
            return pl.format("a{}@{}", numbers.cast(pl.String).str.zfill(7), host)
        return numbers

    @property
    def named(self) -> pl.DataFrame:
        return self.edges.with_columns(**{x: self.ids(pl.col(x)) for x in ("source", "target")})

    def id_of(self, number: int) -> int | str:
        return pl.select(self.ids(pl.lit(number, pl.Int64))).item()
