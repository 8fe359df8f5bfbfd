"""Checkpoints, in one process: a hook stands in for the failure."""

import itertools
import os
import shutil
import signal
import sys

import networkx as nx
import numpy as np
import pytest

import bsp
from bsp import algorithms
from bsp.algorithms import bellman_ford, cdlp, label_propagation, tunkrank
from bsp.coordinator import checkpoints, signals
from bsp.coordinator import folder as folders
from bsp.engine.loop import Progress
from bsp.graph.fingerprint import fingerprint
from bsp.storage import lease
from tests.collective.helpers import random_graph, rows
from tests.collective.test_vertex_features import Ancestors, Grow, Histogram, Phases
from tests.collective.test_vertex_model import Churn, FloatSummed, Gossip, Xored, in_mode


class Crash(Exception):
    pass


@pytest.fixture
def restart(comm):
    """Forget the folders, as a new process would have."""

    def forget():
        for held in folders._held.values():
            if held._lease:
                held._lease.release()
        folders._held.clear()
        comm.total(0)

    yield forget
    forget()


@pytest.fixture
def crashed(monkeypatch, restart):
    """Run a job until it fails at a barrier, before that barrier's checkpoint."""

    def run_until(superstep, job):
        def fail(_, barrier):
            if barrier.done == superstep:
                raise Crash

        with monkeypatch.context() as patch, pytest.raises(Crash):
            patch.setattr(Progress, "__call__", fail)
            job()
        restart()

    return run_until


@pytest.fixture(autouse=True)
def many_supersteps(monkeypatch):
    for name, constant, value in [
        ("_triangles", "ROUND_EDGES", 15),
        ("betweenness", "MOST_LANE_BITS", 2),
        ("strong_components", "DENSE", 0),
    ]:
        monkeypatch.setattr(sys.modules[f"bsp.algorithms.{name}"], constant, value)
    monkeypatch.setattr("bsp.engine.primitives.path_counts.BUDGET", 400)


def vertex(program, mode):
    def job(graph, first, **options):
        interpret = mode != "compiled"
        return bsp.run(in_mode(program, mode), graph, hub=first, interpret=interpret, **options)

    return job


JOBS = {
    "tunkrank": lambda graph, _, **o: tunkrank(graph, p=0.5, weight=True, tolerance=1e-2, **o),
    "cdlp": lambda graph, _, **o: cdlp(graph, iterations=4, **o),
    "label-propagation": lambda graph, _, **o: label_propagation(graph, seed=3, **o),
    "bellman-ford": bellman_ford,
    "pagerank": lambda graph, first, **o: algorithms.pagerank(
        graph, source=first, iterations=5, **o
    ),
    "bfs": algorithms.bfs,
    "k-core": lambda graph, _, **o: algorithms.k_core(graph, **o),
    "strong": lambda graph, _, **o: algorithms.strong_components(graph, **o),
    "clustering": lambda graph, _, **o: algorithms.clustering(graph, **o),
    "louvain": lambda graph, _, **o: algorithms.louvain(graph, weight=True, **o),
    "betweenness": lambda graph, _, **o: algorithms.betweenness(graph, samples=7, **o),
    "landmarks": lambda graph, first, **o: algorithms.landmarks(graph, source=first, **o),
    **{
        f"{program.__name__} {mode}": vertex(program, mode)
        for program in (Gossip, FloatSummed, Xored, Churn)
        for mode in ("compiled", "interpreted", "untyped")
    },
}


@pytest.mark.slow
@pytest.mark.parametrize("name", JOBS)
def test_failing_at_each_superstep_in_turn(folder, crashed, name):
    graph, ids, _, _ = random_graph(19 if name.startswith("Churn") else 16, large=True)
    whole = JOBS[name](graph, ids[0])
    assert whole.supersteps > 2

    def job():
        return JOBS[name](graph, ids[0], checkpoint=folder / "ck", checkpoint_every=1)

    for superstep in range(whole.supersteps + 1):
        crashed(superstep, job)
    again = job()
    assert (rows(again), again.supersteps) == (rows(whole), whole.supersteps)
    assert again.stats["resumed_from"] == whole.supersteps - 1
    assert len(list((folder / "ck").glob("run-*"))) == 2


@pytest.mark.parametrize("name", JOBS)
def test_resuming_on_other_ranks(folder, crashed, alone, comm, monkeypatch, name):
    graph, ids, edges, directed = random_graph(19 if name.startswith("Churn") else 16, large=True)
    lonely = bsp.from_edges(edges[::-1], ids, directed=directed, comm=alone)
    options, own = {"checkpoint_every": 1}, folder / f"own-{comm.rank}"
    crashed(2, lambda: JOBS[name](graph, ids[0], checkpoint=folder / "ck", **options))
    shutil.copytree(folder / "ck", own)
    crashed(3, lambda: JOBS[name](lonely, ids[0], checkpoint=own, **options))
    again = JOBS[name](graph, ids[0], checkpoint=folder / "own-0", **options)
    assert again.stats["resumed_from"] == 2
    assert again.to_dict() == pytest.approx(JOBS[name](graph, ids[0]).to_dict(), rel=1e-12)


@pytest.mark.parametrize("name", ["components", "degrees"])
def test_those_whose_supersteps_depend_on_the_ranks(folder, crashed, restart, alone, comm, name):
    graph, algorithm = bsp.generate("road", 8), getattr(algorithms, name)
    whole = algorithm(graph)
    for superstep in range(min(whole.supersteps, 80) + 1)[:: 1 + whole.supersteps // 12]:
        crashed(superstep, lambda: algorithm(graph, checkpoint=folder / "ck", checkpoint_every=1))
    shutil.copytree(folder / "ck", own := folder / f"own-{comm.rank}")
    comm.total(0)
    assert rows(algorithm(graph, checkpoint=folder / "ck")) == rows(whole)
    lonely = algorithm(bsp.generate("road", 8, comm=alone), checkpoint=own)
    assert rows(lonely) == rows(whole)


@pytest.mark.parametrize("interpret", [False, True])
@pytest.mark.parametrize(
    ("program", "edges"),
    [
        (Phases, [(1, 2), (2, 3)]),
        (Histogram, [(1, 3), (2, 3), (4, 3)]),
        (Grow, [("x", "y")]),
        (Ancestors, [("a", "b"), ("b", "c")]),
    ],
)
def test_aggregates_and_new_ids_are_kept(folder, crashed, program, edges, interpret):
    graph = bsp.from_edges(edges)

    def job(**options):
        return bsp.run(program, graph, interpret=interpret, **options)

    crashed(2, lambda: job(checkpoint=folder, checkpoint_every=1))
    whole, again = job(), job(checkpoint=folder)
    assert again.stats["resumed_from"] == 1
    assert (again.to_dict(), again.aggregates) == (whole.to_dict(), whole.aggregates)
    assert rows(again.graph.edges) == rows(whole.graph.edges)


def test_a_sparse_ranking_resumes_bit_for_bit(folder, crashed):
    edges = [(i % 9 * 7 % 9, j * 5 % 9) for i in range(9) for j in range(i % 4 + 2)]
    graph = bsp.from_edges(edges + [(v, 20) for v in range(21, 3000)])
    crashed(5, lambda: tunkrank(graph, p=0.9, checkpoint=folder, checkpoint_every=1))
    assert rows(tunkrank(graph, p=0.9, checkpoint=folder)) == rows(tunkrank(graph, p=0.9))


@pytest.fixture
def graph():
    return bsp.generate("social", 8)


def contents(path):
    return {file: file.read_bytes() for file in path.rglob("*") if file.is_file()}


DAMAGES = {
    "truncated": lambda path: path.write_bytes(path.read_bytes()[:-1]),
    "altered": lambda path: path.write_bytes(path.read_bytes().replace(b"1", b"2", 1)),
    "missing": lambda path: path.unlink(),
}


@pytest.mark.parametrize(
    ("damage", "which"), list(itertools.product(DAMAGES, ["*.part", "*.json"]))
)
def test_a_damaged_checkpoint_is_passed_over(
    graph, folder, crashed, once, comm, caplog, damage, which
):
    def job(**options):
        return tunkrank(graph, iterations=20, **options)

    crashed(10, lambda: job(checkpoint=folder, checkpoint_every=3))
    newest = max(folder.glob("run-*"))
    once(lambda: DAMAGES[damage](max(newest.glob(which))))
    once((newest / "mine.txt").write_text, "kept")
    again = job(checkpoint=folder, checkpoint_every=3)
    assert (again.stats["resumed_from"], rows(again)) == (6, rows(job()))
    assert f"passing over the damaged checkpoint {newest}" in comm.broadcast(caplog.text)
    comm.total(0)
    assert [path.name for path in newest.iterdir()] == ["mine.txt"]
    assert len(list(folder.glob("run-*/checkpoint.json"))) == 2


class Changed(Gossip):
    def extreme(self):
        return 1


Changed.__name__ = "Gossip"


@pytest.mark.parametrize(
    ("other", "difference"),
    [
        (lambda g, **o: cdlp(g, **o), "another program, Gossip"),
        (lambda g, **o: bsp.run(Gossip, g, chatter=2, **o), "chatter was 3, and is now 2"),
        (lambda g, **o: bsp.run(Gossip, g, iterations=9, **o), "iterations was unset"),
        (lambda g, **o: bsp.run(Gossip, g, max_iterations=1, **o), "beyond max_iterations="),
        (lambda g, **o: bsp.run(Changed, g, **o), "another version of the program's code"),
        (lambda _, **o: bsp.run(Gossip, bsp.generate("social", 8, seed=1), **o), "another input"),
    ],
)
def test_another_job_is_refused(graph, folder, crashed, restart, other, difference):
    crashed(3, lambda: bsp.run(Gossip, graph, checkpoint=folder, checkpoint_every=1))
    before = contents(folder)
    graph.data.comm.total(0)
    with pytest.raises(bsp.InputError, match=difference):
        other(graph, checkpoint=folder)
    restart()
    assert contents(folder) == before


def test_every_part_of_a_graph_is_in_its_fingerprint():
    def made(edge=("a", "b", 1.5, "x"), vertex=("a", 1), **options):
        edges = dict(
            zip(
                ["source", "target", "w", "t"],
                zip(edge, ("b", "c", 2.0, "y"), strict=True),
                strict=True,
            )
        )
        return bsp.from_edges(edges, {"id": [vertex[0], "b"], "n": [vertex[1], 5]}, **options)

    graphs = [
        made(),
        made(directed=False),
        made(weight="w"),
        made(("b", "a", 1.5, "x")),
        made(("A", "b", 1.5, "x"), ("A", 1)),
        made(("a", "b", 1.25, "x")),
        made(("a", "b", 1.5, "")),
        made(("a", "b", 1.5, None)),
        made(vertex=("a", 0)),
        made(vertex=("a", None)),
    ]
    assert len({fingerprint(graph.data) for graph in graphs}) == len(graphs)


def test_the_input_is_parsed_once(file, folder, restart, monkeypatch, once):
    def job(path):
        return rows(tunkrank(bsp.read(path, checkpoint=folder / "ck"), checkpoint=folder / "ck"))

    expected = job(file("a.txt", "1 2\n2 3\n"))
    restart()
    with monkeypatch.context() as patch:
        patch.delattr("bsp.io.read.infer_layouts")
        assert job(file("copy.txt", "1 2\n2 3\n")) == expected
    restart()
    once(lambda: DAMAGES["truncated"](min(folder.glob("ck/graph-*/*.arrays"))))
    assert job(folder / "a.txt") == expected
    restart()
    assert job(file("again.csv", "from,to\n2,3\n1,2\n")) == expected
    restart()
    stamp = (folder / "a.txt").stat()
    file("a.txt", "1 2\n2 4\n")
    once(lambda: os.utime(folder / "a.txt", ns=(stamp.st_atime_ns, stamp.st_mtime_ns)))
    with pytest.raises(bsp.InputError, match="another input"):
        job(folder / "a.txt")


def test_a_script_resumes_in_the_run_where_it_stopped(graph, folder, crashed):
    def script():
        options = {"checkpoint": folder, "checkpoint_every": 2}
        return [
            cdlp(graph, iterations=3, **options),
            *(tunkrank(graph, iterations=n, **options) for n in (9, 4)),
        ]

    crashed(7, script)
    assert [result.stats["resumed_from"] for result in script()] == [3, 6, None]


def test_a_signal_to_one_rank_stops_all(graph, folder, restart, comm):
    if comm.rank == comm.size - 1:
        signals.listen()
        signal.raise_signal(signal.SIGUSR1)
    with pytest.raises(SystemExit, match="75"):
        tunkrank(graph, checkpoint=folder)
    restart()
    again = tunkrank(graph, checkpoint=folder)
    assert (again.stats["resumed_from"], rows(again)) == (0, rows(tunkrank(graph)))


def test_folders_are_private_and_pickles_need_that(graph, folder, once, restart):
    tunkrank(graph, checkpoint=folder / "ck")
    assert {p.stat().st_mode & 0o777 for p in [folder / "ck", *folder.glob("ck/run-*")]} == {0o700}
    once(folder.chmod, 0o770)
    with pytest.raises(bsp.InputError, match="others can write"):
        bsp.run(Ancestors, graph, checkpoint=folder)
    assert not list(folder.glob("run-*"))


def test_a_claim_from_another_host_ends_with_its_touching(graph, folder, once, monkeypatch):
    monkeypatch.setattr(lease, "TOUCH_SECONDS", 0.1)
    monkeypatch.setattr(lease, "LEASE_SECONDS", 1)
    others = []
    with monkeypatch.context() as patch:
        patch.setattr(lease, "machine", lambda: ["node7"])
        once(lambda: others.append(lease.Lease(folder)))
    with pytest.raises(bsp.InputError, match="in use by another job .* on node7"):
        tunkrank(graph, checkpoint=folder)
    once(lambda: others[0]._released.set())
    assert tunkrank(graph, checkpoint=folder).converged
    assert not once(lambda: others[0].holds)


def test_a_job_whose_claim_was_taken_commits_nothing(graph, folder, once, monkeypatch):
    def take(_, barrier):
        if barrier.done == 2:
            once((folder / "claim-9.json").write_text, "{}")

    monkeypatch.setattr(Progress, "__call__", take)
    with pytest.raises(bsp.InputError, match="taken by another job"):
        tunkrank(graph, checkpoint=folder, checkpoint_every=1)
    assert len(list(folder.glob("run-*"))) == 1


def test_a_newer_format_is_refused(graph, folder, restart, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(checkpoints, "FORMAT_VERSION", 99)
        tunkrank(graph, checkpoint=folder)
    restart()
    with pytest.raises(bsp.InputError, match="format version 99"):
        tunkrank(graph, checkpoint=folder)


@pytest.mark.parametrize("every", [0, -1, 1.5, "soon", "0s"])
def test_bad_intervals(graph, folder, every):
    with pytest.raises(bsp.InputError, match="a number of supersteps, or a time"):
        tunkrank(graph, checkpoint=folder, checkpoint_every=every)


class Hops(bsp.Program):
    hops = bsp.VertexState(np.float64, initial=np.inf, result=True)
    frontier = bsp.FrontierState()
    sizes = bsp.ScalarState([])

    def prepare(self, graph):
        self.spreader = bsp.Spreader(graph.view("out"), np.float64, bsp.Combiner.MIN)

    def begin(self):
        self.frontier = np.flatnonzero(self.graph.keys == 0)
        self.hops[self.frontier] = 0

    def step(self, superstep):
        nearest, _ = self.spreader.spread(self.hops, self.frontier)
        self.frontier = np.flatnonzero(nearest + 1 < self.hops)
        self.hops[self.frontier] = superstep + 1
        self.sizes.append(self.graph.comm.total(len(self.frontier)))
        return self.sizes[-1]


@pytest.mark.parametrize("stop", [0, 2])
def test_declared_state_resumes_on_another_partition(folder, restart, stop):
    tree = nx.balanced_tree(2, 4)
    graph = bsp.from_edges(list(tree.edges))
    bsp.run(Hops(), graph, max_iterations=stop, checkpoint=folder)
    restart()
    result = bsp.run(program := Hops(), graph.repartition("range"), checkpoint=folder)
    assert result.stats["resumed_from"] == stop
    assert result.to_dict() == nx.shortest_path_length(tree, 0)
    assert program.sizes == [2, 4, 8, 16, 0]
