"""Random walks: uniform, by weight, or with node2vec's bias.

Result: `per_vertex` walks from each vertex. Each follows from the seed and its number alone, so the
result holds none, and takes a block of them when that is read. Only a job with checkpoints takes
them beforehand, and leaves them in its folder.
Source: Perozzi, Al-Rfou and Skiena, "DeepWalk" (2014); Grover and Leskovec, "node2vec" (2016).
"""

from numbers import Real
from typing import Unpack

from bsp.algorithms._built_in import built_in
from bsp.coordinator.blocks import StoredBlocks
from bsp.coordinator.job import JobOptions, run
from bsp.engine.primitives.sampling import Sampler
from bsp.engine.program import Output, Program
from bsp.engine.result import Result
from bsp.engine.sequences import Sequences, in_rounds
from bsp.engine.state import ScalarState
from bsp.errors import require, require_count
from bsp.graph import weights
from bsp.graph.data import GraphData, GraphLike, Weight
from bsp.kernels.primitives.ids import salt_for
from bsp.kernels.types import Keys, Offsets
from bsp.storage.paths import PathLike

BLOCK_STEPS = 1 << 22
FREE_TRIES = 8  # of a step
MOST_LENGTH, MOST_WALKS, MOST_BIAS = 100_000, 1_000_000, 1e9


@built_in
def walks(
    graph: GraphLike,
    length: int = 80,
    per_vertex: int = 1,
    *,
    p: float = 1.0,
    q: float = 1.0,
    weight: Weight = None,
    seed: int = 0,
    **job: Unpack[JobOptions],
) -> Result:
    """Take random walks from every vertex, as DeepWalk and node2vec do.

    The walks are taken in rounds while the result is written, so they need not fit in memory.
    A `.txt` file gets a line of ids for each, which is what word2vec reads.

    Args:
        graph: A walk follows out-edges, and ends early at a vertex that has none.
        length: The vertices in a walk, with the first. Up to 100,000.
        per_vertex: How many walks start at each vertex.
        p: The chance of a step straight back is divided by this. From 1e-9 to 1e9, like `q`.
        q: This divides the chance of a step to any other vertex that the one before has no edge
            to. So walks roam if it is below 1, and stay near if it is above.
        weight: The edge column in proportion to which an edge is chosen. By default all are alike.
        seed: Of the random choices.
        **job: `checkpoint` and `checkpoint_every`, as `bsp.JobOptions` describes them.

    Returns:
        The columns `id` and `walk`, a list of ids that begins with that one. The rows hold each
        vertex's first walk in the order of the ids, then each one's second, and so on.

    Example:
        >>> graph = bsp.from_edges([("a", "b"), ("b", "c")])
        >>> bsp.algorithms.walks(graph, length=2).gather().rows()
        [('a', ['a', 'b']), ('b', ['b', 'c']), ('c', ['c'])]
        >>> bsp.algorithms.walks(graph, per_vertex=10, q=0.5).write("walks.txt")
    """
    require_count("length", length, MOST_LENGTH)
    require_count("per_vertex", per_vertex, MOST_WALKS)
    for name, bias in ("p", p), ("q", q):
        fits = isinstance(bias, Real) and 1 / MOST_BIAS <= bias <= MOST_BIAS
        require(fits, name, "from 1e-9 to 1e9", bias)
    program = Walks(int(length), int(per_vertex), float(p), float(q), weight, seed)
    program.checkpoint = job.get("checkpoint")
    stats = run(program, graph, **job).stats
    return Sequences(graph.data, stats, "walk", program.numbers, program.length, program.block)


class Walks(Program):
    name = "walks"
    checkpoint: PathLike | None = None
    checksums = ScalarState[list[int]]([])  # of the blocks that are stored

    def __init__(
        self, length: int, per_vertex: int, p: float, q: float, weight: Weight, seed: int
    ) -> None:
        self.length, self.per_vertex, self.p, self.q = length, per_vertex, p, q
        self.weight, self.salt = weight, salt_for(seed, 0)

    def prepare(self, graph: GraphData) -> None:
        self.sampler = Sampler(graph, "out", weights.choose(graph, self.weight, guess=False))
        # A strong bias takes many tries, so a block has fewer steps. Small blocks cost exchanges.
        tries = min(max(1 / self.p, 1, 1 / self.q) * max(1, self.q), 64)
        size = max(int(BLOCK_STEPS / max(tries / FREE_TRIES, 1)) // self.length, 1)
        self.numbers = range(0, graph.num_vertices * self.per_vertex, size)  # each block's first
        self.stored = StoredBlocks.of(self, self.checkpoint)

    def step(self, superstep: int) -> int:
        if self.stored is None:
            return 0
        total, size = self.numbers.stop, self.numbers.step
        walks = next(in_rounds(self.graph.comm, range(size * len(self.checksums), total, size)))
        self.checksums += self.stored.write(walks, self._walk(walks))
        return max(total - size * len(self.checksums), 0)

    def block(self, walks: range) -> tuple[Keys, Offsets]:
        """Collective. The walks of a block, or its first few. A lost block is taken again."""
        found = None
        if self.stored and walks:
            found = self.stored.read(walks, self.checksums[self.numbers.index(walks.start)])
        taken = self._walk(range(0) if found else walks)
        return found or taken

    def _walk(self, walks: range) -> tuple[Keys, Offsets]:
        return self.sampler.walk(walks, self.length, self.p, self.q, self.salt)

    def output(self) -> Output:
        return Output([])
