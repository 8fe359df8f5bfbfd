"""Reading text files in parallel: plain ones by byte ranges, compressed ones as streams."""

import itertools
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import IO

import numpy as np
import polars as pl

from bsp.graph.build import ENDS
from bsp.io import files
from bsp.io.assembly.batch import Batch, Fault, origin, with_gaps
from bsp.io.options import ReadOptions
from bsp.io.schema import numerals
from bsp.io.schema.layout import Layout
from bsp.io.text.window import Window
from bsp.kernels.text.interning import StringNumbering
from bsp.kernels.text.strings import whole_numbers
from bsp.kernels.text.tokens import EMPTY, FAULTS, Tokenizer
from bsp.partition.exchange.shuffle import shares
from bsp.partition.exchange.strings import Strings, held_by
from bsp.partition.runtime.comm import Comm
from bsp.partition.runtime.memory import Growth

BLOCK_BYTES = 1 << 22


@dataclass
class Piece:
    """What was read from one range of a file. Its lines count from `first_line`."""

    file: int
    begin: int
    first_line: int
    length: int = 0
    lines: int = 0
    batches: list[Batch] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)
    rowlike_comment: int | None = None  # an origin

    def move_down(self, lines: int) -> None:
        self.faults = [fault._replace(origin=fault.origin + lines) for fault in self.faults]
        if self.rowlike_comment is not None:
            self.rowlike_comment += lines
        for batch in self.batches:
            batch.first_line += lines


def read(comm: Comm, layouts: dict[int, Layout], options: ReadOptions) -> list[Piece]:
    """Collective. `layouts` are by file number."""
    plain = {number: layout for number, layout in layouts.items() if not layout.streamed}
    streamed = {number: layout for number, layout in layouts.items() if layout.streamed}
    strings = StringNumbering()
    pieces = _read_ranges(comm, plain, options, strings)
    return pieces + _read_streams(comm, streamed, options, strings)


def _read_ranges(
    comm: Comm, layouts: dict[int, Layout], options: ReadOptions, strings: StringNumbering
) -> list[Piece]:
    """A rank guesses that its first newline ends a row. If the rank before it then ends
    elsewhere, that newline was inside quotes, and it reads its range again."""
    numbers = list(layouts)
    sizes = [max(layout.size - layout.data.offset, 0) for layout in layouts.values()]
    ranges = [(numbers[which], start, stop) for which, start, stop in shares(comm, sizes)]

    def read_range(number: int, start: int, stop: int, seeks_row: bool) -> Piece:
        layout = layouts[number]
        with files.opened(layout.path, options) as file:
            file.seek(layout.data.offset + start - seeks_row)
            if seeks_row:
                start += len(file.readline(files.MOST_ROW_BYTES)) - 1
            piece = Piece(number, start, layout.data.line)
            piece.batches += _batches(file, stop - start, layout, piece, options, strings)
        return piece

    with comm.together():
        pieces = [read_range(number, start, stop, start > 0) for number, start, stop in ranges]
    continues = bool(ranges) and ranges[0][1] > 0
    while True:
        lasts = comm.gather([(p.file, p.begin + p.length, p.lines) for p in pieces[-1:]])
        before = [
            p for last in lasts[: comm.rank] for p in last if continues and p[0] == ranges[0][0]
        ]
        misplaced = continues and before[-1][1] != pieces[0].begin
        if not comm.total(misplaced):
            break
        with comm.together():
            if misplaced:
                pieces[0] = read_range(ranges[0][0], before[-1][1], ranges[0][2], False)
    if continues:
        pieces[0].move_down(sum(lines for _, _, lines in before))
    return pieces


def _read_streams(
    comm: Comm, layouts: dict[int, Layout], options: ReadOptions, strings: StringNumbering
) -> list[Piece]:
    """Each stream has one reader, which deals its batches round the ranks."""
    mine = [Piece(n, 0, layouts[n].data.line) for n in list(layouts)[comm.rank :: comm.size]]

    def batches() -> Iterator[Batch]:
        for piece in mine:
            layout = layouts[piece.file]
            with files.opened(layout.path, options) as file:
                file.read(layout.data.offset)
                yield from _batches(file, 2**62, layout, piece, options, None)

    def arrive(batch: Batch) -> int:
        before = len(held_by(strings).text)
        if _numbers_ends(layouts[batch.file]):
            batch.number_ids(strings)
        return len(held_by(strings).text) - before

    return [*mine, Piece(0, 0, 0, batches=dealt(comm, batches(), arrive))]


def dealt(
    comm: Comm, source: Iterator[Batch], arrive: Callable[[Batch], int] = lambda _: 0
) -> list[Batch]:
    """Collective. Deal each rank's batches round the ranks, and return those that come here.

    `arrive` may change each of those, and returns the bytes that it has moved out of it.
    """
    arrived: list[Batch] = []
    growth = Growth(comm, "the input that has been read so far")
    for turn in itertools.count():
        parcels: list[Batch | None] = [None] * comm.size
        with comm.together():
            parcels[(comm.rank + turn) % comm.size] = batch = next(source, None)
        if not comm.total(batch is not None):
            break
        arrived += (new := comm.exchange_objects(parcels))
        growth.add(sum(arrive(batch) + int(batch.table.estimated_size()) for batch in new))
    return arrived


def _batches(
    file: IO[bytes],
    limit: int,
    layout: Layout,
    piece: Piece,
    options: ReadOptions,
    strings: StringNumbering | None,
) -> Iterator[Batch]:
    """The rows that start within `limit` bytes. Counts and faults go into `piece`."""
    decimal = options.decimal or (numerals.EITHER if layout.separator == ";" else "")
    strings = strings if _numbers_ends(layout) else None
    splitter, window, wanted = layout.tokenizer(), Window(file), BLOCK_BYTES
    while piece.length < limit:
        whole = window.lines(wanted)
        if not window.size:
            return
        line = piece.first_line + piece.lines
        gives_up = window.at_end or wanted >= files.MOST_ROW_BYTES
        if whole:
            splitter.split(whole, limit - piece.length, gives_up)
        if not whole or not splitter.consumed:
            if gives_up:
                cause = f"a row of over {files.MOST_ROW_BYTES >> 20} MiB"
                piece.faults.append(Fault(origin(piece.file, line), cause, fatal=True))
                piece.length = limit
                return
            wanted *= 2
            continue
        _note_faults(splitter, layout, piece, line)
        try:
            if splitter.rows:
                table = _table(splitter, whole, layout, strings)
                lines = splitter.line_numbers()
                consecutive = not layout.is_ragged and lines[-1] == splitter.rows - 1
                yield Batch(
                    table,
                    piece.file,
                    line,
                    None if consecutive else lines.copy(),
                    decimal=decimal,
                    declared=layout.declared,
                    strings=strings,
                )
        except pl.exceptions.ComputeError:
            where = origin(piece.file, line + _first_undecodable(splitter, whole, layout))
            piece.faults.append(Fault(where, files.NOT_UTF8, fatal=True))
        piece.length += splitter.consumed
        piece.lines += splitter.lines
        window.drop(splitter.consumed)
        wanted = BLOCK_BYTES


def _note_faults(splitter: Tokenizer, layout: Layout, piece: Piece, line: int) -> None:
    if splitter.rowlike_comment >= 0 and piece.rowlike_comment is None:
        piece.rowlike_comment = origin(piece.file, line + splitter.rowlike_comment)
    if not splitter.bad_rows:
        return
    (bad_line, fault, fields, _), width = splitter.faults()[0].tolist(), len(layout.names)
    if not (cause := FAULTS[fault]):
        found = "one field" if fields == 1 else f"{fields} fields"
        cause = f"{found}, where {width} {'is' if width == 1 else 'are'} expected"
        if fields < width:
            cause += f": the {layout.names[fields]} is missing"
    where = origin(piece.file, line + bad_line)
    piece.faults.append(Fault(where, cause, splitter.bad_rows, fatal=layout.format == "metis"))


def _numbers_ends(layout: Layout) -> bool:
    """Formats whose rows are reshaped or checked later need their ids as written."""
    return layout.unfold is None and not layout.vertices and not layout.is_ragged


def _table(
    splitter: Tokenizer, text: memoryview, layout: Layout, strings: StringNumbering | None
) -> pl.DataFrame:
    names = ("cells",) if layout.is_ragged else layout.names
    places = [place for place, name in enumerate(names) if name in ENDS]
    ends = {} if strings is None else _text_ends(splitter, text, places, strings)
    return pl.DataFrame(
        [
            (ends[place] if place in ends else column_of(splitter, text, place)).alias(name)
            for place, name in enumerate(names)
        ]
    )


def _text_ends(
    splitter: Tokenizer, text: memoryview, places: list[int], strings: StringNumbering
) -> dict[int, pl.Series]:
    """If one end is numbered both are, so that they can change places."""
    ends = {n: Strings(*splitter.strings(text, n)) for n in places if splitter.integers(n) is None}
    unsigned = {n: x for n, fields in ends.items() if (x := _unsigned(fields)) is not None}
    if len(unsigned) == len(ends):
        return unsigned
    for fields in ends.values():
        if fields.text.max(initial=0) > 127:
            fields.series()  # which checks the encoding
    for place in set(places) - set(ends):
        ends[place] = Strings.of(column_of(splitter, text, place).cast(pl.String))
    return {n: with_gaps(strings.add(x.text, x.starts), x.are_empty()) for n, x in ends.items()}


def _unsigned(fields: Strings) -> pl.Series | None:
    """Hashes of 64 bits are too large for the tokenizer, but need no numbering."""
    if not fields.text[:100].tobytes().isdigit() or not fields.text.tobytes().isdigit():
        return None
    values, signs = whole_numbers(fields.text, fields.starts, b".")
    return pl.Series(values) if signs.all() else None


def column_of(splitter: Tokenizer, text: bytes | memoryview, place: int) -> pl.Series:
    if (cells := splitter.integers(place)) is None:
        fields = Strings(*splitter.strings(text, place))
        return with_gaps(fields.series(), fields.are_empty())
    low, high = cells.min(), cells.max()
    if low == EMPTY:
        return pl.Series(cells.copy()).replace(EMPTY, None)
    return pl.Series(cells.astype(np.int32 if low >= -(2**31) and high < 2**31 else np.int64))


def _first_undecodable(splitter: Tokenizer, text: memoryview, layout: Layout) -> int:
    """The line, within the block, of the first field that is not UTF-8."""
    rows = []
    for place in range(1 if layout.is_ragged else len(layout.names)):
        if splitter.integers(place) is None:
            joined = splitter.joined(text, place)
            try:
                joined.decode()
            except UnicodeDecodeError as error:
                rows.append(joined.count(b"\0", 0, error.start))
    return int(splitter.line_numbers()[min(rows)])
