"""The interface of docs/programs.md: right answers, and one error on every rank for a bad call."""

import networkx as nx
import numpy as np
import polars as pl
import pytest

import bsp

SUM, MIN = bsp.Combiner.SUM, bsp.Combiner.MIN
RING = [(v, (v + 1) % 40) for v in range(40)] + [(v, v * 7 % 40) for v in range(1, 40, 3)]


class Probe(bsp.Program):
    """Its one superstep calls `act`. On the last rank, `spoiled` replaces some of its results."""

    def __init__(self, act=lambda _: None, **spoiled):
        self.act, self.spoiled = act, spoiled

    def parameters(self):
        return {}

    def prepare(self, graph):
        self.graph, self.comm, self.view = graph, graph.comm, graph.view("out")
        self.plan, self.n = self.view.plan, len(graph.keys)
        self.own, self.slots = np.ones(self.n), np.ones(self.plan.slots)
        self.spreader = bsp.Spreader(self.view, np.float64, SUM)

    def last(self, bad, good):
        return bad if self.comm.rank == self.comm.size - 1 else good

    def result(self, name, good):
        return self.last(self.spoiled[name](self), good) if name in self.spoiled else good

    def initial_state(self):
        return self.result("initial", bsp.State())

    def start(self, state):
        pass

    def step(self, superstep):
        self.answer = self.act(self)
        return self.result("active", 0)

    def state(self):
        return self.result("kept", bsp.State({"x": self.own}, {"s": 1}))

    def output(self):
        return self.result("shown", bsp.Output([pl.Series("x", self.own)]))


def answer(act, edges=RING):
    bsp.run(probe := Probe(act), bsp.from_edges(edges))
    return probe.answer


def test_totals_keep_fractions_and_large_integers(comm):
    def act(p):
        mixed = p.last(0.5, 1)
        return [p.comm.total(x) for x in (0.75, np.float32(0.5), mixed, 2**62 + 1, True, -3)]

    n = comm.size
    assert answer(act) == [0.75 * n, 0.5 * n, n - 0.5, (2**62 + 1) * n, n, -3 * n]
    assert comm.total(0.75) == 0.75 * n
    assert answer(lambda p: p.comm.gather_numbers(2**60 + 1, 0.5)) == [[2**60 + 1] * n, [0.5] * n]
    assert answer(lambda p: p.comm.gather(None)) == [None] * n


def spread(values, frontier):
    return lambda p: p.spreader.spread(values(p), frontier(p))


def replied(p, answers):
    route = p.graph.route(p.graph.keys)
    return route.reply(p.last(answers, route.send(p.own)))


BAD_CALLS = {
    "comm.total: n must be a number, not 'x'": lambda p: p.comm.total(p.last("x", 1)),
    "comm.total: n must be a number, not an array": lambda p: p.comm.total(p.own),
    "gather_numbers: argument 2 must be a": lambda p: p.comm.gather_numbers(1, p.last(None, 2)),
    "no direction 'up'": lambda p: p.graph.view(p.last("up", "in")),
    "no vertex column 'age'": lambda p: p.graph.vertex_column("age"),
    "arrange: array must have an entry": lambda p: p.graph.view("in").arrange(np.ones(1)),
    "route: keys must hold integers, not float64": lambda p: p.graph.route(p.last([0.5], [1])),
    "keys holds 9223372036854775808": lambda p: p.graph.route(np.array([2**63], np.uint64)),
    "send: array must have an entry for each key": lambda p: p.graph.route([1, 2]).send([1]),
    "send: array must be an array of one": lambda p: p.graph.route([1]).send(np.ones((1, 2))),
    "reply: answers must have an entry": lambda p: replied(p, np.ones(99)),
    "reduce: values must have an entry for each slot": lambda p: p.plan.reduce(
        p.last(p.slots[1:], p.slots), SUM
    ),
    "reduce: values must be float64 or int64, not float32": lambda p: p.plan.reduce(
        p.slots.astype(np.float32), SUM
    ),
    "reduce: combiner must be": lambda p: p.plan.reduce(p.slots, "sum"),
    "reduce: values is changed in place": lambda p: p.plan.reduce(list(p.slots), SUM),
    "broadcast: values is changed in place": lambda p: p.plan.broadcast(p.slots[::-1]),
    "broadcast: changed holds -1": lambda p: p.plan.broadcast(p.slots, p.last([-1], [0])),
    "to_owners: slots holds 4294967296": lambda p: p.plan.to_owners([2**32], p.slots),
    "to_owners: values must have an entry": lambda p: p.plan.to_owners([0], p.slots[:1]),
    "extended: own_values must have an entry": lambda p: p.plan.extended(np.ones(1)),
    "extended: own_values must hold numbers": lambda p: p.plan.extended(p.own.astype(object)),
    "Spreader: view must come from": lambda p: bsp.Spreader(p.plan, float, SUM),
    "Spreader: dtype must be float64 or int64": lambda p: bsp.Spreader(p.view, np.int32, SUM),
    "Spreader: weights must have an entry": lambda p: bsp.Spreader(p.view, float, SUM, [1.0]),
    "spread: values must have an entry": spread(lambda p: p.own[1:], lambda _: None),
    "spread: values must be float64": spread(lambda p: p.own.astype(int), lambda _: None),
    "spread: frontier holds 999": spread(lambda p: p.own, lambda p: p.last([999], [])),
    "frontier must hold integers, not bool": spread(lambda p: p.own, lambda p: p.own > 0),
}
DISAGREEMENTS = {
    "rank 0 has come to the end of Probe.step, but rank . to comm.total": lambda p: p.last(
        p.comm.total, abs
    )(1),
    "count of numbers must be the same": lambda p: p.comm.gather_numbers(*p.last([1, 2], [1])),
    "gather: the object cannot be pickled": lambda p: p.comm.gather(p.last(lambda: 0, 0)),
    "direction must be the same": lambda p: p.graph.view(p.last("in", "both")),
    "combiner must be the same.* SUM on rank 0 and MIN": lambda p: p.plan.reduce(
        p.slots, p.last(MIN, SUM)
    ),
    "plan's view must be the same": lambda p: p.last(p.graph.view("in").plan, p.plan).extended(
        p.own
    ),
    "dtype of own_values must be the same": lambda p: p.plan.extended(p.last(p.graph.keys, p.own)),
    "whether changed is None": lambda p: p.plan.broadcast(p.slots, p.last(None, [0])),
    "frontier must be the same": spread(lambda p: p.own, lambda p: p.last(None, [0])),
    "the route must be": lambda p: p.last(p.graph.route([1]), p.graph.route([2])).send([1]),
}


@pytest.mark.parametrize("message", [*BAD_CALLS, *DISAGREEMENTS])
def test_a_bad_call_is_named_on_every_rank(comm, message):
    if message in DISAGREEMENTS and comm.size == 1:
        pytest.skip("one rank agrees with itself")
    with pytest.raises(bsp.InputError, match=message):
        answer((BAD_CALLS | DISAGREEMENTS)[message])


def keyed(values, names=("x",)):
    return {"shown": lambda p: bsp.Output([pl.Series("x", values * p.n)], names)}


BAD_RESULTS = {
    "initial_state: it must return a bsp.State": {"initial": lambda _: {}},
    "are active, not None": {"active": lambda _: None},
    "are active, not 0.5": {"active": lambda _: 0.5},
    "are active, not -1": {"active": lambda _: -1},
    r"arrays\['x'\] must be": {"kept": lambda p: bsp.State({"x": p.own[1:]})},
    r"scalars\['s'\] must fit JSON": {"kept": lambda _: bsp.State({}, {"s": np.int64(1)})},
    r"tables\['t'\] must": {"kept": lambda _: bsp.State(tables={"t": pl.DataFrame({"k": [0.5]})})},
    "columns must be a list": {"shown": lambda p: bsp.Output([p.own])},
    "'x' must have a row for each": {"shown": lambda _: bsp.Output([pl.Series("x", [1.0])])},
    "must differ in name": {"shown": lambda p: bsp.Output([pl.Series("id", p.own)])},
    "key_columns: no column 'y'": keyed([0], ("y",)),
    "key column 'x' must be Int64": keyed([0.5]),
    "key column 'x' holds 40": keyed([40]),
}
UNLIKE_RESULTS = {
    "count that it returns .* is 0 on rank 0 and 1": {"active": lambda _: 1},
    r"scalars\['s'\] must be the same": {"kept": lambda p: bsp.State({"x": p.own}, {"s": 2})},
    "dtype of the column 'x' must be the same": keyed(["a"], ()),
}


@pytest.mark.parametrize("message", [*BAD_RESULTS, *UNLIKE_RESULTS])
def test_a_bad_result_is_named_on_every_rank(comm, folder, message):
    if message in UNLIKE_RESULTS and comm.size == 1:
        pytest.skip("one rank agrees with itself")
    graph = bsp.from_edges([(f"v{a}", f"v{b}") for a, b in RING])
    with pytest.raises(bsp.InputError, match=message):
        bsp.run(Probe(**(BAD_RESULTS | UNLIKE_RESULTS)[message]), graph, checkpoint=folder / "ck")


@pytest.mark.parametrize("senders", [None, [3], [3, 3, 4], list(range(30, 0, -1)) * 2])
def test_spreading_twice_equals_a_matrix_product(senders):
    """By pushing or gathering, from a frontier as NumPy makes it, and with mail as the values."""

    def act(p):
        keys = p.graph.keys
        found = [np.flatnonzero(keys == key) for key in senders or ()]
        mail, got = p.spreader.spread(keys + 1.0, senders and np.concatenate(found))
        mail, _ = p.spreader.spread(mail, got if all(p.comm.gather(got is not None)) else None)
        return dict(x for own in p.comm.gather(list(zip(keys, mail, strict=True))) for x in own)

    matrix = nx.to_numpy_array(nx.MultiDiGraph(RING), range(40))
    values = [v + 1.0 if senders is None or v in senders else 0 for v in range(40)]
    assert answer(act) == dict(enumerate(values @ matrix @ matrix))


@pytest.mark.parametrize("edges", [RING, [(5, 6)]])
def test_every_move_brings_each_slot_its_own_value(edges):
    def act(p):
        keys, view = p.graph.keys, p.graph.view("both")
        plan = view.plan
        slot_keys, copies = plan.extended(keys), np.zeros(plan.slots, np.int64)
        copies[: p.n] = keys
        plan.broadcast(copies, np.arange(p.n))
        vertices, arrived = plan.to_owners(np.arange(plan.slots), slot_keys)
        route = p.graph.route(slot_keys)
        ends = np.bincount(view.targets, minlength=plan.slots)
        plan.reduce(ends, SUM)
        pairs = [(copies, slot_keys), (keys[vertices], arrived), (ends[: p.n], view.degrees)]
        pairs += [(route.reply(route.send(slot_keys) * 2), slot_keys * 2)]
        pairs += [(view.arrange(np.ones(len(p.view.targets))), np.ones(len(view.targets)))]
        return p.comm.gather([np.array_equal(*pair) for pair in pairs])

    assert np.all(answer(act, edges))


@pytest.mark.parametrize("dtype", ["?", "i1", "i2", "f2", "u4", "f4", "M8[s]", "U2"])
@pytest.mark.parametrize("partition", ["hash", "range"])
def test_the_moves_take_any_plain_type_and_any_key(dtype, partition):
    def act(p):
        view, keys = p.graph.view("in"), np.array([-(2**63), -1, 7, 2**63 - 1])
        route, slot_keys = p.graph.route(keys), view.plan.extended(p.graph.keys)
        wanted, copies = slot_keys.astype(dtype), np.zeros(view.plan.slots, dtype)
        copies[: p.n] = wanted[: p.n]
        view.plan.broadcast(copies, np.arange(p.n))
        vertices, arrived = view.plan.to_owners(np.arange(len(wanted)), wanted)
        sources = np.repeat(p.graph.keys, p.view.degrees).astype(dtype)
        asked = np.arange(4).astype(dtype)
        pairs = [(copies, wanted), (view.plan.extended(wanted[: p.n]), wanted)]
        pairs += [(arrived, wanted[vertices]), (view.arrange(sources), wanted[view.targets])]
        pairs += [(route.reply(route.send(asked)), asked)]
        return p.comm.gather([np.array_equal(*pair) for pair in pairs])

    bsp.run(probe := Probe(act), bsp.from_edges(RING, partition=partition))
    assert np.all(probe.answer)


def test_a_rank_without_vertices_may_give_a_series_without_a_type():
    class Names(Probe):
        def output(self):
            return bsp.Output([pl.Series("x", [f"v{key}" for key in self.graph.keys])])

    assert bsp.run(Names(), bsp.from_edges([(1, 1)])).to_dict() == {1: "v1"}


@pytest.mark.parametrize("options", [{"interpret": True}, {"iterations": 3, "max_iterations": 2}])
def test_options_that_would_be_ignored_are_refused(options):
    with pytest.raises(bsp.InputError, match=next(iter(options))):
        bsp.run(Probe(), bsp.from_edges(RING), **options)
