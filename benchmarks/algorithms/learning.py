"""Walks, FastRP and samples. Each peer gets its CSR for free, and is compiled before the time.

Random answers cannot be equal, so they must agree in their statistics.
"""

import functools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from cases import Case, Library, Peer

algorithms, fastrp = Library("bsp.algorithms"), Library("fastrp")
torch, pyg = Library("torch"), Library("pyg_lib")
Library("torch_cluster")  # which adds to `torch.ops`
numba, pecanpy = Library("numba"), Library("pecanpy.pecanpy")
node2vec, progress = Library("fastnode2vec.graph"), Library("numba_progress")

INPUTS = [("authors", 15), ("social", 19)]
LENGTH, CHECKED = 40, 20_000
DIMENSIONS, FACTORS = 128, [0.0, 1.0, 1.0]
BATCHES, SEEDS, FANOUTS = 100, 1024, [15, 10]


def tensors(matrix):
    return [torch.from_numpy(x.astype(np.int64)) for x in (matrix.indptr, matrix.indices)]


def some(walks) -> np.ndarray:
    return np.array(walks[:: len(walks) // CHECKED + 1])[:, :LENGTH]


def by_torch(p: float, q: float) -> Peer:
    def walk(prepared, vertices):
        starts = torch.from_numpy(vertices)
        return torch.ops.torch_cluster.random_walk(*prepared, starts, LENGTH - 1, p, q)[0].numpy()

    return Peer(walk, some, tensors)


def by_fastnode2vec(p: float, q: float, is_weighted: bool) -> Peer:
    """Its function for one walk, in a compiled loop on all the threads."""

    def compiled(matrix, vertices):
        shares = matrix.data / matrix.sum(axis=1).repeat(np.diff(matrix.indptr))
        sums = node2vec._csr_row_cumsum(matrix.indptr, shares)
        rows, prange = (matrix.indptr, matrix.indices, sums), numba.prange
        plain, weighted = node2vec._random_walk, node2vec._random_walk_weighted

        @numba.njit(parallel=True)
        def every(indptr, indices, sums, starts):
            walks = np.empty((len(starts), LENGTH), np.int32)
            for i in prange(len(starts)):
                if is_weighted:
                    walks[i] = weighted(indptr, indices, sums, LENGTH, p, q, starts[i])
                else:
                    walks[i] = plain(indptr, indices, LENGTH, p, q, starts[i])
            return walks

        every(*rows, vertices[:1])
        return functools.partial(every, *rows, vertices)

    return Peer(lambda prepared: prepared(), some, compiled)


def by_pecanpy(kind: str, p: float, q: float) -> Peer:
    """Without its last step, which makes lists of strings."""

    def compiled(matrix, vertices):
        graph = getattr(pecanpy, kind)(p=p, q=q)
        graph.indptr, graph.indices = (x.astype(np.uint32) for x in (matrix.indptr, matrix.indices))
        graph.data = np.ones(matrix.nnz, np.float32)
        rule = (
            graph.get_has_nbrs(),
            graph.get_move_forward(),
            progress.ProgressBar(total=1, disable=True),
        )

        def walk(starts):
            return graph._random_walks(len(starts), LENGTH - 1, 0, starts, *rule)

        walk(vertices[:1])
        rule[2].close()
        return functools.partial(walk, vertices)

    return Peer(lambda prepared: prepared(), some, compiled)


def by_igraph(ig, vertices):
    return [ig.random_walk(x, LENGTH - 1) for x in vertices.tolist()]


def walks_agree(ours, theirs, matrix) -> bool:
    """In the shares of steps that go back and that close a triangle, and in the mean weight."""

    def figures(walks):
        before, here, then = (walks[:, x : LENGTH - 2 + x].ravel() for x in range(3))
        weights = matrix[here, then]
        return (
            weights.all(),
            np.mean(before == then),
            np.mean(matrix[before, then] > 0),
            weights.mean(),
        )

    found = figures(some(ours["walk"].list.to_array(LENGTH).to_numpy()))
    return found[0] and np.allclose(found, figures(theirs), rtol=0.03, atol=0.002)


def walk_cases(job: str, peers: dict[str, Peer], slow: dict[str, Peer], **options) -> list[Case]:
    """The slow peers get only the small input."""

    def plain(graph):
        return algorithms.walks(graph, LENGTH, **options).gather()

    ours = (lambda weighted: plain(weighted)) if "weight" in options else plain
    return [
        Case(job, INPUTS[:1], ours, peers | slow, walks_agree),
        Case(job, INPUTS[1:], ours, peers, walks_agree),
    ]


def by_scipy(prepared, seed):
    rng, embedding = np.random.default_rng(seed), 0
    signs = np.array([1, -1, 0, 0, 0, 0], np.float32)
    vectors = signs[rng.integers(6, size=(prepared.shape[0], DIMENSIONS), dtype=np.uint8)]
    for factor in FACTORS:
        vectors = prepared @ vectors
        if factor:
            norms = np.sqrt(np.einsum("ij,ij->i", vectors, vectors)).clip(1e-30)
            embedding += vectors * (factor / norms)[:, None]
    return embedding


def means(matrix):
    shares = 1 / (degrees := np.diff(matrix.indptr)).clip(1)
    return type(matrix)((shares.repeat(degrees).astype(np.float32), matrix.indices, matrix.indptr))


def embeddings_agree(ours, theirs, ends, vertices) -> bool:
    """In how alike the ends of an edge are, which is far more than for any two vertices."""

    def likeness(vectors):
        near, far = (vectors[vertices.searchsorted(end[:: len(end) // CHECKED])] for end in ends)
        lengths = np.linalg.norm(near, axis=1) * np.linalg.norm(far, axis=1)
        return np.mean((near * far).sum(axis=1) / lengths)

    return abs(likeness(ours["embedding"].to_numpy()) - likeness(theirs[vertices])) < 0.1


def batches(vertices, seed):
    rng = np.random.default_rng(seed)
    return [vertices[rng.choice(len(vertices), SEEDS, replace=False)] for _ in range(BATCHES)]


def samples(graph, vertices, seed):
    drawn = (graph.sample_neighbors(x, FANOUTS, n) for n, x in enumerate(batches(vertices, seed)))
    return [x.num_sampled_nodes + x.num_sampled_edges for x in drawn]


def by_pyg(has_workers: bool) -> Peer:
    def sample(prepared, vertices, seed, cores):
        def one(seeds):
            options = {"csc": True, "return_edge_id": False}
            found = pyg.sampler.neighbor_sample(
                *prepared, torch.from_numpy(seeds), FANOUTS, **options
            )
            return found[4] + found[5]

        with ThreadPoolExecutor(cores if has_workers else 1) as pool:
            return [*pool.map(one, batches(vertices, seed))]

    return Peer(sample, prepare=lambda matrix: tensors(matrix.T.tocsr()))


CASES = [
    *walk_cases(
        "walks",
        {"torch-cluster": by_torch(1, 1), "fastnode2vec": by_fastnode2vec(1.0, 1.0, False)},
        {"pecanpy": by_pecanpy("FirstOrderUnweighted", 1, 1), "igraph": Peer(by_igraph, some)},
    ),
    *walk_cases(
        "weighted-walks", {"fastnode2vec": by_fastnode2vec(1.0, 1.0, True)}, {}, weight="weight"
    ),
    *walk_cases(
        "node2vec",
        {"fastnode2vec": by_fastnode2vec(0.5, 2.0, False)},
        {"torch-cluster": by_torch(0.5, 2), "pecanpy": by_pecanpy("SparseOTF", 0.5, 2)},
        p=0.5,
        q=2,
    ),
    Case(
        "fastrp",
        INPUTS,
        lambda graph: algorithms.fastrp(graph, DIMENSIONS, iteration_weights=FACTORS),
        {
            "SciPy": Peer(by_scipy, prepare=means),
            "fastrp": Peer(
                lambda prepared, count: fastrp.fit_csr(
                    *prepared, count, DIMENSIONS, [0.0, *FACTORS], 0, False
                ),
                prepare=lambda matrix: (
                    *(x.astype(np.int64) for x in (matrix.indptr, matrix.indices)),
                    np.ones(matrix.nnz),
                ),
            ),
        },
        embeddings_agree,
    ),
    Case(
        "sample-neighbors",
        [("web", 15), ("social", 19)],
        samples,
        {"pyg-lib": by_pyg(False), "pyg-lib, a worker a core": by_pyg(True)},
        lambda ours, theirs: np.allclose(np.sum(ours, 0), np.sum(theirs, 0), rtol=0.01),
    ),
]
