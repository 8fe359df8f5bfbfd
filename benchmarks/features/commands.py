"""The commands, each a whole process beside a script that does the same."""

import subprocess
import sys

import polars as pl
from given import Feature
from operators import CYCLES, ENDS
from processes import BSP, ENVIRONMENT

TABLES = "create table e as from 'edges.csv'; create view v as from 'vertices.csv'"
PAGERANK = """
import numpy as np, polars as pl, scipy.sparse
ends = pl.concat(pl.read_csv('edges.csv')[:, :2].get_columns())
n = len(ids := ends.unique().sort())
a, b = ends.replace_strict(ids, np.arange(n)).to_numpy().reshape(2, -1)
links, scores = scipy.sparse.csr_array((1 / np.bincount(a)[a], (b, a)), (n, n)), np.full(n, 1 / n)
for _ in range(10):
    scores = 0.85 * (links @ scores)
    scores += (1 - scores.sum()) / n
pl.DataFrame({'id': ids, 'score': scores}).write_csv('out/x.csv')
"""


def command(text: str, query: str = "", answer: str = "x.csv", script: str = "") -> Feature:
    def run(folder, out, *words):
        out.mkdir(exist_ok=True)
        subprocess.run(words, cwd=folder, env=ENVIRONMENT, check=True, stdout=subprocess.DEVNULL)
        return out / answer

    def rows(path) -> int:
        return (pl.read_csv if path.suffix == ".csv" else pl.read_parquet)(path).height

    statements = f"{TABLES}; copy ({query}) to 'out/{answer}'"
    peer, script = (
        ("Polars and SciPy", script)
        if script
        else ("DuckDB", query and f"import duckdb; duckdb.execute({statements!r})")
    )
    peers = {peer: lambda folder, out: run(folder, out, sys.executable, "-c", script)}
    words = [*BSP, *text.split(), "-q"]
    return Feature(lambda folder, out: run(folder, out, *words), peers if script else {}, rows)


RUN = "run pagerank edges.csv --iterations 10 -o out/x.csv"
BY = "edges.csv --vertices vertices.csv --edge-agg sum:weight --by city"
COMMANDS = {
    "run": command(RUN, script=PAGERANK),
    "run, with checkpoints": command(f"{RUN} --checkpoint out/ck", script=PAGERANK),
    "run, with a report": command(f"{RUN} --report out/run.html"),
    "summarize": command(
        f"summarize {BY} -o out/",
        f"select s.city, t.city, count(*), sum(weight) from {ENDS} group by all",
        "edges.csv",
    ),
    "cube": command(f"cube {BY} -o out/cube/"),
    "match": command(
        "match (a)-->(b)-->(a) edges.csv -o out/x.csv", f"select e.source, e.target {CYCLES}"
    ),
    "convert": command(
        "convert edges.csv -o out/x.parquet", "from e order by source, target", "x.parquet"
    ),
    "info": command("info edges.csv"),
    "stream*": command("stream lesser.csv --once --store out/store --run tunkrank -o out/x.csv"),
}
