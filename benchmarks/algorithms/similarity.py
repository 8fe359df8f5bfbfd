"""Similar vertices, scores of given pairs, and projections."""

import numpy as np
from cases import Case, Library, Peer

algorithms, pl, duckdb = Library("bsp.algorithms"), Library("polars"), Library("duckdb")
sparse, topn = Library("scipy.sparse"), Library("sparse_dot_topn")
prediction = Library("networkit.linkprediction")
TOP, BLOCK_ROWS = 10, 2048
TOP_JACCARD = f"""
    WITH sizes AS (SELECT a, count(*) AS size FROM arcs GROUP BY a),
    shared AS (SELECT x.a AS u, y.a AS v, count(*) AS n FROM arcs x JOIN arcs y
               ON x.b = y.b AND x.a <> y.a GROUP BY ALL)
    SELECT unnest(max(n / (x.size + y.size - n), {TOP})) AS score
    FROM shared JOIN sizes x ON u = x.a JOIN sizes y ON v = y.a GROUP BY u"""
PROJECTION = """
    CREATE OR REPLACE TABLE found AS SELECT x.a, y.a, count(*) AS weight
    FROM arcs x JOIN arcs y ON x.b = y.b AND x.a < y.a WHERE x.a % 2 = 0 GROUP BY ALL"""


def pattern(matrix):
    return (matrix != 0).astype(np.int32)


def database(ends, cores):
    connection = duckdb.connect(config={"threads": cores})
    connection.register("given", {"a": np.r_[ends], "b": np.r_[ends[::-1]]})
    return connection.execute("CREATE TABLE arcs AS SELECT a::INT AS a, b::INT AS b FROM given")


def scipy_top(prepared):
    """The product in blocks of rows, or it would not fit. Selecting row by row beats any sort."""
    sizes, found = np.diff(prepared.indptr), []
    for first in range(0, len(sizes), BLOCK_ROWS):
        shared = prepared[first : first + BLOCK_ROWS] @ prepared
        rows = np.repeat(np.arange(shared.shape[0]) + first, np.diff(shared.indptr))
        scores = shared.data / (sizes[rows] + sizes[shared.indices] - shared.data)
        scores[rows == shared.indices] = 0
        for row in np.split(scores, shared.indptr[1:-1]):
            found.append(np.partition(row, -TOP)[-TOP:].copy() if len(row) > TOP else row.copy())
    return np.concatenate(found)


def top_cosines(prepared, cores):
    """One more than is wanted, since each vertex is its own best match."""
    scaled = sparse.csr_matrix(prepared.multiply(np.diff(prepared.indptr).clip(1)[:, None] ** -0.5))
    return topn.sp_matmul_topn(scaled, scaled.T.tocsr(), TOP + 1, n_threads=cores)


def same_scores(ours, theirs):
    """The peers break ties in their own ways, which changes no score."""
    ours, theirs = np.sort(ours["score"].to_numpy()), np.sort(theirs)
    return np.allclose(ours[ours > 0], theirs[theirs > 0]) and len(ours) > 0


def without_own(found):
    return np.sort(found.data)[: -np.count_nonzero(np.diff(found.indptr))]


def scipy_pairs(prepared, ends):
    shared, sizes = prepared[ends[0]].multiply(prepared[ends[1]]).sum(1), np.diff(prepared.indptr)
    return shared / (sizes[ends[0]] + sizes[ends[1]] - shared)


def listed(ends):
    return list(zip(*(end.tolist() for end in ends), strict=True))


def two_sides(edges):
    """Even ids on one side, and odd ones on the other."""
    return edges.with_columns(source=2 * pl.col("source"), target=2 * pl.col("target") + 1)


def projected(graph):
    return algorithms.projection(graph.map_vertices(label=pl.col("id") % 2), onto="0")


def sides_of(matrix):
    return pattern(matrix)[::2][:, 1::2]


CASES = [
    Case(
        "top-jaccard",
        [("authors", 13), ("social", 16)],
        lambda graph: algorithms.similarity(graph, top=TOP),
        {
            "SciPy": Peer(scipy_top, prepare=pattern),
            "DuckDB": Peer(
                lambda prepared: prepared.execute(TOP_JACCARD).fetchnumpy()["score"],
                prepare=database,
            ),
        },
        same_scores,
    ),
    Case(
        "top-cosine",
        [("authors", 13), ("authors", 17)],
        lambda graph: algorithms.similarity(graph, measure="cosine", top=TOP),
        {"sparse_dot_topn": Peer(top_cosines, without_own, pattern)},
        same_scores,
    ),
    Case(
        "edge-jaccard",
        [("authors", 13), ("social", 16)],
        lambda graph, edges: algorithms.similarity(graph, pairs=edges[:, :2]),
        {
            "SciPy": Peer(scipy_pairs, prepare=pattern),
            "igraph": Peer(
                lambda ig, prepared: ig.similarity_jaccard(pairs=prepared, loops=False),
                prepare=listed,
            ),
            "NetworKit": Peer(
                lambda nk, prepared: prediction.JaccardIndex(nk).runOn(prepared),
                lambda found: [score for _, score in found],
                listed,
            ),
        },
        same_scores,
    ),
    Case(
        "projection",
        [("authors", 13), ("social", 16)],
        projected,
        {
            "SciPy": Peer(
                lambda prepared: sparse.triu(prepared @ prepared.T, 1), lambda x: x.data, sides_of
            ),
            "DuckDB": Peer(
                lambda prepared: prepared.execute(PROJECTION),
                lambda x: x.execute("SELECT weight FROM found").fetchnumpy()["weight"],
                database,
            ),
            "igraph": Peer(
                lambda ig, prepared: ig.bipartite_projection(prepared, which=0),
                lambda x: x.es["weight"],
                lambda count: (np.arange(count) % 2).tolist(),
            ),
        },
        lambda ours, theirs: np.array_equal(
            np.bincount(ours.data.edge_properties["weight"]), np.bincount(theirs)
        ),
        two_sides,
    ),
]
