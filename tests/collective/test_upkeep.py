"""A stream's own upkeep, with rounds made frequent: nothing is lost, and nothing piles up."""

import polars as pl
import pytest
from deltalake import DeltaTable

import bsp
from bsp.storage import store
from bsp.storage.lease import Lease
from bsp.streaming import upkeep
from tests.collective.helpers import rows
from tests.collective.test_streams import random_updates
from tests.release.archive import ANSWERS, unpack
from tests.replay import replay

FIELDS = "source,target,weight,time"


@pytest.fixture(autouse=True)
def frequent_rounds(monkeypatch):
    for name, value in {"ROUND_SNAPSHOTS": 2, "KEPT_SNAPSHOTS": 2, "LEAST_SURPLUS": 0}.items():
        monkeypatch.setattr(upkeep, name, value)


def edges_at(path, snapshot):
    graph = bsp.read(path, snapshot=snapshot)
    return sorted(rows(graph.edges.select("source", "target", "weight")))


def lines(updates):
    return "".join("{} {} {} {} {}\n".format(*update) for update in updates)


def moving_edge(count):
    """Each snapshot of three records replaces the only edge, and has one bad record."""
    return "".join(f"+ {n} 0\n- {n - 1} 0\noops\n" for n in range(1, count + 1))


def feed(path, where, every=3, **options):
    return bsp.stream(path, store=where, snapshot_every=every, once=True, **options)


@pytest.mark.slow
@pytest.mark.parametrize("aging", [{}, {"window": 40}])
def test_every_snapshot_stays_while_the_files_are_few(file, folder, comm, once, aging):
    updates = [(op, a % 4, b % 3, *rest) for op, a, b, *rest in random_updates(2, 240)]
    for count in (100, 110, 240):  # resumed after a round, and between two
        list(feed(file("feed", lines(updates[:count])), folder / "s", 10, fields=FIELDS, **aging))
    listed = (kept := bsp.Store(folder / "s")).snapshots()
    assert listed["id", "records"].rows() == [(n, 10 * n) for n in range(1, 25)]
    found = store.contents(comm, folder / "s")
    assert len(found.files) <= 8
    assert once(lambda: sum(x.is_file() for x in (folder / "s").rglob("*"))) <= 32
    assert sum(x["rows"] for x in found.files_for(found.latest)) <= 140
    assert pl.read_delta(str(folder / "s"))["number"].sort().to_list() == [*range(240)]
    for first, numbers in ((1, (1, 10, 17, 24)), (9, (9, 24)), (23, (23, 24))):
        kept.expire(first)
        for n in numbers:
            assert edges_at(folder / "s", n) == sorted(replay(updates[: 10 * n], True, **aging))
        if first == 1:
            assert edges_at(folder / "s", listed["time"][4]) == edges_at(folder / "s", 5)


def test_a_file_that_was_read_long_ago_is_still_known(file, folder, once):
    list(feed(file("in/old", "1 2\n").parent, folder / "s", 1))
    once((folder / "in/old").rename, folder / "away")
    list(feed(file("in/new", "3 4\n" * 5).parent, folder / "s", 1))
    assert not (folder / "s/_delta_log" / f"{1:020}.json").exists()
    file("in/old", "1 2\n5 6\n")  # by its name
    once((folder / "away").rename, folder / "in/renamed")  # by its inode
    *_, last = feed(folder / "in", folder / "s", 1)
    assert (last.num_edges, last.progress["in/old"]) == (7, 2)
    assert DeltaTable(folder / "s").transaction_version("lines:in/new") == 5
    once((folder / "s/_progress.sqlite").unlink)
    with pytest.raises(bsp.InputError, match="it is not known how far the feeds were read"):
        list(feed(folder / "in", folder / "s"))
    file("s/_snapshots", "")
    with pytest.raises(bsp.InputError, match="_snapshots is damaged"):
        bsp.read(folder / "s", snapshot=1)


def test_a_store_of_the_release_is_tended(folder, once):
    once(unpack, folder, "streams/plain")
    home, answers = folder / "streams/plain", ANSWERS["streams"]["plain"]
    once((home / "feed.txt").write_text, (home / "feed.txt").read_text() + "8 9\n" * 5)
    for _ in range(2):
        *_, last = feed(home / "feed.txt", home / "store", 1)
    assert (last.id, last.stats["records"]) == (8, 11)
    assert not (home / "store/_delta_log" / f"{3:020}.json").exists()
    for number, edges in answers.items():
        assert edges_at(home / "store", int(number)) == [tuple(edge[:3]) for edge in edges]


def test_a_round_gives_way_to_a_job_of_upkeep_which_waits_for_one(file, folder, comm, monkeypatch):
    snapshots = feed(file("feed", moving_edge(3)), folder / "s")
    next(snapshots)
    if comm.rank == 0:
        (folder / "s/_maintenance").mkdir()
        lease = Lease(folder / "s/_maintenance")
    assert [snapshot.id for snapshot in snapshots] == [2, 3]
    assert not list(folder.glob("s/merged-*"))
    monkeypatch.setattr("bsp.streaming.writer.time.sleep", lambda _: comm.rank or lease.release())
    bsp.Store(folder / "s").compact()
    assert len(list(folder.glob("s/*.parquet"))) == 1
