"""The records' times: which column has them, odd ones, and snapshots that go by them."""

import random
import time
from collections import Counter
from datetime import UTC, datetime
from itertools import accumulate

import pytest

import bsp
from tests.collective.test_feeds import feed
from tests.collective.test_streams import edges_of

TIMED = {"fields": "source,target,time"}


@pytest.mark.parametrize(
    ("text", "options"),
    [
        ("source,target,Created At\n1,2,2021-01-01\n3,4,2021-06-01\n", {}),
        ("from;to;time\n1;2;44197,5\n3;4;44348\n", {"time_format": "spreadsheet"}),
        ("1,2,2021-01-01\n3,4,2021-06-01\n", {"time_column": "3"}),
        ("1 2 1609459200\n3 4 1622505600\n", {}),
        ("1 2 5 1609459200\n3 4 1 1622505600\n", {"time_column": "4"}),
        (
            "from,to,a,b\n1,2,01/01/2021,x\n3,4,01/06/2021,y\n",
            {"time_column": "a", "time_format": "%d/%m/%Y"},
        ),
        (
            '{"source":1,"target":2,"timestamp":1609459200}\n{"source":3,"target":4,"timestamp":1622505600}\n',
            {},
        ),
    ],
)
def test_a_window_goes_by_the_records_times(file, folder, text, options):
    (last,) = feed(file("feed", text), folder, window="1h", **options)
    assert (edges_of(folder), last.time) == ([(3, 4, 1)], datetime(2021, 6, 1, tzinfo=UTC))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("source,target,when\n1,2,2021-01-01\n", "time_column='when', or time_column=False"),
        ('{"author": "ann", "text": "@bo", "seen": 1700000000}\n', "time_column='seen'"),
        ("source,target,date\n1,2,01/02/2021\n", "time_format="),
        ("source,target,time\n1,2,44197.5\n", "time_format="),
        ("source,target,date\n1,2,20210102\n", "time_format="),
    ],
)
def test_times_in_doubt_are_asked_about_only_if_they_matter(file, folder, text, message):
    with pytest.raises(bsp.InputError, match=message):
        feed(path := file("feed", text), folder, window="1h")
    assert feed(path, folder / "plain")[-1].num_edges == 1
    (last,) = feed(path, folder, window="1h", time_column=False)
    assert last.time.timestamp() == pytest.approx(time.time(), abs=60)


@pytest.mark.parametrize(
    "aging", [{"window": "1h"}, {"half_life": "10m"}], ids=["window", "fading"]
)
@pytest.mark.parametrize("is_live", [True, False], ids=["live", "replayed"])
@pytest.mark.parametrize("every", [1, 100])
def test_one_odd_time_leaves_the_other_edges(comm, folder, aging, is_live, every):
    now = comm.broadcast(round(time.time())) if is_live else 1_600_000_000
    good = [(n, n + 1, now - 9 + n) for n in range(8)]
    options = {"store": folder / "s", "snapshot_every": every, "run": "bellman-ford", "source": 0}
    for records in (good[:4], [(50, 51, now + 23 * 3600)], good[4:]):
        *_, last = bsp.stream(records, **options, **TIMED, **aging)
        # In a replay, only the next records can tell an odd time from a quiet day.
        if is_live or records[0] in good:
            assert last.time.timestamp() in (good[3][2], good[7][2])
    weights = [2 ** ((n - 7) / 600) if "half_life" in aging else 1 for n in range(8)]
    assert last.result.gather()["distance"][8] == pytest.approx(sum(weights))
    for upkeep in (lambda: None, lambda: bsp.Store(folder / "s").expire(keep_latest=1)):
        upkeep()
        found = edges_of(folder)
        assert found[:8] == [(n, n + 1, pytest.approx(w)) for n, w in enumerate(weights)]
        assert (len(found), max(edge[2] for edge in found)) == (last.num_edges, 1)


def test_a_busy_stream_believes_a_jump_at_its_second_record(folder):
    records = [(n, 0, n) for n in range(30)] + [(40, 0, 9000), (41, 0, 9001)]
    sizes = [
        list(bsp.stream(some, store=folder / "s", window="1h", **TIMED))[-1].num_edges
        for some in (records[:31], records[31:])
    ]
    assert sizes == [31, 2]


def test_a_feed_that_is_wholly_ahead_of_the_clock_keeps_its_window(comm, folder):
    now = comm.broadcast(round(time.time()))  # and the records have local times, 9 hours on
    records = [(n, 0, now + 1800 * n) for n in range(-20, 19)]
    list(bsp.stream(records, store=folder / "s", window="1h", **TIMED))
    assert edges_of(folder) == [(17, 0, 1), (18, 0, 1)]


def test_five_years_replay_as_monthly_snapshots(file, folder, monkeypatch):
    monkeypatch.setattr("bsp.streaming.feeds.BLOCK_BYTES", 2000)
    rng, start = random.Random(0), datetime(2019, 1, 1, tzinfo=UTC).timestamp()
    moments = [datetime.fromtimestamp(start + rng.randrange(1826 * 86400), UTC) for _ in range(400)]
    moments = sorted(x for x in moments if x.month <= 3)
    lines = [f"{n},0,{x.isoformat()}\n" for n, x in enumerate(moments)]
    for n in range(2):  # side by side in time
        file(f"in/{n}.csv", "source,target,time\n" + "".join(lines[n::2]))
    months = Counter((x.year, x.month) for x in moments)
    snapshots = bsp.stream(folder / "in", store=folder / "s", snapshot_every="1mo")
    found = [next(snapshots) for _ in range(4)]
    snapshots.close()
    found += feed(folder / "in", folder, snapshot_every="1mo")[1:]
    assert [(x.time.year, x.time.month) for x in found] == list(months)
    assert [x.num_edges for x in found] == list(accumulate(months.values()))
    assert bsp.read(folder / "s", snapshot="2019-03-01").num_edges == found[1].num_edges


def test_odd_and_late_records_join_the_present_period(folder):
    hours = [0, 0, 500, 0, 1, 1, 0, 1, 1, 1, 2, 2]
    options = {"snapshot_every": "1h", "record_time": True, **TIMED}
    found = bsp.stream([(1, 2, 3600 * x) for x in hours], store=folder / "s", **options)
    assert [x.num_edges for x in found] == [4, 10, 12]
    with pytest.raises(bsp.InputError, match="these have none"):
        list(bsp.stream([(1, 2)], store=folder / "t", **options))
