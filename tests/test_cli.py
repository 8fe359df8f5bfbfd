"""The command, in real processes."""

import json
import os
import pty
import subprocess
import sys

import pytest

from tests.processes import BSP, ROOT, mpiexec, run

FOLLOWS = "follower,followed\n1,2\n1,3\n2,3\n3,1\n"


@pytest.fixture
def bsp(tmp_path):
    (tmp_path / "follows.csv").write_text(FOLLOWS)
    return lambda *words, under=(), **settings: run(*under, *BSP, *words, cwd=tmp_path, **settings)


@pytest.mark.parametrize("ranks", [1, 2, 5])
def test_result_and_stats(bsp, tmp_path, ranks):
    done = bsp("run", "tunkrank", "follows.csv", "-n", ranks, "-o", "-", "--stats", "stats.json")
    assert done.returncode == 0, done.stderr
    header, *rows = (line.split(",") for line in done.stdout.splitlines())
    assert header == ["id", "score"]
    assert [float(score) for _, score in rows] == pytest.approx([1.0776644, 0.5269416, 1.5532887])
    assert done.stderr.count("follower -> followed): 3 vertices, 4 edges, directed") == 1
    assert "\r" not in done.stderr
    stats = json.loads((tmp_path / "stats.json").read_text())
    assert (stats["ranks"], stats["vertices"], stats["edges"]) == (ranks, 3, 4)
    assert (stats["converged"], stats["resumed_from"]) == (True, None)
    assert stats["supersteps"] > 1 and (stats["exchanges"] > 1 or ranks == 1)
    assert (stats["bytes_sent"] > 0) == (ranks > 1)
    assert len(stats["peak_bytes"]) == ranks
    assert stats["seconds"].keys() >= {"load", "prepare", "compute", "checkpoint", "write"}


def test_air_routes_in_one_command(bsp, data):
    edges, nodes = (data / "air-routes" / f"air-routes-latest-{n}.csv" for n in ("edges", "nodes"))
    options = ["--edges-where", "label = 'route'", "--source", "code=AUS", "--keep", "city"]
    done = bsp("run", "bellman-ford", edges, "--vertices", nodes, *options, under=mpiexec(3))
    assert done.stdout.splitlines()[2].split() == ["33", "66", "3", "San", "Antonio"]


def test_generate_convert_summarize_info(bsp):
    assert bsp("generate", "social", "--scale", 8, "-o", "g.csv", "-n", 2).returncode == 0
    vertices = ["--vertices", "g.vertices.csv", "--undirected"]
    assert bsp("convert", "g.csv", *vertices, "-o", "g.bsp", "-n", 3).returncode == 0
    assert bsp("summarize", "g.bsp", "--by", "community", "-o", "groups/", "-n", 2).returncode == 0
    counts = json.loads(bsp("info", "groups", "--json").stdout)
    assert (counts["vertices"], counts["edges"], counts["loops"]) == (4, 10, 4)


def test_bad_input_stops_every_rank_and_keeps_earlier_output(bsp, tmp_path):
    (tmp_path / "bad.txt").write_text("1 2\n" * 5000 + "3\n" + "1 2\n" * 10)
    (tmp_path / "out.csv").write_text("earlier")
    each_status = [*mpiexec(3), "sh", "-c", '"$@"; echo "status $?"', "sh"]
    done = bsp("run", "tunkrank", "bad.txt", "-o", "out.csv", under=each_status)
    assert done.stdout.splitlines() == ["status 2"] * 3
    assert done.stderr.startswith("bsp: error: bad.txt, line 5001: one field")
    assert len(done.stderr.splitlines()) == 1
    assert (tmp_path / "out.csv").read_text() == "earlier"
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bad.txt", "follows.csv", "out.csv"]


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("run tunkrank missing.csv", "missing.csv: no such file"),
        ("run tunkrnak follows.csv", "Use bsp run tunkrank"),
        ("run tunkrank follows.csv --param q=1", "no parameter of tunkrank called 'q'"),
        ("run pagerank follows.csv --height 0.9", "--param NAME=VALUE. See `bsp run --help`"),
        ("run cdlp follows.csv --damping 0.9", "no parameter of cdlp called 'damping'"),
        ("run tunkrank missing.csv -np 2", "missing.csv: no such file"),
        ("run cdlp follows.csv --report -", "need a file"),
        ("run cdlp follows.csv --iterations 2 --max-iterations 3", "not both"),
        ("run cdlp follows.csv -n 2 --hosts=ash:0,elm", "expected HOST or HOST:SLOTS, not 'ash:0'"),
        ("run tunkrank follows.csv --param p=high", "p must be a number"),
        ("run tunkrank follows.csv --iteration 3", "unrecognized arguments"),
        ("run bellman-ford follows.csv", "needs --source"),
        ("run bellman-ford follows.csv --source 9", "no vertex has the id '9'"),
        ("run tunkrank follows.csv -o follows.csv", "will not write over follows.csv"),
        ("run tunkrank follows.csv -o scores.docx", "cannot tell a format"),
        ("summarize follows.csv --by city", "no vertex column 'city'"),
    ],
)
def test_refusals_come_once(bsp, words, message):
    done = bsp(*words.split(), "-n", 2)
    assert (done.returncode, done.stdout) == (2, "")
    assert done.stderr.count("bsp: error:") == done.stderr.count(message) == 1
    assert "Traceback" not in done.stderr


def test_n_is_refused_inside_a_job(bsp):
    done = bsp("info", "follows.csv", "-n", 2, under=mpiexec(2))
    assert done.returncode == 2
    assert done.stderr.count("already a job of 2") == 1


def test_a_launcher_of_another_library_is_refused(bsp, tmp_path):
    # What a rank sees when the launcher's count never reaches the library.
    slurm = {"SLURM_STEP_NUM_TASKS": "2", "SLURM_PROCID": "0", "SLURM_TASK_PID": str(os.getpid())}
    done = bsp("run", "tunkrank", "follows.csv", "-o", "out.csv", env=slurm)
    assert done.returncode == 2
    assert "started 2 processes" in done.stderr and "srun --mpi=" in done.stderr
    assert not (tmp_path / "out.csv").exists()


def test_one_rank_needs_no_mpi_library(bsp):
    absent = {"MPI4PY_LIBMPI": "/nowhere/libmpi.so"}
    assert bsp("run", "tunkrank", "follows.csv", env=absent).returncode == 0
    done = bsp("run", "tunkrank", "follows.csv", env=absent, under=mpiexec(2))
    assert done.returncode == 2
    assert done.stderr.count("several ranks need an MPI library") == 1


def test_one_rank_that_raises_ends_all():
    script = (
        "import bsp, mpi4py.MPI as MPI; graph = bsp.from_edges([(1, 2)]); "
        "1 / (MPI.COMM_WORLD.rank - 1); graph.edges.gather()"
    )
    done = run(*mpiexec(3), sys.executable, "-P", "-c", script, timeout=30)
    assert done.returncode != 0
    assert done.stderr.count("ZeroDivisionError") == 1


def test_progress_on_a_terminal_rewrites_its_line(bsp, tmp_path):
    screen, terminal = pty.openpty()
    command = [*BSP, "run", "tunkrank", "follows.csv", "-n", "2", "-o", "out.csv"]
    subprocess.run(command, cwd=tmp_path, env=os.environ, stderr=terminal, timeout=60, check=True)
    shown = os.read(screen, 1 << 16)
    os.close(screen)
    os.close(terminal)
    assert b"\r\x1b[Kbsp: tunkrank: superstep 1, 3 vertices active\r" in shown


def test_help_states_the_defaults(bsp):
    assert "tolerance=1e-09, max_iterations=1000" in bsp("run", "--help").stdout


@pytest.mark.slow
def test_demo(tmp_path):
    path = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])  # noqa: PTH120
    done = run("sh", ROOT / "examples" / "demo.sh", tmp_path, env={"PATH": path})
    assert done.returncode == 0, done.stderr
    assert "of 65,536 vertices" in done.stdout


def test_convert_leaves_out_the_weight_if_told_to(bsp, tmp_path):
    (tmp_path / "roads.txt").write_text("1 2 5\n")
    assert bsp("convert", "roads.txt", "--unweighted", "-o", "-").stdout == "source,target\n1,2\n"


@pytest.mark.parametrize(
    ("short", "long"),
    [
        ("--damping 0.5 pagerank follows.csv", "pagerank follows.csv --param damping=0.5"),
        ("betweenness --normalized follows.csv", "betweenness follows.csv --param normalized=yes"),
    ],
)
def test_each_parameter_is_an_option(bsp, short, long):
    expected = bsp("run", *long.split()).stdout
    assert bsp("run", *short.split()).stdout == expected != bsp("run", *long.split()[:2]).stdout
