"""`bsp.Propagator` and `bsp.map_vertices` against SciPy, on every path and in tiny pieces."""

import numpy as np
import pytest
from scipy import sparse

import bsp
from bsp.engine.primitives import propagator
from bsp.kernels import threads
from bsp.kernels.primitives import messages, tiles

SUM, MIN, MAX = bsp.Combiner
UFUNCS = {SUM: np.add, MIN: np.minimum, MAX: np.maximum}
seeded = pytest.mark.parametrize("seed", range(18))


class Case(bsp.Program):
    """A random multigraph with hubs and loops, whose ids are 0 to n - 1."""

    unused = bsp.VertexState(bool, result=True)

    def __init__(self, seed):
        self.rng = rng = np.random.default_rng(seed)
        self.n = n = [2, 40, 700][seed // 3 % 3]
        self.sources, self.targets = rng.integers(n, size=3 * n), rng.zipf(1.3, 3 * n) % n
        self.weights = rng.integers(-3, 9, 3 * n) / 2

    def run(self, act):
        self.act = act
        edges = {"source": self.sources, "target": self.targets, "weight": self.weights}
        bsp.run(self, bsp.from_edges(edges, {"id": np.arange(self.n)}))
        return self.answer

    def step(self, superstep):
        self.keys, self.view = self.graph.keys, self.graph.view("out")
        self.own_weights = self.view.arrange(self.graph.edge_column("weight").to_numpy())
        self.answer = self.act()
        return 0

    def by_id(self, vertices, values):
        parts = self.graph.comm.gather((self.keys[vertices], values))
        ids, values = map(np.concatenate, zip(*parts, strict=True))
        return ids[ids.argsort()], values[ids.argsort()]

    def combined(self, combiner, sent, chosen):
        """Given each edge's message, the ids that the chosen edges reach, and their messages."""
        ids, edges = np.unique(self.targets[chosen]), np.flatnonzero(chosen)
        rows = sparse.csr_array(
            (np.ones(len(edges)), (self.targets[edges], edges)), (self.n, len(sent))
        )[ids]
        if combiner is SUM:
            return ids, rows @ sent
        return ids, UFUNCS[combiner].reduceat(sent[rows.indices], rows.indptr[:-1])


@pytest.fixture(autouse=True)
def tiny_pieces(monkeypatch):
    monkeypatch.setattr(threads, "PIECE_ITEMS", 40)
    monkeypatch.setattr(threads, "MOST_PIECES", 9)
    monkeypatch.setattr(tiles, "LEAST_BITS", 4)
    bsp.set_threads(3)
    yield
    bsp.set_threads(None)


@pytest.fixture(params=["push", "pull"])
def way(request, monkeypatch):
    monkeypatch.setattr(propagator, "PUSH_COST", 10**6 * (request.param == "pull"))
    monkeypatch.setattr(propagator, "LEAST_PULL_DEGREE", 0)


def assert_equal(found, expected):
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_array_equal(ours, theirs)


@seeded
@pytest.mark.parametrize("operation", [None, "multiply", "add"])
@pytest.mark.parametrize("width", [None, 3])
def test_propagate_and_spread(seed, operation, width):
    case, combiner = Case(seed), bsp.Combiner(seed % 3)
    dtype = case.rng.choice(["f8", "f4", "g"] if operation else ["f8", "i8"])
    values = case.rng.integers(-5, 9, (case.n, width) if width else case.n).astype(dtype)
    sent = values[case.sources]
    sent = getattr(np, operation)(sent.T, case.weights).T if operation else sent

    def act():
        options = {"weights": case.own_weights, "operation": operation} if operation else {}
        edges, own = bsp.Propagator(case.view, dtype, combiner, width=width, **options), case.keys
        for share in (0.05, 1, 0.6, 0):
            sends = case.rng.random(case.n) < share
            frontier = np.flatnonzero(sends[own])
            ids, expected = case.combined(combiner, sent, sends[case.sources])
            assert_equal(case.by_id(*edges.propagate(values[own], frontier)), (ids, expected))
            inbox, listed = edges.spread(values[own], None if share == 1 else frontier)
            whole = np.full_like(values, edges.identity)
            whole[ids] = expected
            np.testing.assert_array_equal(inbox, whole[own])
            assert listed is None or listed.tolist() == np.flatnonzero(np.isin(own, ids)).tolist()

    case.run(act)


@pytest.mark.parametrize("combiner", [MIN, MAX])
def test_rows_of_bytes(way, combiner):
    case = Case(7)
    values = case.rng.integers(1, 255, (case.n, 70), np.uint8)

    def act():
        edges = bsp.Propagator(case.view, np.uint8, combiner, width=70)
        rows, _ = edges.spread(values[case.keys], np.flatnonzero(case.keys % 2))
        reached = np.flatnonzero(rows[:, 0] != edges.identity)
        return case.by_id(reached, rows[reached])

    chosen = case.sources % 2 == 1
    assert_equal(case.run(act), case.combined(combiner, values[case.sources], chosen))


@seeded
def test_a_mask_and_a_transpose(seed, way):
    """The last values are the identity, and must reach their recipients all the same."""
    case, combiner, once = Case(seed), bsp.Combiner(seed % 3), seed % 2 == 0

    def act():
        edges = bsp.Propagator(case.view, int, combiner, transpose=case.graph.view("in"))
        accepts = case.rng.random(case.n) < 0.8
        mask = case.view.plan.extended(accepts[case.keys]) if seed > 8 else accepts[case.keys]
        for values in (case.rng.integers(1, 9, case.n), 7, edges.identity):
            sends, is_one = case.rng.random(case.n) < 0.3, np.isscalar(values)
            chosen = sends[case.sources] & accepts[case.targets]
            expected = case.combined(combiner, np.full(case.n, values)[case.sources], chosen)
            own, frontier = (
                values if is_one else values[case.keys],
                np.flatnonzero(sends[case.keys]),
            )
            assert_equal(case.by_id(*edges.propagate(own, frontier, mask, once)), expected)
            accepts[expected[0]] = not once
            np.testing.assert_array_equal(mask[: len(case.keys)], accepts[case.keys])

    case.run(act)


@seeded
def test_the_least_message_keeps_its_smallest_sender(seed):
    case = Case(seed)
    values, sends = case.rng.integers(3, size=case.n) / 2, case.rng.random(case.n) < 0.7
    packed = (values[case.sources] + case.weights) * 2 * case.n + case.sources
    ids, least = case.combined(MIN, packed, sends[case.sources])

    def act():
        options = {"operation": "add", "senders": case.keys}
        edges = bsp.Propagator(case.view, float, MIN, case.own_weights, **options)
        return case.by_id(*edges.propagate(values[case.keys], np.flatnonzero(sends[case.keys])))

    found, records = case.run(act)
    expected = ids, least // case.n / 2, least % case.n
    assert_equal((found, records["value"], records["sender"]), expected)


@seeded
def test_lanes_are_apart(seed, way):
    case, lanes = Case(seed), 2 + seed % 4
    values = case.rng.integers(1, 9, (case.n, lanes)) * (case.rng.random((case.n, lanes)) < 0.2)
    matrix = sparse.coo_array((np.ones(3 * case.n), (case.targets, case.sources)), (case.n,) * 2)

    def act():
        edges = bsp.Propagator(case.view, int, SUM, lanes=lanes, transpose=case.graph.view("in"))
        own = values[case.keys].ravel()
        expected = (matrix @ values)[case.keys].ravel()
        cells = np.flatnonzero(expected)
        assert_equal(edges.propagate(own[own > 0], np.flatnonzero(own)), (cells, expected[cells]))

    case.run(act)


@pytest.mark.parametrize("bits", [4, 31])
def test_float_sums_have_the_same_bits_on_any_threads_and_path(bits, monkeypatch):
    """With 31 bits for a target, the tiles have many columns."""
    monkeypatch.setattr(tiles, "LEAST_BITS", bits)
    monkeypatch.setattr(tiles, "MOST_BITS", bits)
    case, found = Case(6), set()

    def act():
        values, edges = np.sin(case.keys), bsp.Propagator(case.view, float, SUM, case.own_weights)
        for count in (1, 2, 7):
            bsp.set_threads(count)
            vertices, sums = edges.propagate(values, np.arange(len(values)))
            found.update([sums.tobytes(), edges.spread(values)[0][vertices].tobytes()])

    case.run(act)
    assert len(found) == 1


@pytest.mark.parametrize("seed", range(9))
@pytest.mark.parametrize("pieces", [0, 64])
def test_a_cascade_ends_where_single_steps_do(seed, pieces, monkeypatch):
    monkeypatch.setattr(propagator, "CASCADE_PIECES", pieces)
    case, combiner = Case(seed), bsp.Combiner(seed % 3)
    case.targets = (case.sources + case.rng.integers(-2, 4, len(case.sources))) % case.n
    first, starts = case.rng.integers(1, 4, case.n), case.rng.random(case.n) < 0.2
    hears = (case.rng.random(case.n) < 0.9) & ~(starts & (combiner is SUM))
    expected, flags, sends, woke = first.copy(), hears.copy(), starts, np.zeros(case.n, bool)
    while sends.any():
        old, chosen = expected.copy(), sends[case.sources] & flags[case.targets]
        sent = -1 if combiner is SUM else old[case.sources[chosen]]
        UFUNCS[combiner].at(expected, case.targets[chosen], sent)
        sends = flags & (expected <= 0) if combiner is SUM else expected != old
        flags, woke = flags & ~(sends & (combiner is SUM)), woke | sends

    def act():
        edges, own, found = made(case, int, combiner), case.keys, set()
        values, mask, frontier = first[own], hears[own], np.flatnonzero(starts[own])
        while case.graph.comm.total(len(frontier)):
            woken, frontier = edges.cascade(values, frontier, mask, 0 if combiner is SUM else None)
            found.update(woken.tolist())
        assert sorted(found) == np.flatnonzero(woke[own]).tolist()
        assert_equal((values.clip(0), mask), (expected[own].clip(0), flags[own]))

    case.run(act)


@pytest.mark.parametrize("size", [2, 900])
@pytest.mark.parametrize("combiner", bsp.Combiner)
def test_combine(size, combiner):
    rng = np.random.default_rng(size)
    values, targets = rng.normal(size=5000), rng.integers(size, size=5000).astype(np.uint32)
    expected, found = np.ones(size), set()
    UFUNCS[combiner].at(expected, targets, values)
    for count in (1, 7):
        bsp.set_threads(count)
        messages.combine(values, targets, combiner, inbox := np.ones(size))
        found.add(inbox.tobytes())
    np.testing.assert_allclose(inbox, expected)
    assert len(found) == 1


@pytest.mark.parametrize("seed", [0, 6])
@pytest.mark.parametrize("step", [None, 3])
def test_map_vertices(seed, step):
    def square(keys, rows):
        rows[:, 1] = keys**2
        return keys.sum(), len(keys)

    def act():
        rows, among = np.zeros((len(case.keys), 2)), step and np.flatnonzero(case.keys % step == 0)
        sums = bsp.map_vertices(case.graph, square, case.keys, rows, among=among)
        assert rows.tolist() == [[0, key**2 * (key % (step or 1) == 0)] for key in case.keys]
        assert bsp.map_vertices(case.graph, lambda _: None, rows) == []
        return sums

    case = Case(seed)
    ids = range(0, case.n, step or 1)
    assert case.run(act) == [sum(ids), len(ids)]


def test_map_vertices_among_some_may_get_an_array_twice():
    def add_one(out, values):
        np.add(values, 1, out=out)

    def act():
        counts, even = np.zeros(len(case.keys)), case.keys % 2 == 0
        bsp.map_vertices(case.graph, add_one, counts, counts, among=np.flatnonzero(even))
        return counts, even

    np.testing.assert_array_equal(*(case := Case(3)).run(act))


@pytest.mark.parametrize("weight", [np.inf, np.nan])
def test_an_odd_weight_counts_only_if_its_edge_sends(weight):
    def act():
        sends = case.keys % 2 == 1
        weights = np.where(sends.repeat(case.view.degrees), case.own_weights, weight)
        sums, _ = made(case, weights=weights).spread(1.0, np.flatnonzero(sends))
        return case.by_id(slice(None), sums)[1]

    case = Case(3)
    expected = np.bincount(case.targets, case.weights * (case.sources % 2), case.n)
    np.testing.assert_array_equal(case.run(act), expected)


def test_state_that_begins_as_the_graphs_own_array_leaves_the_graph_alone():
    class CountDown(bsp.Program):
        label = bsp.VertexState(np.int64, result=True)
        left = bsp.VertexState(np.int64, result=True)

        def begin(self):
            self.label, self.left = self.graph.keys, self.graph.view("out").degrees

        def step(self, superstep):
            self.label -= 1
            self.left -= 1
            return 0

    graph = bsp.from_edges([(1, 2), (1, 3), (2, 3)])
    for _ in range(2):
        assert bsp.run(CountDown(), graph).gather().rows() == [(1, 0, 1), (2, 1, 0), (3, 2, -1)]


def two_searches(case):
    paths = bsp.DeltaStepping(case.view, case.keys)
    return [paths.start(np.flatnonzero(case.keys == key)) for key in (0, 1)]


def made(case, dtype=float, combiner=SUM, **options):
    return bsp.Propagator(case.view, dtype, combiner, **options)


BAD_CALLS = {
    "weights need values that are floats": lambda c: made(c, int, weights=c.own_weights),
    "operation must be 'multiply' or 'add'": lambda c: made(c, operation="times"),
    "operation needs weights": lambda c: made(c, operation="add"),
    "width must be a whole number": lambda c: made(c, width=0),
    "lanes times": lambda c: made(c, lanes=2**32),
    "senders need MIN": lambda c: made(c, senders=c.keys),
    "opposite direction": lambda c: made(c, transpose=c.view),
    "transpose excludes": lambda c: made(c, width=2, transpose=c.graph.view("in")),
    r"makes the shape \(\d+, 2\)": lambda c: made(c, width=2).spread(c.keys * 1.0),
    "a frontier that ascends": lambda c: made(c).propagate(np.ones(2), [1, 0]),
    "values must be int64": lambda c: made(c, int).propagate(0.5, []),
    "not 9223372036854775808": lambda c: made(c, int).propagate(2**63, []),
    "values must be an array": lambda c: made(c).propagate([[1.0], [1.0, 2.0]], []),
    "function must be callable": lambda c: bsp.map_vertices(c.graph, c.keys),
    "mask must be bool": lambda c: made(c).propagate(1, [], c.keys.copy()),
    "mask must have an entry": lambda c: made(c).propagate(1, [], np.ones(99, bool)),
    "needs a floor": lambda c: made(c, int).cascade(c.keys.copy(), [], c.keys > 0),
    "floor must be a whole": lambda c: made(c, int).cascade(c.keys.copy(), [], c.keys > 0, 0.5),
    "one plain int64": lambda c: made(c).cascade(c.keys.copy(), [], c.keys > 0, 0),
    "once needs a mask": lambda c: made(c).propagate(1, [], once=True),
    "graph must be self.graph": lambda c: bsp.map_vertices(c.view, len),
    "array 2 must be": lambda c: bsp.map_vertices(c.graph, len, c.keys, [1]),
    "among must list each vertex once": lambda c: bsp.map_vertices(c.graph, len, among=[0, 0]),
    "such as comm.total": lambda c: bsp.map_vertices(c.graph, lambda: (c.graph.comm.total(1),)),
    "give each its own name": two_searches,
    "must return None or a tuple": lambda c: bsp.map_vertices(c.graph, len, c.keys),
}


@pytest.mark.parametrize("message", BAD_CALLS)
def test_a_bad_call(message):
    case = Case(3)
    with pytest.raises(bsp.InputError, match=message):
        case.run(lambda: BAD_CALLS[message](case))
