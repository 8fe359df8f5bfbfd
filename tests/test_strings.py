"""The kernels for strings, against Python's own answers on seeded random input."""

import bisect
import csv
import io
import re
from fractions import Fraction

import numpy as np
import polars as pl
import pytest

from bsp.kernels import threads
from bsp.kernels.text.tokens import Tokenizer
from bsp.partition.exchange.strings import Interner, Strings
from bsp.tables import spellings
from tests.test_fuzz import seeds


def random_strings(rng, count):
    pieces = rng.choice(
        [["a", "b"], ["\0", "a", "\x7f", "é"], ["user", "1", "2", "x" * 7, "y" * 20]]
    )
    longest = rng.choice([2, 9, 14, 30])
    return ["".join(rng.choices(pieces, k=rng.randrange(longest))) for _ in range(count)]


def exact(texts):
    """With no spare byte after the text, so that a checker sees any read beyond it."""
    some = Strings.of(pl.Series(texts, dtype=pl.String))
    return Strings(some.text.copy(), some.starts)


@pytest.fixture(params=[1, 7])
def tiny_pieces(request, monkeypatch):
    """Or on one thread, the usual ones."""
    if request.param > 1:
        monkeypatch.setattr(threads, "PIECE_ITEMS", 40)
    before = threads.count
    threads.start(request.param)
    yield
    threads.start(before)


@pytest.mark.parametrize("all_collide", [True, False])
def test_numbering(all_collide, monkeypatch):
    if all_collide:
        monkeypatch.setattr("os.urandom", bytes)  # the seed 0
    for rng in seeds(10):
        interner, expected = Interner(), {}
        for _ in range(3):
            texts = random_strings(rng, rng.choice([0, 1, 300, 40 if all_collide else 5000]))
            numbers = interner.add([exact(texts)])[0].tolist()
            assert numbers == [expected.setdefault(x, len(expected)) for x in texts]
        every = np.arange(len(interner), dtype=np.uint32)
        assert interner.take(every).series().to_list() == list(expected)


def test_numbering_in_shards(tiny_pieces):
    for rng in seeds(6):
        columns = [random_strings(rng, rng.choice([0, 1, 300, 3000])) for _ in range(3)]
        interner = Interner(rng.choice([100, 2**18, 2**30]))
        found = interner.add(list(map(exact, columns)))
        assert [interner.take(x).series().to_list() for x in found] == columns
        used, kept = interner.drain(found[1:])
        assert used.tolist() == sorted({*found[1].tolist(), *found[2].tolist()})
        assert sorted(kept.series()) == sorted({*columns[1], *columns[2]})


def test_columns_in_chunks_and_slices(monkeypatch):
    monkeypatch.setattr(threads, "PIECE_ITEMS", 3)
    parts = [pl.Series(["a", None, "long enough for a buffer"]), pl.Series(["b" * 13, "", "a"])]
    column, interner = pl.concat(parts * 2, rechunk=False)[1:], Interner()
    assert interner.take(*interner.add([column])).series().equals(column.fill_null(""))


def test_order(tiny_pieces):
    for rng in seeds(30):
        texts = random_strings(rng, rng.choice([0, 1, 2, 30, 2000]))
        order = exact(texts).sort_order()
        assert order.tolist() == sorted(range(len(texts)), key=lambda n: texts[n].encode())
        assert exact(texts).take(order).series().equals(pl.Series(texts, dtype=pl.String).sort())
        cuts = sorted(rng.choices(texts or ["a"], k=rng.randrange(6)))
        assert exact(texts).locate(exact(cuts)).tolist() == [bisect.bisect(cuts, x) for x in texts]


def integer_of(text):
    is_zero_code = re.fullmatch(r"0\.?[eE][-+]?0*[1-9]\d*", text)
    if is_zero_code or not re.fullmatch(r"-?(0|[1-9]\d*)(\.\d*)?([eE][-+]?\d{1,3})?", text):
        return None
    value = Fraction(text)
    is_plain = value.denominator == 1 and abs(value) < 2**64 and (value or text[0] != "-")
    return int(value) if is_plain else None


def test_spelled_integers():
    pieces = [*"0015-+..eE x", "000", "e+1", "e-1", "1844674407370955161", str(2**53 + 1)]
    for rng in seeds(3):
        texts = ["".join(rng.choices(pieces, k=rng.randrange(6))) for _ in range(5000)]
        assert spellings.integers(pl.Series(texts)).to_list() == list(map(integer_of, texts))


def test_the_fast_path_for_text_agrees_with_the_general_one():
    """A row alone is too near the end of its text for the fast path."""
    fields = ["ann", "user1234567", "12", "007", "a b", "x" * 40, "é", "#x", "# ", "b ", "\x01"]
    fields += ['"q"', '"q r"', '"a,b"', '"a""b"', '""', '"a"x', 'a"', " c", "", "d\r", "\t", "\0"]
    for rng in seeds(100):
        separator, width = rng.choice(",;\t "), rng.randint(1, 4)
        pools = [rng.choice([["1", "25"], fields[:7], fields]) for _ in range(width)]
        ending = rng.choice(["\n", "\r\n"])
        lines = [(separator.join(map(rng.choice, pools)) + ending).encode() for _ in range(40)]
        alone = [split(line, separator, width) for line in lines]
        rows, bad = split(b"".join(lines), separator, width)
        assert rows == [(n, x) for n, (some, _) in enumerate(alone) for _, x in some]
        assert bad == [[n, *x[1:]] for n, (_, some) in enumerate(alone) for x in some]


def split(text, separator, width):
    splitter, text = Tokenizer(separator, width, width, "#"), np.frombuffer(text, np.uint8).copy()
    splitter.split(text, len(text), True)
    columns = [
        Strings(*splitter.strings(text, place)).series().to_list()
        if (cells := splitter.integers(place)) is None
        else [str(cell) if cell >= 0 else "" for cell in cells]
        for place in range(width)
    ]
    rows = zip(splitter.line_numbers().tolist(), zip(*columns, strict=True), strict=True)
    return list(rows), splitter.faults().tolist()


def test_every_bad_row_is_reported():
    csv.writer(text := io.StringIO()).writerows([(1, 2), ("a\nb",)] * 200)
    assert split(text.getvalue().encode(), ",", 2)[1] == [[3 * n + 1, 1, 1, 2] for n in range(200)]
