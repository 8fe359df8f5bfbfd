"""Damaged files and patterns give an answer or an InputError, and nothing else.

Each test takes a fixed number of seeds. `make fuzz` goes on for minutes, with new ones.
"""

import contextlib
import csv
import io
import itertools
import os
import random
import time

import numpy as np

import bsp
from bsp.kernels.text.tokens import EMPTY, Tokenizer

SECONDS = float(os.environ.get("BSP_FUZZ_SECONDS", "0"))
FIELDS = ["0", "7", "-3", "007", "12345678", "9223372036854775807", "18446744073709551616", "1.5"]
FIELDS += ["", "NA", "x", "é", "a b", 'say "hi"', "a,b", "two\nlines", "-", "1e999"]
NOISE = [*(bytes([x]) for x in b'\0\t\n\r "#%,-.09;ae\xff'), b"\xef\xbb\xbf", b'""', b"9" * 25]
FILES = {
    "g.csv": 'source,target,w:float,"a b"\n1,2,0.5,"x,""y"""\n2,3,NA,\n3,1,7,z\n',
    "g.txt": "# from to\n1 2 5\n2 3 1\n10 20 3\n",
    "g.mtx": "%%MatrixMarket matrix coordinate real symmetric\n3 3 2\n2 1 0.5\n3 2 1\n",
    "g.gr": "c roads\np sp 3 2\na 1 2 4\na 2 3 5\n",
    "g.graph": "3 2 011\n5 2 7\n6 1 7 3 8\n7 2 8\n",
    "g.adj": "1 2 3\n2\n3 1\n",
    "g.graphml": '<graphml><key id="w" attr.type="int"><default>1</default></key><graph>'
    '<node id="1"><data key="w">2</data></node><edge source="1" target="2"/></graph></graphml>',
    "g.tlf": "t # 0\nv 0 a\nv 1 b\ne 0 1 x\nt # -1\n",
    "g.gdl": 'g:G {k: 1} [(a:A {n: "x", l: [1, 2]})-[e:E]->(b) (b)<-[:F]-()]',
}
PATTERNS = [
    "MATCH (a:P|Q {age: 20})-[e:knows {w: 1.5}]->(b), (b)<--(c) WHERE a.age < b.age RETURN a, e",
    "(a)-[p*0..2]-(b) WHERE p.length = 1 XOR NOT a.name STARTS WITH 'A' RETURN count(*) AS n",
    "(a)-->(`b c`) WHERE a.age IN [20, null] OR a.born > '2001-02-03' RETURN a.age % 7 / 2 AS x",
    "(a)--(b) WHERE id(a) <> -id(b) * 2 AND (a.name IS NOT NULL) = true AND b:P RETURN *",
]
WORDS = [
    "a",
    "b",
    "e",
    "p",
    "a.age",
    "a.name",
    "a.born",
    "e.w",
    "a.tags",
    "null",
    "true",
    "[]",
    "[1,'x']",
]
WORDS += [*"()[]{}<>=-+*/%:,.|`'\"\\", "..", "IN", "IS", "NOT", "AND", "CONTAINS", "RETURN", "AS"]
WORDS += [
    "0",
    "9" * 19,
    "9" * 40,
    "1e999",
    "'x'",
    "'\\ud800'",
    "\0",
    "٣",
    "//",
    "/*",
    "id(",
    "[[1],2]",
]


def seeds(count):
    """A failure shows its seed in the captured output."""
    first, end = int(SECONDS and time.time()) << 20, time.monotonic() + SECONDS
    for seed in itertools.count(first):
        if seed - first >= count and time.monotonic() >= end:
            print(f"{seed - first:,} cases")
            return
        try:
            yield random.Random(seed)
        except GeneratorExit:
            print(f"seed {seed}")
            raise


def mutated(rng, pieces, extras):
    pieces = list(pieces)
    for _ in range(rng.choice([1, 1, 2, 5])):
        at, start = rng.randrange(len(pieces) + 1), rng.randrange(len(pieces) + 1)
        new = rng.choice(
            [[], [rng.choice(extras)], [rng.choice(extras)], pieces[start : start + 6]]
        )
        pieces[at : at + rng.choice([0, 1, 1, 3])] = new
    return pieces


def damaged(rng, text):
    return b"".join(mutated(rng, (bytes([byte]) for byte in text), NOISE))


def split(text, separator, width, limit, comments=""):
    """The good rows, and the number of bad ones, taken `limit` bytes at a time."""
    splitter, rows, bad = Tokenizer(separator, width, width, comments), [], 0
    while text:
        exact = np.frombuffer(text, np.uint8).copy()  # with no spare byte after it
        splitter.split(exact, limit, True)
        assert 0 < splitter.consumed <= len(text)
        columns = [
            splitter.joined(exact, place).split(b"\0")[: splitter.rows]
            if (cells := splitter.integers(place)) is None
            else [b"" if cell == EMPTY else b"%d" % cell for cell in cells]
            for place in range(max(width, 1))
        ]
        rows += zip(*columns, strict=True)
        text, bad = text[splitter.consumed :], bad + splitter.bad_rows
    return rows, bad


def test_long_runs_of_integers_split_as_they_do_a_few_rows_at_a_time():
    """Only long runs are split with vector instructions."""
    odd = [
        b"007",
        b"-5",
        b"",
        b"1" * 17,
        b"1 ",
        b"\r1",
        b"1\r",
        b"1\n",
        b"1\n#",
        b"\xb1",
        b"/",
        b":",
    ]
    for rng in seeds(25):
        separator, width, digits = rng.choice(",\t "), rng.randint(1, 5), rng.choice([1, 8, 9, 16])
        fields = [b"%d" % rng.randrange(10 ** rng.randint(1, digits)) for _ in range(6000)]
        for _ in range(rng.randrange(3)):
            fields[rng.randrange(len(fields))] = rng.choice(odd)
        rows = (separator.encode().join(fields[n : n + width]) for n in range(0, 6000, width))
        text = rng.choice([b"\n", b"\r\n"]).join([*rows, b""])
        assert split(text, separator, width, len(text), "#") == split(
            text, separator, width, 900, "#"
        )


def test_the_tokenizer():
    for rng in seeds(1500):
        separator, width = rng.choice(",;\t "), rng.randint(1, 4)
        fields = FIELDS[: rng.choice([2, 5, 8 if separator == " " else None])]
        rows = [rng.choices(fields, k=width) for _ in range(rng.randint(1, 40))]
        ending, quoting = rng.choice(["\n", "\r\n"]), rng.choice([csv.QUOTE_MINIMAL, csv.QUOTE_ALL])
        written = io.StringIO()
        csv.writer(written, delimiter=separator, lineterminator=ending, quoting=quoting).writerows(
            rows
        )
        text, expected = (
            written.getvalue().encode(),
            [tuple(map(str.encode, x)) for x in rows if any(x)],
        )
        assert split(text, separator, width, len(text)) == (expected, 0)

        # Row by row, no cell's type depends on another row's.
        text, width = damaged(rng, text) + b"\n", rng.choice([width, 0])
        assert split(text, separator, width, len(text), "#%") == split(
            text, separator, width, 1, "#%"
        )


def test_files(tmp_path):
    outcomes = set()
    for rng in seeds(300):
        name = rng.choice(list(FILES))
        (tmp_path / name).write_bytes(damaged(rng, FILES[name].encode()))
        try:
            graph = bsp.read(tmp_path / name, skip_bad_rows=rng.random() < 0.3)
            assert graph.edges.gather().height == graph.num_edges
            outcomes.add("read")
        except bsp.InputError:
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}


def test_patterns():
    people = {
        "id": [1, 2, 3],
        "label": [*"PQP"],
        "age": [20, 30, None],
        "name": ["Ann", None, "Cy"],
    }
    people |= {"born": np.array(["2000-01-01"] * 3, "datetime64[D]"), "tags": [[1], [], None]}
    edges = {"source": [1, 2, 3], "target": [2, 3, 3], "label": ["knows"] * 3, "w": [1.5, 2, 0]}
    graph, answered = bsp.from_edges(edges, people), 0
    for rng in seeds(600):
        pattern = rng.choice(PATTERNS)
        pieces = rng.choice([pattern, [f"{word} " for word in pattern.split()]])
        pattern = "".join(mutated(rng, pieces, [f"{word} " for word in WORDS]))
        with contextlib.suppress(bsp.InputError):
            table = graph.match(pattern)
            assert table.gather().height == len(table), pattern
            answered += 1
    assert answered > 30
