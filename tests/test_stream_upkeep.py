"""A stream's rounds of upkeep, beside readers and under kills."""

import shutil
from pathlib import Path

import polars as pl
import pytest
from deltalake import DeltaTable

import bsp
from bsp.storage import atomic, store, store_log
from bsp.streaming import upkeep
from tests.collective.test_upkeep import edges_at, feed, frequent_rounds, moving_edge  # noqa: F401


@pytest.mark.parametrize("step", [(store_log, "read"), (store, "rows_in")])
def test_a_reader_that_rounds_overtake_starts_again(tmp_path, monkeypatch, step):
    (path := tmp_path / "feed").write_text(moving_edge(11))
    real = getattr(*step)
    snapshots = feed(path, tmp_path / "s")
    assert [next(snapshots).id for _ in range(2)] == [1, 2]
    other_reader = pl.scan_delta(DeltaTable(tmp_path / "s"))
    assert [next(snapshots).id for _ in range(upkeep.KEPT_SNAPSHOTS)] == [3, 4]
    assert other_reader.collect().height == 4

    def overtaken(*arguments):
        monkeypatch.setattr(*step, real)
        list(snapshots)
        return real(*arguments)

    monkeypatch.setattr(*step, overtaken)
    assert edges_at(tmp_path / "s", 4) == [(4, 0, 1)]
    assert next(snapshots, None) is None


@pytest.mark.slow
def test_a_kill_at_any_step_of_a_round_loses_nothing(tmp_path, monkeypatch):
    """A copy of the folder is what a kill would leave."""
    (path := tmp_path / "feed").write_text(moving_edge(9))
    copies = []

    def after_a_copy(real):
        def step(*arguments, **options):
            names = sorted(x.name for x in (tmp_path / "s").rglob("*"))
            if not copies or names != copies[-1]:
                leases = shutil.ignore_patterns("claim-*")
                shutil.copytree(tmp_path / "s", tmp_path / str(len(copies)), ignore=leases)
                copies.append(names)
            return real(*arguments, **options)

        return step

    snapshots = feed(path, tmp_path / "s")
    assert [next(snapshots).id for _ in range(8)][-1] == 8
    with monkeypatch.context() as patch:
        for owner, name in ((atomic, "sync"), (Path, "unlink"), (Path, "rename")):
            patch.setattr(owner, name, after_a_copy(getattr(owner, name)))
        list(snapshots)
    assert len(copies) > 15
    for copy in (tmp_path / str(number) for number in range(len(copies))):
        *_, last = feed(path, copy)
        assert (last.id, last.num_edges, last.stats["records"]) == (9, 1, 27)
        assert bsp.Store(copy).snapshots()["updates"].to_list() == [*range(2, 20, 2)]
        assert pl.read_delta(str(copy))["number"].sort().to_list() == [*range(18)]
        rejects = pl.read_csv(copy / "_rejects/*.csv")
        assert rejects["sequence"].sort().to_list() == [*range(3, 30, 3)]
    assert len(list(tmp_path.glob("s/_rejects/*"))) < 7
