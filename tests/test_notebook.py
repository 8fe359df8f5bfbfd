"""Cells on three ranks, from a real Jupyter kernel. The tests share the kernel and its engines."""

import base64
import json
import os
import re
import stat
from contextlib import suppress

import psutil
import pytest
import zmq
from jupyter_client.session import Session

from tests.kills import wait_for
from tests.notebooks import notebook

pytestmark = pytest.mark.slow
SETUP = """%%bsp
import time
from mpi4py import MPI
rank = MPI.COMM_WORLD.rank
graph = bsp.from_edges([(n, (n + 1) % 4) for n in range(4)])
"""
ENDLESS = """class Endless(bsp.Vertex):
    def compute(self, messages):
        while True:
            print('now', flush=True), time.sleep(999)
bsp.run(Endless, graph)"""


def still_works(cell):
    shown = cell("%%bsp\nprint(bsp.algorithms.bfs(graph, 1).to_dict()[0], graph.stats['ranks'])")
    assert re.fullmatch(r"3(\.0)? 3\n", shown.stdout)


def are_gone(processes):
    with suppress(psutil.NoSuchProcess):
        while processes and processes[-1].status() == psutil.STATUS_ZOMBIE:
            processes.pop()
        return not processes
    return processes.pop() and are_gone(processes)


def test_one_session(tmp_path):
    """One test, so that the engines start once however the tests are dealt out."""
    with notebook(tmp_path, os.environ) as cell:
        for given, words in [("0", "a whole number"), ("2, slurm=''", "cannot reach")]:
            assert words in cell(f"import bsp; bsp.start_engines({given})", fails=True).errors[0]
        cell("import bsp; engines = bsp.start_engines(3)")
        cell(SETUP)
        for check in (output_shows_once, errors, interrupts, progress_shows):
            check(cell)
        only_the_owner_connects(cell, tmp_path)
        assert not list(tmp_path.glob(".*bsp*"))

        processes = cell.process.children(recursive=True)
        died = cell("%%bsp\nimport os\nif rank == 1: os._exit(1)", fails=True)
        assert "the engines have ended" in died.errors[0]
        wait_for(lambda: are_gone(processes))
        assert "have stopped" in cell("%%bsp\n1", fails=True).errors[0]
        assert not list(tmp_path.glob("ipython/bsp-*"))


def output_shows_once(cell):
    shown = cell("%%bsp\nprint('hello')\nbsp.algorithms.bfs(graph, 1)")
    assert shown.stdout == "hello\n" and "\n" not in shown.stderr
    (table,) = shown.displays
    assert "<td>3" in table["text/html"]
    (picture,) = cell("%%bsp\ngraph.plot(color='louvain')").displays
    assert base64.b64decode(picture["image/png"]).startswith(b"\x89PNG")
    cell("engines['source'] = 2")
    cell("%%bsp\nnear = bsp.algorithms.bfs(graph, source).top(2, descending=False)")
    assert cell("print(*engines['near']['id'])").stdout == "2 3\n"
    assert "stays on the ranks" in cell("engines['graph']", fails=True).errors[0]
    assert "cannot fetch 'naer'" in cell("engines['naer']", fails=True).errors[0]


def errors(cell):
    for source, words in [
        ("1 / 0", "ZeroDivisionError"),
        ("1 / (rank - 1); bsp.algorithms.pagerank(graph)", r"ZeroDivisionError.*on rank 1; 1 of 3"),
        ("graph.edges.gather(); 1 / rank", r"ZeroDivisionError.*on rank 0"),
        ("if rank == 2: graph.edges.gather()", "did not all make this call"),
        ("bsp.read('absent.csv')", "absent.csv: "),
        ("def", "SyntaxError"),
        ("raise SystemExit(3)", "SystemExit"),
    ]:
        shown = cell(f"%%bsp\n{source}", fails=True)
        assert re.search(words, shown.errors[0], re.S), shown
        assert "Traceback" not in shown.stdout + shown.stderr
        still_works(cell)


def interrupts(cell):
    now = "print('now', flush=True)"
    for source in [
        f"{now}; time.sleep(999)",
        f"{now}; time.sleep(999 * (rank == 1)); graph.edges.gather()",  # two wait inside MPI
        f"{now}; bsp.algorithms.pagerank(graph, iterations=10**9)",
        f"{now}\nwhile True: graph.reverse().edges.write('e.csv')",
        ENDLESS,
    ]:
        assert "keep their variables" in cell(f"%%bsp\n{source}", interrupt_at="now").errors[0]
        still_works(cell)


def progress_shows(cell):
    job = "bsp.algorithms.pagerank(bsp.from_edges([(1, 2)]), iterations=10**9)"
    for source in (f"%%bsp\n{job}", job):
        text = cell(source, interrupt_at=" left").stderr
        assert re.match(r"\rbsp: pagerank: ", text) and re.search(r"\[-{16}\] 0%, .* left", text)
        assert "\n" not in text and "\x1b" not in text and re.search(r"\r +\r$", text)


def only_the_owner_connects(cell, folder):
    (own,) = folder.glob("ipython/bsp-*")
    assert stat.S_IMODE(own.stat().st_mode) == 0o700
    file = own / "security/ipcontroller-client.json"
    assert stat.S_IMODE(file.stat().st_mode) == 0o600
    place = json.loads(file.read_text())
    processes = cell.process.children(recursive=True)
    assert len(place["key"]) == 64
    assert not any(place["key"] in " ".join(x.cmdline()) for x in processes)
    listening = [x.laddr for y in processes for x in y.net_connections() if x.status == "LISTEN"]
    assert {x.ip for x in listening} == {"127.0.0.1"}
    assert place["registration"] in {x.port for x in listening}

    def answers(key, server_key, seconds):
        with zmq.Context() as context, context.socket(zmq.DEALER) as socket:
            socket.linger = 0
            if server_key:
                socket.curve_serverkey = server_key.encode()
                socket.curve_publickey, socket.curve_secretkey = zmq.curve_keypair()
            socket.connect(f"tcp://127.0.0.1:{place['registration']}")
            Session(key=key.encode()).send(socket, "connection_request")
            if not socket.poll(1000 * seconds):
                return False
            return json.loads(socket.recv_multipart()[5])["status"] == "ok"

    assert answers(place["key"], place["curve_serverkey"], 60)
    assert not answers(place["key"], None, 0.5)
    assert not answers("another", place["curve_serverkey"], 0.5)
