"""One Parquet file from many runs of rows, each of which is encoded on the rank that holds it.

Polars makes a file of each run. Their row groups are laid end to end, under one footer in which the
offsets are moved to match. The numbers of the fields are those of the format's `parquet.thrift`.
"""

import io
import zlib
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

import polars as pl

from bsp.io.output import binary, thrift
from bsp.io.output.thrift import I64, LIST, STRUCT, Struct
from bsp.partition.runtime.comm import Comm

MAGIC = b"PAR1"
CHUNK_BYTES = 1 << 22
SCHEMA, FILE_ROWS, GROUPS = 2, 3, 4  # of the footer
COLUMNS, GROUP_ROWS, GROUP_OFFSET, ORDINAL = 1, 3, 5, 7  # of a row group
COLUMN_OFFSET, METADATA, PAGE_INDEXES = 2, 3, (4, 5, 6, 7)  # of a column's chunk
PAGE_OFFSETS = 9, 10, 11, 14  # of its metadata


def chunks(comm: Comm, runs: Iterable[pl.DataFrame], row_bytes: int) -> Iterator[Sequence[bytes]]:
    """Collective. The file in rounds, in each of which the ranks' chunks follow one another."""
    yield [MAGIC] * (comm.rank == 0)
    length, count, listed, schemas = len(MAGIC), 0, list[bytes](), set[float]()
    for rows in runs:
        with comm.together():
            binary.write(rows.lazy(), file := io.BytesIO(), ".parquet", row_bytes)
        body, footer = _taken_apart(file)
        schema = zlib.crc32(thrift.encoded(footer[SCHEMA][1]))
        sizes, heights, digests = comm.gather_numbers(len(body), rows.height, schema)
        schemas.update(digests)
        assert len(schemas) == 1, "the runs of a table differ in their types"
        shift = length + int(sum(sizes[: comm.rank])) - len(MAGIC)
        own = [_moved(group, shift) for group in footer[GROUPS][1][1] if group[GROUP_ROWS][1]]
        listed += [group for some in comm.exchange_objects({0: own}) for group in some]
        length, count = length + int(sum(sizes)), count + int(sum(heights))
        yield [body[start : start + CHUNK_BYTES] for start in range(0, len(body), CHUNK_BYTES)]
    end = thrift.encoded(footer | {FILE_ROWS: (I64, count), GROUPS: (LIST, (STRUCT, listed))})
    yield [end, len(end).to_bytes(4, "little"), MAGIC] * (comm.rank == 0)


def _taken_apart(file: io.BytesIO) -> tuple[Any, Struct]:
    """A file's row groups, and its footer."""
    whole = file.getvalue()
    file.seek(end := len(whole) - 8 - int.from_bytes(whole[-8:-4], "little"))
    return memoryview(whole)[len(MAGIC) : end], thrift.read(file)


def _moved(group: Struct, shift: int) -> bytes:
    """A group's entry in the footer. It loses what is optional and would no longer hold: its
    number, and the indexes of its pages. The group's own statistics stay."""

    def move(fields: Struct, *numbers: int) -> None:
        fields |= {n: (I64, fields[n][1] + shift) for n in numbers if n in fields}

    move(group, GROUP_OFFSET)
    group.pop(ORDINAL, None)
    for column in group[COLUMNS][1][1]:
        move(column, COLUMN_OFFSET)
        move(column[METADATA][1], *PAGE_OFFSETS)
        for number in PAGE_INDEXES:
            column.pop(number, None)
    return thrift.encoded(group)
