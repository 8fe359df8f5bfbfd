"""An option is used or refused, in the command and in Python."""

import pytest

import bsp
from bsp import algorithms
from bsp.cli import commands, parameters
from bsp.cli.parser import build_parser

CLASSES = """
import bsp

class Plain(bsp.Vertex):
    def compute(self, messages):
        self.vote_to_halt()

class Drawing(bsp.Vertex):
    iterations = 3

    def compute(self, messages):
        self.value = self.random() + sum(edge.weight for edge in self.edges)
        self.vote_to_halt()

class Bare(bsp.Program):
    prepare = initial_state = start = step = state = output = None

class Weighing(Bare):
    def __init__(self, weight: str = "km"):
        self.weight = weight
"""
WEIGHTED = {"bellman-ford", "cdlp", "degrees", "label-propagation", "landmarks", "louvain"}
WEIGHTED |= {"leiden", "modularity"}
WEIGHTED |= {"pagerank", "spanning-forest", "tunkrank"}
WEIGHTED |= {"fastrp", "walks"}
WEIGHTED |= {"betweenness", "closeness", "eccentricity", "edge-betweenness", "eigenvector"}
WEIGHTED |= {"harmonic", "hits", "katz"}


@pytest.fixture
def arguments(tmp_path, monkeypatch):
    (tmp_path / "classes.py").write_text(CLASSES)
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr("bsp.words.in_command", True)

    def parse(words):
        options = build_parser().parse_args(["run", *words.split(), "edges.csv"])
        return parameters.calls_for(options)[0][1]

    return parse


@pytest.mark.parametrize("name", sorted(parameters.ALGORITHMS.keys() - WEIGHTED))
def test_a_weight_is_refused_where_it_has_no_effect(arguments, name):
    with pytest.raises(bsp.InputError, match=f"{name} takes no --weight"):
        arguments(f"{name} --weight km")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("betweenness --source 1 --seed 2", "--source or --seed"),
        ("betweenness --source 1 --param samples=2", "--source or --samples"),
        ("landmarks --source 1 --param k=2", "--source or --k"),
        ("cdlp --iterations 1 --max-iterations 2", "--iterations or --max-iterations"),
        ("louvain --seed 1 --param seed=2", "seed is given twice"),
        ("components --seed 1", "seed"),
        ("pagerank --cache-dir cache", "--cache-dir is for"),
        ("classes.py:Plain --weight km", "never reads edge.weight"),
        ("classes.py:Plain --seed 1", "never calls self.random"),
        ("classes.py:Plain --iterations 1 --max-iterations 2", "not both"),
        ("classes.py:Bare --iterations 1 --max-iterations 2", "not both"),
        ("classes.py:Bare --weight km", "takes no --weight"),
        ("classes.py:Weighing --weight km", "use --param weight="),
    ],
)
def test_the_command_refuses(arguments, words, message):
    with pytest.raises(bsp.InputError, match=message):
        arguments(words)


def test_the_command_takes_what_is_used(arguments):
    words = "classes.py:Drawing --weight km --seed 1 --iterations 2 --max-iterations 3"
    assert arguments(words) == {"seed": 1, "iterations": 2, "max_iterations": 3}
    assert arguments("classes.py:Weighing --param weight=miles") == {"weight": "miles"}
    assert arguments("classes.py:Bare") == arguments("triangles --unweighted") == {}
    assert arguments("degrees --weight km") == {}


@pytest.mark.parametrize("command", ["summarize", "cube", "match (a)"])
def test_a_command_that_has_no_use_for_a_weight(command, capsys):
    words = [*command.split(), "edges.csv", "--weight", "km"]
    assert build_parser().parse_args([*words, "--simple"]).weight == "km"
    with pytest.raises(SystemExit, match="2"):
        build_parser().parse_args(words)
    assert "--weight only with --simple" in capsys.readouterr().err


@pytest.fixture(scope="module")
def graph():
    return bsp.from_edges([(1, 2, 5), (2, 3, 1), (3, 1, 1), (1, 3, 9)], weight="weight")


@pytest.mark.parametrize(
    ("name", "given"),
    [
        ("betweenness", {"source": 1, "samples": 2}),
        ("betweenness", {"source": 1, "seed": 2}),
        ("k_core", {"weight": "weight"}),
        ("landmarks", {"source": 1, "k": 2}),
        ("louvain", {"seed": 1.5}),
        *(
            (name, {"iterations": 5, "max_iterations": 2})
            for name in ("pagerank", "tunkrank", "cdlp", "label_propagation")
        ),
    ],
)
def test_python_refuses(graph, name, given):
    with pytest.raises(bsp.InputError, match=list(given)[-1]):
        getattr(algorithms, name)(graph, **given)


class Plain(bsp.Vertex):
    def compute(self, messages):
        self.vote_to_halt()


@pytest.mark.parametrize(
    "given", [{"weight": "weight"}, {"seed": 1}, {"iterations": 5, "max_iterations": 2}]
)
def test_python_refuses_for_a_class(graph, given):
    with pytest.raises(bsp.InputError, match=list(given)[-1]):
        bsp.run(Plain, graph, **given)


def test_a_graph_with_a_weight_serves_an_algorithm_without(graph):
    assert algorithms.bfs(graph, 1).to_dict() == {1: 0, 2: 1, 3: 1}
    assert bsp.run(Plain, graph).converged


@pytest.mark.parametrize("algorithm", [algorithms.pagerank, algorithms.tunkrank])
def test_with_a_tolerance_iterations_are_an_upper_limit(graph, algorithm):
    assert algorithm(graph, iterations=50).supersteps == 50
    assert algorithm(graph, iterations=50, tolerance=0.1).supersteps < 20
    assert algorithm(graph, iterations=2, tolerance=0).supersteps == 2


@pytest.fixture
def saved_cube(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "rows.csv").write_text("x\na\n")
    bsp.from_edges([(1, 2)], {"id": [1, 2], "x": ["a", "b"]}).cube("x").write("cube")
    return bsp.read_cube("cube")


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("cube --vertices rows.csv", "--vertices is for data to add"),
        ("cube --edges-where 1=2", "--edges-where is for data to add"),
        ("cube --map y=1", "--map is for data to add"),
        ("cube --no-header", "--no-header is for data to add"),
        ("cube --undirected", "--undirected is for data to add"),
        ("cube --counted false", "--counted is for data to add"),
        ("cube --by x --crossboid x:x", "takes no --by"),
        ("rows.csv --by x --counted false", "--counted is for a graph"),
    ],
)
def test_a_cube_refuses_what_it_would_not_use(saved_cube, words, message):
    with pytest.raises(bsp.InputError, match=message):
        commands.execute(build_parser().parse_args(["cube", "-q", *words.split()]))


def test_adding_to_a_cube_refuses_what_it_would_not_use(saved_cube):
    with pytest.raises(bsp.InputError, match="separator is for a file"):
        saved_cube.add(bsp.from_edges([(1, 2)]), counted=False, separator=";")
    with pytest.raises(bsp.InputError, match="no option 'where'"):
        bsp.cube("rows.csv", "x").add("rows.csv", where="x = 'b'")


def test_a_table_that_is_already_read_takes_no_options():
    with pytest.raises(bsp.InputError, match="names= does not apply"):
        bsp.read_table(bsp.read_table({"x": [1]}), names=["y"])
