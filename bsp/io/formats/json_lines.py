"""Tables of JSON objects: one on each line, or all in one array."""

import json
import re
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from bsp.errors import InputError
from bsp.graph.data import Schema
from bsp.io import files
from bsp.io.assembly.batch import Batch, Faults
from bsp.io.formats import parts, refused
from bsp.io.options import ReadOptions
from bsp.io.schema.layout import HEAD_ROWS, MOST_COLUMNS, Head, Layout
from bsp.io.text import lines
from bsp.io.text.blocks import dealt
from bsp.kernels import threads
from bsp.partition.runtime.comm import Comm
from bsp.tables.columns import common_type, nulls, unused

MOST_DOCUMENT_BYTES = 1 << 30
MOST_DEPTH = 64
BATCH_ROWS = 1 << 16
STRING = r'"(?:[^"\\]++|\\.)*+"?'
NAN = re.compile(rf"({STRING})|\bNaN\b")


def document(path: Path, options: ReadOptions) -> Any:
    """The one value in a file. Not collective."""
    with files.opened(path, options) as file:
        text = file.read(MOST_DOCUMENT_BYTES + 1)
    if len(text) > MOST_DOCUMENT_BYTES:
        raise InputError(
            f"{path}: over {MOST_DOCUMENT_BYTES >> 30} GiB of JSON in one value; write JSON lines"
        )
    try:
        return json.loads(text)
    except json.JSONDecodeError as error:
        raise InputError(f"{path}, line {error.lineno}: not JSON: {error.msg}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: {files.not_utf8()}") from None
    except (RecursionError, ValueError):
        raise InputError(f"{path}: its JSON is nested too deep, or has too long a number") from None


def _text(batch: Batch) -> bytes:
    return batch.table["line"].str.join("\n").item().encode()  # type: ignore[no-any-return]


def _types(batch: Batch, faults: Faults) -> pl.Struct:
    """Those of a batch's objects. It loses the lines that hold none."""
    try:
        if batch.table.is_empty():
            return pl.Struct({})
        return pl.Struct(pl.scan_ndjson(_text(batch), infer_schema_length=None).collect_schema())
    except pl.exceptions.PolarsError as error:
        bad = np.array([not _is_object(line) for line in batch.table["line"]])
        cause = "not a JSON object" if bad.any() else f"from here on: {str(error).splitlines()[0]}"
        faults.reject(batch, bad if bad.any() else ~bad, lambda _: cause)
        return _types(batch, faults)


def _is_object(line: str) -> bool:
    try:
        return isinstance(json.loads(line, parse_constant=int), dict)
    except (ValueError, RecursionError):
        return False


def _joint(dtypes: list[Any]) -> Any:
    """The type in which all are read, whichever rank has which. Text holds any JSON."""
    dtypes = [dtype for dtype in dtypes if dtype != pl.Null]
    if dtypes and all(isinstance(dtype, pl.Struct) for dtype in dtypes):
        every = [dtype.to_schema() for dtype in dtypes]
        names = dict.fromkeys(name for fields in every for name in fields)
        return pl.Struct({name: _joint([x[name] for x in every if name in x]) for name in names})
    if dtypes and all(isinstance(dtype, pl.List) for dtype in dtypes):
        return pl.List(_joint([dtype.inner for dtype in dtypes]))
    is_alike = len(set(dtypes)) == 1 or all(dtype.is_numeric() for dtype in dtypes)
    return common_type("", dtypes) if is_alike else pl.String()


def _decode(batch: Batch, dtype: pl.Struct, faults: Faults) -> None:
    table = pl.DataFrame(height=batch.table.height)
    try:
        if table.height and dtype.fields:
            table = pl.read_ndjson(_text(batch), schema=dtype.to_schema())
    except pl.exceptions.PolarsError as error:
        cause = f"from here on, a key has values of two types: {str(error).splitlines()[0]}"
        faults.add(batch, 0, cause, fatal=True)
    batch.table = table


def _too_deep(line: str) -> bool:
    signs = np.frombuffer(re.sub(STRING, "", line).encode(), np.uint8) | 32  # [ becomes {
    depths = np.cumsum((signs == ord("{")).astype(int) - (signs == ord("}")))
    return bool(depths.max(initial=0) > MOST_DEPTH)


def _screen(batch: Batch, faults: Faults) -> None:
    """Make the lines fit for Polars, whose parser recurses and knows only standard JSON."""
    text = batch.table["line"]
    if (odd := text.str.contains("NaN", literal=True).arg_true()).len():  # as Python writes a gap
        mended = [NAN.sub(lambda found: found[1] or "null", line) for line in text[odd]]
        batch.table = (text := text.clone().scatter(odd, mended)).to_frame()
    bad = (~text.str.contains(r"^\s*\{.*\}\s*$")).to_numpy(writable=True)
    long = (text.str.len_bytes() > 2 * MOST_DEPTH).arg_true()
    suspects = long.filter(text[long].str.count_matches(r"[\[{]") > MOST_DEPTH)
    deep = np.zeros(len(text), bool)
    deep[suspects] = [_too_deep(line) for line in text[suspects]]
    causes = "not a JSON object", f"nested over {MOST_DEPTH} deep"
    faults.reject(batch, bad | deep, lambda row: causes[int(deep[row])])


def decode(comm: Comm, batches: list[Batch], faults: Faults) -> None:
    """Collective. Turn batches of lines into a column for each key, of one type on all ranks."""

    def examine(batch: Batch) -> tuple[int, int, pl.Struct]:
        _screen(batch, faults)
        return batch.file, batch.first_line, _types(batch, faults)

    types = comm.gather_items(threads.each(examine, batches))
    dtype = _joint([pl.Struct({}), *(found for *_, found in sorted(types, key=lambda x: x[:2]))])
    if len(dtype.fields) > MOST_COLUMNS:
        raise InputError(f"the JSON objects have over {MOST_COLUMNS:,} keys")
    threads.each(lambda batch: _decode(batch, dtype, faults), batches)


def _items(path: Path, options: ReadOptions, file: int = 0) -> Iterator[Batch]:
    """Those of an array, as lines."""
    items = document(path, options)
    for start in range(0, len(items), BATCH_ROWS):
        texts = list(map(json.dumps, items[start : start + BATCH_ROWS]))
        yield Batch(pl.DataFrame({"line": texts}), file, start + 1, typed=True)


def _first_lines(path: Path, options: ReadOptions) -> Batch:
    with files.opened(path, options) as file:
        filled = filter(bytes.strip, iter(lambda: file.readline(files.MOST_ROW_BYTES), b""))
        texts = [line.decode("utf-8-sig", "replace").strip() for line in islice(filled, HEAD_ROWS)]
    return Batch(pl.Series("line", texts, pl.String).to_frame(), 0, 0, typed=True)


def describe(path: Path, options: ReadOptions, is_edges: bool) -> Head:
    """The rows are not counted, and keys that appear later are found as they are read."""
    if not options.format:
        refused.refuse(path, files.start_of(path))
    with files.opened(path, options) as file:
        start = file.read(files.START_BYTES).removeprefix(files.BYTE_ORDER_MARK)
    is_array = start.lstrip().startswith(b"[")
    batch = next(_items(path, options), None) if is_array else _first_lines(path, options)
    if batch is None or batch.table.is_empty():
        return Head(pl.DataFrame(), 0)
    decode(Comm(), [batch], Faults())
    table = batch.table.head(HEAD_ROWS)
    if not table.width or (table.height == 1 and all(x.is_nested() for x in table.dtypes)):
        raise InputError(
            f"{path}: JSON that is neither a table nor a node-link graph. bsp reads an object for "
            "each row, one on a line or all in an array, as from pandas' to_json(orient='records')"
        )
    if not options.format:
        parts.check_alone(path, table.columns)
    return Head(table, table.height, detail=(is_array, table.columns))


def read(comm: Comm, layouts: dict[int, Layout], options: ReadOptions) -> list[Batch]:
    """Collective."""
    ordered = sorted(layouts, key=lambda number: layouts[number].detail[0])  # arrays last
    paths, faults = [layouts[number].path for number in ordered], Faults()
    count = sum(not layout.detail[0] for layout in layouts.values())
    own = range(count, len(paths))[comm.rank :: comm.size]
    arrays = ([batch] for file in own for batch in _items(paths[file], options, file))
    batches = lines.read(comm, paths[:count], options) + dealt(comm, arrays)
    decode(comm, batches, faults)
    places = tuple(f"{x}, {'line' if n < count else 'row'}" for n, x in enumerate(paths))
    faults.settle(comm, Schema(places=places), options.skip_bad_rows)
    for batch in batches:
        batch.file, found = ordered[batch.file], batch.table.to_dict()
        layout, height = layouts[batch.file], batch.table.height
        table = {
            name: found.pop(key, nulls(key, pl.String(), height))
            for key, name in zip(layout.detail[1], layout.names, strict=True)
        }
        for key, column in found.items():
            if column.count():
                table[unused(key, table)] = column
        batch.table = pl.DataFrame(table)
    return batches
