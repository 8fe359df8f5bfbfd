import gc
import weakref

import pytest
from maximum import Maximum

import bsp
from bsp import algorithms
from bsp.graph import derive
from bsp.operators import sets
from tests.collective.helpers import rows


@pytest.fixture
def calls(monkeypatch):
    """The names of the operators that ran."""
    names = []

    def spy(module, name):
        real = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *x, **y: (names.append(name), real(*x, **y))[1])

    spy(derive, "restricted")
    spy(derive, "reverse")
    spy(sets, "concatenated")
    return names


def workflow(graph, ids):
    graph = graph.add_edges([(ids[0], ids[1])]).add_vertices({"id": ids[:2], "age": [1, 2]})
    graph = graph.subgraph("age > 0").subgraph(edges="km is null or km <= avg(km)")
    graph = graph.subgraph("age <= avg(age) + 1").map_vertices(old="age > 22")
    graph = graph.join(part=algorithms.components(graph)).join(graph.call(algorithms.degrees))
    largest = graph.split("part").aggregate("count").top(2, "vertex_count")
    return graph.triplets, largest.heads, largest.reduce().summarize("old").edges


def test_lazy_equals_eager(case):
    eager, lazy = (workflow(graph, case.ids) for graph in (case.graph, case.graph.lazy()))
    assert all(isinstance(table, bsp.Lazy) for table in lazy)
    assert [*map(rows, lazy)] == [*map(rows, eager)]


def test_only_what_is_asked_for_runs_and_shared_steps_run_once(calls):
    shared = bsp.from_edges([(1, 2), (2, 3), (3, 4)]).lazy().subgraph("id > 1")
    calls.clear()
    left, right, _ = shared.subgraph("id > 2"), shared.subgraph("id < 4"), shared.reverse()
    assert calls == []
    assert (rows(left.edges), rows(right.edges)) == ([(3, 4)], [(2, 3)])
    assert [graph.num_edges for graph in bsp.collect_all(shared, left)] == [2, 1]
    assert calls == ["restricted"] * 3


def test_filters_and_additions_are_merged(calls, capsys):
    new = [(2, 3)]
    plan = bsp.from_edges([(1, 2)]).lazy().add_edges(new).add_vertices([7]).add_edges([(3, 4)])
    plan = plan.subgraph("id > 1").subgraph(edges="target < 4")
    new.append((8, 9))
    bsp.run(Maximum, plan).explain()
    assert capsys.readouterr().out.splitlines() == [
        "#1 = <bsp.Graph: 2 vertices, 1 directed edge>",
        "#2 = add_edges(#1, [(2, 3)]) + add_vertices([7]) + add_edges([(3, 4)])  [as one step]",
        "#3 = subgraph(#2, 'id > 1') + subgraph(edges='target < 4')  [as one step]",
        "#4 = run(Maximum, #3)",
    ]
    calls.clear()
    assert (rows(plan.edges), plan.num_vertices.collect()) == ([(2, 3)], 4)
    assert calls == ["concatenated", "restricted"]


def test_a_later_filter_sees_only_what_is_left():
    graph = bsp.from_edges([(1, 2)], {"id": [1, 2], "x": ["5", "five"]})
    assert rows(graph.lazy().subgraph("x != 'five'").subgraph("x::int = 5").vertices) == [(1, "5")]


def test_a_step_that_nobody_holds_is_freed():
    middle = bsp.from_edges([(1, 2)]).lazy().reverse()
    last, held = middle.reverse(), weakref.ref(middle.collect().data)
    del middle
    last.collect()
    gc.collect()
    assert held() is None


def test_mistakes_show_when_they_are_made():
    plan = bsp.from_edges([(1, 2)]).lazy()
    with pytest.raises(AttributeError, match="Use graph.subgraph"):
        plan.subgrah("id > 1")
    with pytest.raises(TypeError, match="nodes"):
        plan.subgraph(nodes="id > 1")
    with pytest.raises(bsp.InputError, match="call collect"):
        bool(plan.directed)
