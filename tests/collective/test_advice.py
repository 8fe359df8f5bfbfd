"""The advised layout, against exact counts and against the limits that it must keep."""

import random

import pytest

import bsp
from bsp.cli import slurm
from bsp.cli.parser import build_parser
from bsp.graph import advice

HOSTS = ["--advise", "--host-cores", "64", "--host-memory", "256G"]


@pytest.mark.parametrize("shape", ["kron", "social", "road"])
def test_the_expected_copies_are_near_the_counted_ones(shape):
    graph = bsp.generate(shape, 11).merge_edges()
    size = advice.size_of(graph.data)
    even = advice.size_from_counts(graph.num_vertices, graph.num_edges, False, True)
    for ranks in (2, 7):
        counted = graph.info(ranks)["partitions"]["hash"]
        ratio = 8 * ranks * size.remote(ranks) / counted["superstep_bytes"]
        assert 0.95 < ratio < (1.5 if counted["hubs"] else 1.05)
        assert even.remote(ranks) >= size.remote(ranks)


def test_any_layout_fits_its_hosts_and_half_as_many_would_not():
    rng = random.Random(0)
    for _ in range(100):
        edges = int(10 ** rng.uniform(0, 11.5))
        size = advice.size_from_counts(1 + edges // rng.choice([1, 30]), edges, False, True)
        host = advice.Host(rng.choice([1, 48, 128, 192]), rng.choice([4, 250, 2048]) << 30)
        layout = advice.layout(size, host)
        assert 1 <= layout["ranks_a_host"] * layout["threads"] <= host.cores
        assert 1.5 * layout["estimated_bytes"] <= layout["memory_bytes"] <= host.memory
        assert 2 * edges / layout["hosts"] / layout["ranks_a_host"] < 2**32
        assert layout["threads"] <= 64
        if layout["hosts"] > 1:
            with pytest.raises(bsp.InputError, match=f"ask for {layout['hosts']:,}"):
                advice.layout(size, host, layout["hosts"] // 2)


def test_info_advises_for_the_stated_hosts():
    found = bsp.from_edges([(1, 2)]).info(host_cores=8, host_memory="1.5 TB")["layout"]
    expected = {"hosts": 1, "ranks_a_host": 1, "threads": 1, "memory_bytes": 2**30}
    assert (expected | {"host_cores": 8, "host_memory_bytes": 3 * 2**39}).items() <= found.items()


def script(*words):
    return slurm.script(build_parser().parse_args(["slurm", *map(str, words)]))


def test_a_script_gets_the_layout(folder):
    bsp.generate("road", 6).write(folder / "g.csv")
    text = script(*HOSTS, "run", "degrees", folder / "g.csv")
    assert "--nodes=1\n" in text and "--ntasks=1\n" in text and "--mem=1G\n" in text
    text = script(*HOSTS, "--nodes", 16, "--size", "3e8,1e10", "launch", "unread.py")
    for setting in ["nodes=16", "ntasks=16", "ntasks-per-node=1", "cpus-per-task=64"]:
        assert f"\n#SBATCH --{setting}\n" in text


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ([*HOSTS, "-n", 4], "leave them out"),
        (["--size", "1,2"], "need --advise"),
        (HOSTS, "names no graph"),
        ([*HOSTS, "--size", "1e99,5"], "VERTICES,EDGES"),
        ([*HOSTS, "--size", "1e9,1e11", "--nodes", 2], "does not fit on 2 hosts"),
        ([*HOSTS, "--nodes", "2-4"], "one number"),
        ([*HOSTS, "--host-memory", "256"], "such as 256G"),
        ([*HOSTS, "--host-cores", "0"], "from 1 to"),
        ([*HOSTS, "--host-memory", "50M", "--size", "1,1"], "no number of hosts"),
    ],
)
def test_refusals(words, message):
    with pytest.raises(bsp.InputError, match=message):
        script(*words, "launch", "script.py")
