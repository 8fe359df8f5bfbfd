"""The bar and the time left, on a terminal and in a log."""

import gzip
import itertools
import logging
import re
from types import SimpleNamespace

import numpy as np
import polars as pl
import pytest

import bsp
from bsp.io.text import blocks
from bsp.partition.runtime import progress
from bsp.partition.runtime.comm import Comm, log
from bsp.tables import frame

ERASE = "\r\x1b[K"


@pytest.fixture(autouse=True)
def clock(monkeypatch):
    """Each look at it takes a second. The logger is as in a new process."""
    monkeypatch.setattr(progress, "time", SimpleNamespace(monotonic=itertools.count().__next__))
    monkeypatch.setattr(log, "handlers", [])
    monkeypatch.setattr(log, "propagate", True)
    level = log.level
    log.setLevel(logging.NOTSET)
    yield
    log.setLevel(level)


@pytest.fixture
def shares(monkeypatch, capsys):
    """The per cents that a terminal has been shown of a task."""
    monkeypatch.setenv("BSP_TERMINAL", "1")

    def shown(name):
        text = capsys.readouterr().err
        assert text.endswith(ERASE) and "\n" not in text and re.search(r"%, \d+ s left", text)
        return [int(x) for x in re.findall(rf"bsp: {name}: \[[#-]{{16}}\] (\d+)%", text)]

    return shown


def ring(size):
    return bsp.from_edges([(n, (n + 1) % size) for n in range(size)])


def test_rounds(shares):
    bsp.algorithms.pagerank(ring(3), iterations=4)
    assert shares("pagerank") == [25, 50, 75, 100]


def test_sources(shares):
    bsp.algorithms.betweenness(bsp.from_edges([(0, n) for n in range(1, 256)]))
    seen = shares("betweenness")
    assert seen == sorted(seen) and {25, 50, 75, 100} <= set(seen)


def test_writing(shares, tmp_path, monkeypatch):
    monkeypatch.setattr(frame, "SORTED_ROWS", 25)
    ring(100).edges.write(tmp_path / "e.csv")
    assert shares("writing") == [0, 25, 50, 75]


@pytest.mark.parametrize("name", ["e.csv", "e.csv.gz"])
def test_reading(name, shares, tmp_path, monkeypatch):
    monkeypatch.setattr(blocks, "BLOCK_BYTES", 8000)
    monkeypatch.setattr(blocks, "CHUNK_BYTES", 8000)
    ends = np.random.default_rng(0).integers(10**9, size=(60_000, 2))
    text = pl.DataFrame(ends, ["source", "target"]).write_csv().encode()
    (tmp_path / name).write_bytes(gzip.compress(text, 1) if name.endswith("gz") else text)
    bsp.read(tmp_path / name)
    seen = shares("reading")
    assert seen == sorted(seen) and len(set(seen)) >= 3 and seen[0] < 50 and seen[-1] == 100


def test_the_time_left_follows_the_pace_since_resuming(capsys, monkeypatch):
    monkeypatch.setenv("BSP_TERMINAL", "1")
    with progress.task(Comm(), "job"):
        for share in (0.5, 0.5 + 1 / 8192, 0.5 + 1 / 256, 0.75):
            progress.report(share)
    assert re.findall(r"%, (.+?) left", capsys.readouterr().err) == ["1 h 8 min", "4 min", "3 s"]


def test_a_log_gets_plain_lines_and_only_if_asked(capsys):
    bsp.algorithms.pagerank(ring(3), iterations=20)
    assert not capsys.readouterr().err
    bsp.show_progress()
    bsp.algorithms.pagerank(ring(3), iterations=20)
    text = capsys.readouterr().err
    assert re.search(r"^bsp: pagerank: \d+%, \d+ s left, superstep \d+, .* active$", text, re.M)
    assert not {"\r", "\x1b", "#"} & set(text) and text.count("\n") < 10


def test_a_short_job_and_a_silenced_one_show_nothing(capsys, monkeypatch):
    monkeypatch.setenv("BSP_TERMINAL", "1")
    with monkeypatch.context() as patch:
        patch.setattr(progress, "QUIET_SECONDS", 1000)
        bsp.algorithms.pagerank(ring(3), iterations=4)
    bsp.show_progress(False)
    bsp.algorithms.pagerank(ring(3), iterations=4)
    assert not capsys.readouterr().err
