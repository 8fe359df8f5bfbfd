"""Reading text files whose rows the tokenizer splits."""

from functools import lru_cache

import numpy as np
import polars as pl

from bsp.graph.build import ENDS
from bsp.io import files
from bsp.io.assembly.batch import Batch, Fault, origin, with_gaps
from bsp.io.options import ReadOptions
from bsp.io.schema import numerals
from bsp.io.schema.layout import Layout
from bsp.io.text import blocks
from bsp.io.text.sniff import row_or_comment
from bsp.kernels import threads
from bsp.kernels.text.strings import whole_numbers
from bsp.kernels.text.tokens import EMPTY, FAULTS, Tokenizer
from bsp.partition.exchange.strings import Strings
from bsp.partition.runtime.comm import Comm


def read(
    comm: Comm, layouts: dict[int, Layout], options: ReadOptions
) -> tuple[list[Batch], list[Fault]]:
    """Collective. Among the faults are the comments that may be rows, as `row_or_comment`."""
    tokenizers = threads.Scratch(lambda: lru_cache(1)(lambda file: layouts[file].tokenizer()))

    def parse(file: int, text: memoryview, limit: int, is_last: bool) -> blocks.RowBlock:
        layout, splitter = layouts[file], tokenizers.own(file)
        splitter.split(text, limit, is_last)
        block = blocks.RowBlock(0, splitter.consumed, splitter.lines)
        if splitter.rowlike_comment >= 0 and options.comments is None:
            where = origin(file, splitter.rowlike_comment)
            block.faults.append(Fault(where, row_or_comment(), fatal=True))
        if splitter.bad_rows:
            block.faults.append(_first_fault(splitter, layout, file))
        try:
            if splitter.rows:
                block.batches.append(_batch(splitter, text, layout, file, options))
        except pl.exceptions.ComputeError:
            where = origin(file, _first_undecodable(splitter, text, layout))
            block.faults.append(Fault(where, files.not_utf8(), fatal=True))
        return block

    return blocks.read(comm, layouts, options, parse)


def _first_fault(splitter: Tokenizer, layout: Layout, file: int) -> Fault:
    (line, fault, fields, _), width = splitter.faults()[0].tolist(), len(layout.names)
    if not (cause := FAULTS[fault]):
        found = "one field" if fields == 1 else f"{fields} fields"
        cause = f"{found}, where {width} {'is' if width == 1 else 'are'} expected"
        if fields < width:
            cause += f": the {layout.names[fields]} is missing"
    return Fault(origin(file, line), cause, splitter.bad_rows, fatal=layout.format == "metis")


def _batch(
    splitter: Tokenizer, text: memoryview, layout: Layout, file: int, options: ReadOptions
) -> Batch:
    names, lines = ("cells",) if layout.is_ragged else layout.names, splitter.line_numbers()
    columns = {name: _fields(splitter, text, place) for place, name in enumerate(names)}
    ends = _text_ends(columns) if layout.has_plain_ends else {}
    return Batch(
        pl.DataFrame([_series(column).alias(name) for name, column in columns.items()]),
        file,
        0,
        None if not layout.is_ragged and lines[-1] == len(lines) - 1 else lines.copy(),
        decimal=options.decimal or (numerals.EITHER if layout.separator == ";" else ""),
        declared=layout.declared,
        text_ends=ends,
    )


def _text_ends(columns: dict[str, pl.Series | Strings]) -> dict[str, pl.Series | Strings]:
    """Take out the ends to be numbered. If one is both are, so that they can change places."""
    texts = {end: x for end in ENDS if isinstance(x := columns[end], Strings)}
    unsigned = {end: y for end, x in texts.items() if (y := _unsigned(x)) is not None}
    if len(unsigned) == len(texts):
        columns |= unsigned
        return {}
    for fields in texts.values():
        if fields.text.max(initial=0) > 127:
            fields.series()  # which checks the encoding
    ends = {end: columns.pop(end) for end in ENDS}
    return {
        end: x if isinstance(x, Strings) else Strings.of(x.cast(pl.String))
        for end, x in ends.items()
    }


def _unsigned(fields: Strings) -> pl.Series | None:
    """Hashes of 64 bits are too large for the tokenizer, but need no numbering."""
    if not fields.text[:100].tobytes().isdigit():
        return None
    values, signs = whole_numbers(fields.text, fields.starts, b".")
    is_plain = signs.all() and fields.text.min() >= ord("0") and fields.text.max() <= ord("9")
    return pl.Series(values) if is_plain else None


def _fields(splitter: Tokenizer, text: bytes | memoryview, place: int) -> pl.Series | Strings:
    if (cells := splitter.integers(place)) is None:
        return Strings(*splitter.strings(text, place))
    has_gaps = cells.dtype == np.int64 and cells.min() == EMPTY
    return pl.Series(cells).replace(EMPTY, None) if has_gaps else pl.Series(cells)


def _series(fields: pl.Series | Strings) -> pl.Series:
    return with_gaps(fields.series(), fields.are_empty()) if isinstance(fields, Strings) else fields


def column_of(splitter: Tokenizer, text: bytes | memoryview, place: int) -> pl.Series:
    return _series(_fields(splitter, text, place))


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
