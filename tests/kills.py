"""Trials in which a real rank of a real job is killed at a random moment."""

import contextlib
import random
import time

import psutil

from bsp.cli.parameters import ALGORITHMS
from tests.processes import BSP, ROOT, run, started

EXAMPLES = ROOT / "examples" / "vertex"
PIECES = {"BSP_PIECE_ITEMS": "4096"}  # so that these small graphs use the threads
SETS = """
import bsp

class Sets(bsp.Vertex):
    '''Adds floats in the order of a set of strings.'''

    def compute(self, messages):
        self.value = sum(1 / (3 + float(word)) for word in {str(m) for m in messages})
        if self.superstep < 5:
            self.send_to_neighbors(self.value + self.random())
        self.vote_to_halt()
"""
JOBS = [
    ["tunkrank", "social.txt", "--param", "p=0.5", "--weight", "weight"],
    ["cdlp", "social.txt", "--iterations", 25],
    ["label-propagation", "social.txt"],
    ["bellman-ford", "road.txt", "--undirected", "--source", 1],
    [EXAMPLES / "pagerank.py", "social.txt"],
    [EXAMPLES / "labels.py", "small.txt", "--param", "rounds=20"],
    [EXAMPLES / "prune.py", "road.txt"],
    [EXAMPLES / "independent_set.py", "small.txt", "--interpret"],
    ["pagerank", "social.txt"],
    ["bfs", "road.txt", "--undirected", "--source", 1],
    ["components", "road.txt"],
    ["strong-components", "social.txt"],
    ["clustering", "social.txt"],
    ["k-core", "small.txt"],
    ["louvain", "small.txt"],
    ["leiden", "small.txt", "--levels", "--rounds", 2],
    ["modularity", "small.txt", "--labels", "id"],
    ["topological-order", "road.txt", "--edges-where", "source < target"],
    ["betweenness", "small.txt"],
    ["katz", "small.txt", "--alpha", 0.001],
    ["landmarks", "small.txt", "--param", "k=3"],
    ["degrees", "social.txt"],
    ["projection", "small.txt", "--bipartite", "--onto", "source"],
    ["sets.py", "small.txt"],
]
JOBS += [[name, "small.txt"] for name in ALGORITHMS if name not in [job[0] for job in JOBS]]
# What appears in the job's folder when a phase begins, and for how long to wait at most after that.
MOMENTS = {
    "starting": (".", 0.5),
    "loading": ("ck/claim-*", 0.1),
    "storing the graph": ("ck/.graph-*.tmp", 0.005),
    "computing": ("ck/run-*", 0.1),
    "checkpointing": ("ck/.run-*.tmp", 0.002),
    "writing": (".out.csv.*.tmp", 0.005),
}


def make_inputs(folder):
    for name, shape, scale in [
        ("social", "social", 15),
        ("road", "road", 13),
        ("small", "social", 11),
    ]:
        assert (
            run(
                *BSP, "generate", shape, "--scale", scale, "-o", f"{name}.txt", cwd=folder
            ).returncode
            == 0
        )
    (folder / "sets.py").write_text(SETS)


def ranks_of(process):
    """By rank, the Python processes under a supervisor."""
    found = {}
    for child in psutil.Process(process.pid).children(recursive=True):
        try:
            if child.cmdline()[1:4] == ["-P", "-m", "bsp"]:
                variables = child.environ()
                found[int(variables.get("PMI_RANK") or variables.get("PMIX_RANK") or 0)] = child
        except psutil.Error:
            pass
    return found


def wait_for(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.0005)
    return found


def unbroken(inputs, job, ranks, hubs):
    """The job's output, on one thread, without checkpoints or kills."""
    output = inputs / f"expected-{JOBS.index(job)}-{ranks}-{len(hubs)}.csv"
    if not output.exists():
        options = "-n", ranks, "--threads", 1, "-o", output
        done = run(*BSP, "run", *job, *options, cwd=inputs, env=PIECES | hubs)
        assert done.returncode == 0, done.stderr
    return output.read_bytes()


def trial(inputs, folder, seed, haste):
    """Return whether the kill landed, and so cost an attempt."""
    rng = random.Random(seed)
    job, moment = (
        JOBS[(seed * 7 + seed // len(JOBS)) % len(JOBS)],
        list(MOMENTS)[seed % len(MOMENTS)],
    )
    ranks, (sign, longest) = rng.choice([2, 2, 3]), MOMENTS[moment]
    hubs = rng.choice([{}, {"BSP_HUB_DEGREE": "3" if "road.txt" in job else "20"}])
    expected = unbroken(inputs, job, ranks, hubs)
    options = ["--checkpoint", folder / "ck", "--checkpoint-every", rng.choice([1, 2, 5])]
    options += ["-o", folder / "out.csv", "--status", folder / "status"]
    options += ["--threads", rng.choice([2, 3])]
    with started(
        *BSP, "run", *job, "-n", ranks, *options, cwd=inputs, env=PIECES | hubs
    ) as process:
        victim = wait_for(lambda: len(found := ranks_of(process)) == ranks and found)[
            rng.randrange(ranks)
        ]
        wait_for(lambda: sign == "." or any(folder.glob(sign)) or process.poll() is not None)
        time.sleep(rng.random() * longest / haste)
        with contextlib.suppress(psutil.NoSuchProcess):
            victim.kill()
        _, errors = process.communicate(timeout=120)
    story = f"{job[0]} on {ranks} ranks, killed while {moment}:\n{errors}"
    assert process.returncode == 0, story
    assert (folder / "out.csv").read_bytes() == expected, story
    left = {path.name for path in folder.iterdir()} - {"out.vertices.csv"}  # of a projection
    assert left == {"ck", "out.csv", "status"}, story
    assert not list(folder.glob("ck/.*")), story
    return "attempts=2" in (folder / "status").read_text()
