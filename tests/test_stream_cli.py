"""`bsp stream` and its store, in real processes. `make test-kills` kills 100 streams."""

import contextlib
import json
import os
import random
import signal
import subprocess
import time

import polars as pl
import psutil
import pytest
from deltalake import DeltaTable

from bsp import Store
from bsp.cli.commands import _function
from bsp.cli.parser import build_parser
from bsp.errors import InputError
from bsp.partition.runtime.world import communicator
from tests.collective.test_streams import random_updates
from tests.kills import ranks_of, wait_for
from tests.processes import BSP, run, started
from tests.replay import replay, tunkrank_of

KILLS = int(os.environ.get("BSP_STREAM_KILLS", "3"))
KILLS_A_STORE = 10
OPS = {"add": "+", "delete": "-", "set": "="}


WAKINGS = """
import bsp
from bsp.streaming import upkeep

upkeep.ROUND_SNAPSHOTS, upkeep.KEPT_SNAPSHOTS = 2, 3  # so that kills hit its rounds too
upkeep.LEAST_SURPLUS = -(10**9)

class Wakings(bsp.Vertex):
    def compute(self, messages):
        self.value = (self.value or 0) + 1
        self.vote_to_halt()
"""


def wakings(folder, updates):
    """For each vertex, in how many snapshots its edges changed, since it last had none."""
    numbered, before, counts = [(*x[:3], n, x[4]) for n, x in enumerate(updates)], set(), {}
    for end in Store(folder / "s").snapshots()["updates"]:
        now = set(replay([x for x in numbered[:end] if x[0] != "="], True))
        woken = {v for edge in now ^ before for v in edge[:2]}
        counts = {v: counts.get(v, 0) + (v in woken) for edge in now for v in edge[:2]}
        before = now
    return counts


def commits(folder):
    return max((int(x.stem) + 1 for x in folder.glob("s/_delta_log/*.json")), default=0)


def bsp(folder, *arguments, status=0, **settings):
    done = run(*BSP, *arguments, cwd=folder, **settings)
    assert done.returncode == status, done.stderr
    return done.stderr if status else done.stdout


@pytest.fixture
def here(tmp_path, monkeypatch, capfd):
    """Run a command in this process and in the test's folder, and return what it prints."""
    monkeypatch.setattr("bsp.words.in_command", True)
    monkeypatch.chdir(tmp_path)

    def call(*words):
        options = build_parser().parse_args([*map(str, words)])
        _function(options.command)(communicator(), options)
        return capfd.readouterr().out

    return call


def test_standard_input_reaches_supervised_ranks(tmp_path):
    posts = "".join(json.dumps({"author": x, "text": "@cy #cats"}) + "\n" for x in ("ann", "bo"))
    command = [*BSP, "stream", "-", "--store", "s", "--run", "tunkrank", "-n", "2", "-o", "o.csv"]
    done = subprocess.run(
        command, input=posts * 20_000 + "{oops", text=True, cwd=tmp_path, env=os.environ, timeout=60
    )
    assert done.returncode == 0
    scores = dict(pl.read_csv(tmp_path / "o.csv").rows())
    assert scores == pytest.approx({"#cats": 1, "@ann": 0, "@bo": 0, "@cy": 1})
    assert pl.read_csv(tmp_path / "s/_rejects/*.csv")["sequence", "record"].rows() == [
        (40_001, "{oops")
    ]


@pytest.mark.slow
def test_a_growing_file_is_followed_read_meanwhile_stopped_and_resumed(tmp_path, here):
    feed, output = tmp_path / "feed.txt", tmp_path / "live.csv"
    command = ["stream", feed, "--store", "s", "--run", "components", "-o", output]
    feed.write_text("1 2\n3 4\n2 ")
    with started(*BSP, *command, "--snapshot-every", "0.1s", "-n", 2, cwd=tmp_path) as process:
        wait_for(output.exists)
        with feed.open("a") as file:
            file.write("3\n")
        wait_for(lambda: output.read_text() == "id,component\n1,1\n2,1\n3,1\n4,1\n")
        earlier = here("run", "components", "s", "--snapshot", 1, "-o", "-")
        assert earlier == "id,component\n1,1\n2,1\n3,3\n4,3\n"
        here("snapshots", "s", "--keep-latest", 1, "--compact")
        process.send_signal(signal.SIGUSR1)
        assert process.wait(60) == 75
    with feed.open("a") as file:
        file.write("- 1 2\n")
    here(*command, "--once")
    assert output.read_text() == "id,component\n2,2\n3,2\n4,2\n"
    listed = pl.read_csv(here("snapshots", "s", "-o", "-").encode())
    assert listed["id", "records"].rows() == [(2, 3), (3, 4)]
    with pytest.raises(InputError, match="keeps 2 to 3"):
        here("info", "s", "--snapshot", 1)


def test_a_run_that_rejects_every_record_fails_and_keeps_the_output(tmp_path):
    (tmp_path / "feed").write_text("1 2 -1\n")
    (output := tmp_path / "o.csv").write_text("earlier")
    command = ["stream", "feed", "--store", "s", "--once", "--run", "components", "-o", output]
    assert "no edge, and 1 bad record; the first is feed, line 1" in bsp(
        tmp_path, *command, status=2
    )
    assert output.read_text() == "earlier"


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--run components --weight weight", "--weight weight has no use"),
        ("--unweighted", "--unweighted has no use"),
        ("--run tunkrank --unweighted --param weight=true", "only once"),
        ("--run tunkrank --cache-dir c", "--cache-dir is for a compiled class"),
        ("--run tunkrank --seed 1", "no parameter 'seed'"),
        ("--fields source,target --columns 1,2", "--columns has no use"),
        ("--record-time --snapshot-every 5", "needs --snapshot-every with a time"),
        ("--snapshot-every 1y --arrival-time", "cannot go with --arrival-time"),
        ("--time-format %Y", "has no times for --time-format"),
    ],
)
def test_an_option_without_a_use_is_refused(tmp_path, here, words, message):
    (tmp_path / "feed").write_text("1 2\n")
    with pytest.raises(InputError, match=message):
        here("stream", "feed", "--store", "s", "--once", *words.split())


def check_store(folder, feeds):
    """It holds each feed up to its progress table. Returns the updates in the order applied."""
    table = DeltaTable(folder / "s")
    rows = pl.read_delta(table).sort("number")
    assert rows["number"].to_list() == list(range(rows.height))
    updates = rows.select(pl.col("op").replace(OPS), "source", "target", "weight", "time")
    for name, records in feeds.items():
        count = table.transaction_version(f"lines:{name}") or 0
        assert updates.filter(rows["feed"] == name).rows() == records[:count]
    return updates.rows()


@pytest.mark.slow
@pytest.mark.timeout(300)
@pytest.mark.parametrize("first", range(0, KILLS, KILLS_A_STORE))
def test_kills_lose_no_record_and_repeat_none(tmp_path, first):
    rng, kills = random.Random(first), min(KILLS - first, KILLS_A_STORE)
    feeds = {name: random_updates(first + n, 1000 * kills) for n, name in enumerate(["a", "b"])}
    for name, records in feeds.items():
        (tmp_path / name).write_text("".join("{} {} {} {} {}\n".format(*x) for x in records))
    command = ["stream", *feeds, "--store", "s", "--fields", "source,target,weight,time"]
    command += ["--run", "tunkrank,wakings.py:Wakings", "-o", "out.csv"]
    (tmp_path / "wakings.py").write_text(WAKINGS)
    for _ in range(kills):
        ranks, before = rng.choice([1, 2, 3]), max(commits(tmp_path), 1)
        options = ["--snapshot-every", 100, "-n", ranks, "--restarts", 0, "--threads", 3]
        with started(
            *BSP, *command, *options, cwd=tmp_path, env={"BSP_PIECE_ITEMS": "16"}
        ) as process:
            wait_for(lambda: commits(tmp_path) > before)  # noqa: B023
            victims = list(ranks_of(process).values())
            time.sleep(0.15 * rng.random())
            for victim in rng.sample(victims, rng.randint(1, ranks)):
                with contextlib.suppress(psutil.NoSuchProcess):
                    victim.kill()
            assert process.wait(60) not in (0, 2, 75)
        check_store(tmp_path, feeds)
    bsp(tmp_path, *command, "--once", "-n", 2)
    updates = check_store(tmp_path, feeds)
    assert len(updates) == 2000 * kills
    expected = tunkrank_of(replay(updates, True), False)
    found = pl.read_csv(tmp_path / "out.csv")
    assert dict(found["id", "score"].rows()) == pytest.approx(expected, rel=1e-5)
    assert dict(found["id", "value"].rows()) == wakings(tmp_path, updates)
