"""A feed gives the edges that `bsp.read` finds in the same file, and every record once."""

import bz2
import csv
import errno
import gzip
import io
import json
import lzma
import os
import random
from pathlib import Path

import pytest

import bsp
from bsp.storage.store import opened
from bsp.streaming import file_feeds
from tests.collective.helpers import rows
from tests.collective.test_streams import edges_of, rejects_of
from tests.release.archive import unpack

IDS = {
    "integers": [0, 1, 17, 3, -4, 2**40],
    "letters": ["a", "d", "u", "D", "set", "17", "3", "NA", "007"],
    "odd": ["-", "+", "[deleted]", "{3F-04}", "é 日本", 'a "b"', "x,y;z|w", "two\n- 1, 2\n{lines}"],
}
HEADERS = [("source", "target"), ("From", "To"), ("src_id", "dst_id")]
PACKERS = {"": bytes, ".gz": gzip.compress, ".bz2": bz2.compress, ".xz": lzma.compress}


def feed(path, folder, **options):
    return list(bsp.stream(path, store=folder / "s", once=True, **options))


def saved_table(rng):
    """Edges, and the name and bytes of a file as someone might have saved them."""
    kind = rng.choice(list(IDS))
    ids = IDS[kind]
    edges = [(rng.choice(ids), rng.choice(ids), rng.choice([1, 3, 0.5])) for _ in range(60)]
    separator = rng.choice(",;\t|" + " " * (kind == "integers"))
    has_header = kind != "integers" or rng.random() < 0.5
    table = [[a, b, str(w).replace(".", "," if separator == ";" else ".")] for a, b, w in edges]
    if has_header:
        order = rng.sample(range(4), rng.choice([3, 4])) if rng.random() < 0.5 else range(3)
        order = [*order, *(n for n in range(3) if n not in order)]
        table = [[*rng.choice(HEADERS), rng.choice(["weight", "Weight"]), "note"], *table]
        table = [[[*row, "hi"][n] for n in order] for row in table]
    text, newline = io.StringIO(), rng.choice(["\n", "\r\n"])
    text.write(rng.choice(["", "\ufeff"]) + rng.choice(["", "# made by hand" + newline]))
    text.write(f"All calls{newline * 2}" * (has_header and separator != " " and rng.random() < 0.3))
    quoting = rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_NONNUMERIC])
    writer = csv.writer(text, delimiter=separator, lineterminator=newline, quoting=quoting)
    for row in table:
        writer.writerow(row)
        text.write(newline * (rng.random() < 0.05))
    if rng.random() < 0.2:
        keys = (*rng.choice(HEADERS), "weight")
        text = io.StringIO(
            "".join(json.dumps(dict(zip(keys, x, strict=True))) + "\n" for x in edges)
        )
    suffix = rng.choice(["", *PACKERS])
    content = text.getvalue().rstrip("\r\n") if suffix else text.getvalue()
    return sorted(edges), f"edges.txt{suffix}", PACKERS[suffix](content.encode())


@pytest.mark.parametrize(
    "seed", [*range(12), *(pytest.param(n, marks=pytest.mark.slow) for n in range(12, 80))]
)
def test_a_feed_gives_the_edges_of_its_file(file, folder, seed):
    rng = random.Random(seed)
    edges, name, content = saved_table(rng)
    path = file(f"in/{name}", content)
    assert rows(bsp.read(path).edges.select("source", "target")) == [edge[:2] for edge in edges]
    *_, last = feed(path.parent, folder, snapshot_every=rng.choice([23, 1000]))
    assert (sorted(edges_of(folder)), last.stats["rejected"]) == (edges, 0)


@pytest.mark.parametrize(
    ("text", "options", "edges"),
    [
        ("source,target,weight\nD,17,3\nD,17,3\n", {}, [("D", "17", 3)] * 2),
        ("source,target\n1,2\n3,4\n-,1,2\nsource,target\n", {}, [(3, 4, 1)]),
        ("op,from,to\nadd,a,d\nadd,d,u\ndelete,a,d\n", {}, [("d", "u", 1)]),
        (
            "d 17 3\nx d 2\nx 17 1\n",
            {"fields": "source,target,weight"},
            [("d", "17", 3), ("x", "17", 1), ("x", "d", 2)],
        ),
        ("1|2\n2.0|1e+05\n", {}, [(1, 2, 1), (2, 100_000, 1)]),
        ("ann bo knows\n", {}, [("ann", "bo", 1)]),
        ("a:b:km\n1:2:7\n", {"separator": ":", "columns": "b,a", "weight": "km"}, [(2, 1, 7)]),
        ("7 1 2\n", {"names": "dist,source,target"}, [(1, 2, 7)]),
        ("user,item\n1,1\n", {"bipartite": True}, [("user:1", "item:1", 1)]),
        ("é ü\n".encode("utf-16"), {"encoding": "utf-16"}, [("é", "ü", 1)]),
        ("from,to,Type\n1,2,Directed\n3,4,Undirected\n", {}, [(1, 2, 1), (3, 4, 1), (4, 3, 1)]),
        ('// exported today\n{"source": 1, "target": 2}', {}, [(1, 2, 1)]),
        ("1 2\r3 4\r", {}, [(1, 2, 1), (3, 4, 1)]),
        ("1 2\n3 4", {"whole_files": True}, [(1, 2, 1), (3, 4, 1)]),
        ('{"src": 1, "dst": 2, "cost": 4, "more": {"x": 1}}\n', {}, [(1, 2, 4)]),
        ('{"source": 1, "target": 2}\n= 1 2 5\n3 4\n', {}, [(1, 2, 5), (3, 4, 1)]),
    ],
)
def test_a_feed_is_read_by_the_rules_of_files(file, folder, text, options, edges):
    *_, last = feed(file("feed", text), folder, **options)
    assert (edges_of(folder), last.stats["rejected"]) == (edges, 0)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("source,target,year,km\n1,2,2020,5\n", {"run": "bellman-ford", "source": 1}, "weight="),
        ("source;target;weight\n1;2;1,5\n2;3;8.300\n", {}, "decimal="),
        ("userId,movieId\n1,2\n", {}, "bipartite="),
        ("p,q,r\n0,2,0\n0,0,3\n4,0,0\n", {}, "holds a matrix"),
        (",p,q\np,0,2\nq,3,0\n", {}, "holds a matrix"),
        ("0 1 0 2\n1 0 0 1\n0 5 0 1\n1 1 1 0\n", {}, "holds a matrix"),
        ("target,source\n1,2\n", {"fields": "source,target"}, "elsewhere than fields="),
        ('{"source": 1, "target": 2}\n', {"header": True}, "header= has no use"),
        ('[\n{"source": 1, "target": 2}\n]\n', {}, "JSON over several lines"),
        ("1 2\n", {"parser": str.split, "header": True}, "header= has no use with parser="),
        ("1 2\n", {"run": "landmarks", "k": 2, "source": 1}, "not both"),
        ("%%MatrixMarket matrix coordinate pattern general\n2 2 1\n1 2\n", {}, "a record a line"),
        (gzip.compress(b"1 2\n" * 99)[:-9], {}, "is cut short"),
        (
            "1 2 -1\n3 4 -2\n",
            {"snapshot_every": 1},
            "no edge, and 2 bad records.*line 1: the weight",
        ),
    ],
)
def test_a_feed_in_doubt_is_asked_about_before_anything_is_stored(
    file, folder, text, options, message
):
    with pytest.raises(bsp.InputError, match=message):
        feed(file("feed", text), folder, **options)
    assert not (folder / "s" / "_delta_log").exists()


def test_a_file_that_says_so_makes_the_store_undirected(file, folder):
    feed(file("feed", "Source,Target,Type\n1,2,Undirected\n"), folder)
    assert not bsp.read(folder / "s").directed


def test_a_resumed_feed_is_read_as_before(file, folder):
    lines = [json.dumps({"caller": n, "callee": 0, "km": 2}) + "\n" for n in (1, 2)]
    feed(file("feed", lines[0]), folder, weight="km")
    feed(file("feed", "".join(lines)), folder)
    assert edges_of(folder) == [(1, 0, 2), (2, 0, 2)]


def test_a_header_alone_settles_nothing_and_names_the_later_parts(file, folder):
    assert feed(file("in/1.csv", "from,to,note,cost\n").parent, folder) == []
    feed(file("in/2.csv", "1,2,9,5\n").parent, folder)
    feed(file("in/3.csv", "2,3,9,6\n").parent, folder)
    assert edges_of(folder) == [(1, 2, 5), (2, 3, 6)]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_whole_json_needs_no_newline_which_may_come_later(file, folder, newline):
    records = [json.dumps({"source": n, "target": 0}) for n in range(60)]
    for count in (1, 2, 59, 60):
        *_, last = feed(file("feed", newline.join(records[:count])), folder)
        assert last.num_edges == count
    assert feed(file("feed", newline.join([*records, '{"sou'])), folder)[-1].stats["rejected"] == 0


def test_an_open_quote_holds_up_no_later_record(file, folder):
    feed(file("feed", 'source,target\n1,2\n"3,4\n5,6\n#N/A,7\n'), folder)
    assert edges_of(folder) == [(1, 2, 1), (5, 6, 1)]
    assert [line for line, _ in rejects_of(folder)] == [3, 5]


NOON = "2024-05-01T12:00:00.000Z"
BLUESKY = {
    "author": {"handle": "Ann.bsky.social"},
    "record": {"text": "@bo.example.com. #Tea", "createdAt": NOON},
}
MASTODON = {
    "account": {"acct": "ann"},
    "content": "<p>@<span>bo</span> #tea</p>",
    "created_at": NOON,
}
FACETS = [{"features": [{"did": "did:plc:bo"}]}, {"features": [{"tag": "tea"}]}]
COMMIT = {
    "operation": "create",
    "collection": "app.bsky.feed.post",
    "record": {"text": "", "facets": FACETS},
}


@pytest.mark.parametrize(
    ("post", "author", "other"),
    [
        (
            {"author": "ann@one.example", "text": "@bo@two.example #tea", "ts": NOON},
            "ann@one.example",
            "bo@two.example",
        ),
        (
            {"author": "ann@one.example", "text": "@bo, #tea", "time": NOON},
            "ann@one.example",
            "bo@one.example",
        ),
        (
            {
                "source": "Web",
                "author": {"username": "ann"},
                "text": "@bo #tea",
                "created_at": NOON,
            },
            "ann",
            "bo",
        ),
        (
            {
                "user": {"screen_name": "ann", "name": "A"},
                "text": "@bo…",
                "source": "Web",
                "extended_tweet": {"full_text": "@bo.Look #tea"},
                "created_at": "Wed May 01 12:00:00 +0000 2024",
            },
            "ann",
            "bo",
        ),
        (
            {
                "data": [{"author_id": "7", "text": "@bo #tea", "created_at": NOON}],
                "includes": {"users": [{"id": "7", "username": "ann"}]},
            },
            "ann",
            "bo",
        ),
        (MASTODON, "ann", "bo"),
        (
            {
                "event": "update",
                "payload": json.dumps(
                    MASTODON | {"mentions": [{"acct": "bo@two.example"}], "tags": [{"name": "tea"}]}
                ),
            },
            "ann",
            "bo@two.example",
        ),
        ({"post": BLUESKY}, "ann.bsky.social", "bo.example.com"),
        (
            {
                "did": "did:plc:ann",
                "kind": "commit",
                "time_us": 1714564800_000_000,
                "commit": COMMIT,
            },
            "did:plc:ann",
            "did:plc:bo",
        ),
    ],
)
def test_the_posts_of_the_usual_services(file, folder, post, author, other):
    (last,) = feed(file("posts.jsonl", json.dumps(post) + "\n"), folder, window="1h")
    assert edges_of(folder) == [(f"@{author}", "#tea", 1), (f"@{author}", f"@{other}", 1)]
    assert last.time.isoformat() == "2024-05-01T12:00:00+00:00"


@pytest.mark.parametrize("has_births", [True, False])
def test_a_new_file_on_an_old_inode_is_read_from_its_start(
    file, folder, once, monkeypatch, has_births
):
    """Rewriting and renaming stand for the reuse of an inode, which no test can ask for."""
    births = {}
    monkeypatch.setattr(
        file_feeds, "_birth", lambda path: births.get(path.name, file_feeds.UNKNOWN)
    )
    preamble, count = "# the same long comment\n" * 100, 0
    path = file("in/0", "")
    # Where the file system tells, even the same records again are a new file's.
    for number, (source, lines) in enumerate([(1, 10), (2, 11), (2 if has_births else 3, 12)], 1):
        path = once(path.rename, folder / f"in/{number}")
        file(f"in/{number}", preamble + f"{source} 0\n" * lines)
        births |= {path.name: number} if has_births else {}
        assert feed(folder / "in", folder)[-1].num_edges == (count := count + lines)


def test_a_file_that_is_replaced_behind_the_same_start_is_noticed(file, folder):
    preamble = "# the same long comment\n" * 100
    feed(file("feed", preamble + "1 2\n"), folder)
    with pytest.raises(bsp.InputError, match="was cut short or replaced"):
        feed(file("feed", preamble + "3 4\n5 6\n"), folder)


def test_compressed_files_arrive_slowly_resume_and_replace_what_was_read(file, folder, once):
    text = "".join(f"{n} 0\n" for n in range(30_000)).encode()
    file("in/a.txt", b"1 1\n")
    file("in/b.gz", gzip.compress(text)[:20])
    snapshots = bsp.stream(folder / "in", store=folder / "s", snapshot_every="0.05s")
    assert next(snapshots).num_edges == 1
    snapshots.close()
    file("in/b.gz", gzip.compress(text))
    snapshots = bsp.stream(folder / "in", store=folder / "s", snapshot_every=20_000)
    assert [next(snapshots).num_edges for _ in range(2)] == [1, 20_001]
    snapshots.close()
    once((folder / "in/a.txt").unlink)
    file("in/a.txt.gz", gzip.compress(b"1 1\n2 2\n"))
    for _ in range(2):
        assert feed(folder / "in", folder)[-1].num_edges == 30_002


def test_a_passing_error_loses_no_record(file, folder, monkeypatch):
    file("in/a", "1 2\n")
    failing, real = file("in/b", "3 4\n"), Path.open

    def flaky(path, *arguments, **options):
        if path == failing:
            raise OSError(errno.EIO, "Input/output error")
        return real(path, *arguments, **options)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", flaky)
        with pytest.raises(bsp.InputError, match="cannot read .*in/b: Input/output error"):
            list(bsp.stream([(5, 6)], folder / "in", store=folder / "s", once=True))
    feed(folder / "in", folder)
    assert edges_of(folder)[:2] == [(1, 2, 1), (3, 4, 1)]


def test_an_iterators_error_is_raised_on_every_rank_beside_a_live_file(file, folder):
    def items():
        yield 1, 2
        raise KeyError("the broker has gone")

    with pytest.raises(KeyError, match="the broker has gone"):
        list(bsp.stream(items(), file("feed", ""), store=folder / "s"))
    assert edges_of(folder) == [(1, 2, 1)]


def test_a_resumed_run_that_rejects_every_record_fails(file, folder):
    feed(file("feed", "1 2\n"), folder)
    with pytest.raises(bsp.InputError, match="no edge, and 1 bad record; see .*_rejects"):
        feed(file("feed", "1 2\nann bo\n"), folder)


def test_a_store_of_the_release_is_raised_to_version_2_by_its_next_commit(folder, once):
    once(unpack, folder, "streams/plain")
    home = folder / "streams/plain"
    versions, store = [], home / "store"
    for line in ("", "8 9\n"):
        once((home / "feed.txt").write_text, (home / "feed.txt").read_text() + line)
        *_, last = bsp.stream(home / "feed.txt", store=store, once=True)
        versions.append(once(lambda: opened(store)[2].settings.version))
    assert (versions, last.id, last.stats["records"]) == ([1, 2], 4, 7)


def test_no_output_goes_into_a_folder_of_feeds(file, folder):
    (last,) = feed(file("in/a", "1 2\n").parent, folder / "in")
    with pytest.raises(bsp.InputError, match="this job reads the whole folder"):
        last.publish(folder / "in/out.csv")


def test_what_a_killed_commit_left_in_the_log_is_cleared(file, folder, once):
    feed(path := file("feed", "1 2\n"), folder)
    names = [f"{2:020}.json#1", "_last_checkpoint#1", "_commit_5e1f.json.tmp", f"{2:020}.json#2"]
    left = [file(f"s/_delta_log/{name}", "{") for name in names]
    once(lambda: [os.utime(x, (0, 0)) for x in (folder / "s/_delta_log").iterdir() if x != left[3]])
    feed(path, folder)
    assert [x.exists() for x in left] == [False, False, False, True]
    assert bsp.read(folder / "s").num_edges == 1
