"""Reading text files in blocks of whole rows, on all ranks and threads.

Plain files are shared out by ranges of bytes. Each rank, and each block within its range, guesses
that its first newline ends a row. If the one before it then ends elsewhere, that newline was inside
quotes, and it is read again. A compressed file has one rank, which deals its rows to the others.
"""

import itertools
import os
import threading
from collections.abc import Callable, Generator, Iterator
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field

from bsp.io import files
from bsp.io.assembly.batch import Batch, Fault, intern_ends, origin
from bsp.io.options import ReadOptions
from bsp.io.schema.layout import Layout
from bsp.kernels import threads
from bsp.partition.exchange.shuffle import shares
from bsp.partition.exchange.strings import Interner
from bsp.partition.runtime import progress
from bsp.partition.runtime.comm import Comm
from bsp.partition.runtime.memory import Growth

BLOCK_BYTES = 1 << 22  # at most
ITEM_BYTES = 16  # of text that count as an item, where work is cut into pieces
ROUND_BLOCKS = 32  # are split side by side, and then their string ids are numbered
SLACK_BYTES = 1 << 14  # are read beyond a block, to find the end of its last row
CHUNK_BYTES = 1 << 18  # are unpacked at once
END = 2**62  # the offset that follows a file's last row


@dataclass
class RowBlock:
    """The rows between two offsets in a file. Their lines count from 0."""

    begin: int
    end: int
    lines: int = 0
    batches: list[Batch] = field(default_factory=list)
    faults: list[Fault] = field(default_factory=list)

    def extend(self, other: "RowBlock") -> None:
        for batch in other.batches:
            batch.first_line += self.lines
        self.batches += other.batches
        self.faults += [x._replace(origin=x.origin + self.lines) for x in other.faults]
        self.end, self.lines = self.end + other.end - other.begin, self.lines + other.lines


# Given a file's number and some whole lines, returns the rows that start before a limit. It leaves
# a row with an open quote, unless told that no more text will come.
Parse = Callable[[int, memoryview, int, bool], RowBlock]


class _Range:
    """A run of one file's bytes, and the `rows` that have been read of it."""

    def __init__(
        self, file: int, layout: Layout, options: ReadOptions, begin: int, stop: int
    ) -> None:
        self.file, self.layout, self.options, self.stop = file, layout, options, stop
        self.rows = RowBlock(begin, begin, layout.data.line)
        # Of a stream: the bytes from the offset `first` on, which one thread at a time adds to.
        self.chunks, self.lock = self._chunks(), threading.Lock()
        self.buffer, self.first = bytearray(), 0
        self.unread = layout.size  # of a stream's file, as it is packed

    def bytes_left(self) -> int:
        if self.rows.end >= self.stop:
            return 0
        return self.unread if self.layout.streamed else self.stop - self.rows.end

    def _chunks(self) -> Generator[bytes, None, None]:
        with files.opened(self.layout.path, self.options) as file:
            while chunk := file.read(CHUNK_BYTES):
                with suppress(OSError):  # text that is recoded does not tell
                    self.unread = self.layout.size - os.lseek(file.fileno(), 0, os.SEEK_CUR)
                yield chunk

    def _bytes(self, offset: int, size: int) -> bytes | bytearray:
        if not self.layout.streamed:
            with self.layout.path.open("rb") as file:
                file.seek(offset)
                return file.read(size)
        with self.lock:
            offset -= self.first
            while len(self.buffer) < offset + size and (chunk := next(self.chunks, b"")):
                self.buffer += chunk
            return self.buffer[offset : offset + size]

    def block(self, parse: Parse, start: int, stop: int, seeks_row: bool = False) -> RowBlock:
        """The rows from `start`, or from the first line that starts there, to `stop`."""
        block, slack = RowBlock(start - seeks_row, start - seeks_row), SLACK_BYTES
        while block.end < stop:
            wanted = min(stop - block.end + slack, files.MOST_ROW_BYTES)
            text = self._bytes(block.end, wanted)
            if (at_end := len(text) < wanted) and text and not text.endswith(b"\n"):
                text += b"\n"
            lines = memoryview(text)[: text.rfind(b"\n") + 1]
            if seeks_row:
                skipped, seeks_row = text.find(b"\n") + 1 or len(text), False
                block.begin = block.end = block.end + skipped if text else END
                lines = lines[skipped:]
            before, is_last = block.end, at_end or wanted == files.MOST_ROW_BYTES
            if lines and before < stop:
                block.extend(parse(self.file, lines, stop - before, is_last))
            if at_end and block.end - before == len(lines):
                block.end = END
            elif block.end == before < stop and is_last:
                cause = f"a row of over {files.MOST_ROW_BYTES >> 20} MiB"
                block.faults.append(Fault(origin(self.file, block.lines), cause, fatal=True))
                block.end = END
            slack *= 2
            del text, lines  # before a longer try is read
        return block

    def take_batches(self) -> list[Batch]:
        del self.buffer[: self.rows.end - self.first]
        self.first, batches, self.rows.batches = self.rows.end, self.rows.batches, []
        return batches


def _rounds(ranges: list[_Range], parse: Parse, size: int) -> Iterator[list[Batch]]:
    """Read the ranges, several at a time, in blocks that suit about `size` bytes in all."""
    step = min(size // threads.piece_count(size / ITEM_BYTES), BLOCK_BYTES)
    step = max(step + 1, min(ITEM_BYTES * threads.PIECE_ITEMS, BLOCK_BYTES))
    waiting, total = iter(ranges), sum(x.bytes_left() for x in ranges)
    left = total
    active: list[_Range] = []
    with ExitStack() as streams:
        for x in ranges:
            streams.enter_context(closing(x.chunks))
        while active := [*active, *itertools.islice(waiting, ROUND_BLOCKS - len(active))]:
            left -= sum(x.bytes_left() for x in active)
            _read_round(active, parse, step)
            left += sum(x.bytes_left() for x in active)
            progress.report(1 - left / max(total, 1))
            yield [batch for x in active for batch in x.take_batches()]
            active = [x for x in active if x.rows.end < x.stop]


def _read_round(ranges: list[_Range], parse: Parse, step: int) -> None:
    share, jobs = -(-ROUND_BLOCKS // len(ranges)), []
    for x in ranges:
        starts = range(x.rows.end, x.stop, step)
        # A last round of a few blocks would leave most threads idle.
        starts = starts[:share] if starts[2 * share :] else starts
        jobs += [(x, start, min(start + step, x.stop), start > x.rows.end) for start in starts]
    blocks = threads.each(lambda job: job[0].block(parse, *job[1:]), jobs)
    # After a wrong guess a block nearly always finds its way, and ends in the right place.
    wrong, reached = [], 0
    for n, (_, _, stop, is_guess) in enumerate(jobs):
        reached = max(reached, blocks[n - 1].end) if is_guess else 0
        # Inside a long row there is nothing to read again.
        if is_guess and blocks[n].begin != blocks[n - 1].end and reached < stop:
            wrong.append(n)
    again = threads.each(lambda n: jobs[n][0].block(parse, blocks[n - 1].end, jobs[n][2]), wrong)
    for n, block in zip(wrong, again, strict=True):
        blocks[n] = block
    for (x, _, stop, _), block in zip(jobs, blocks, strict=True):
        x.rows.extend(block if block.begin == x.rows.end else x.block(parse, x.rows.end, stop))


def read(
    comm: Comm, layouts: dict[int, Layout], options: ReadOptions, parse: Parse
) -> tuple[list[Batch], list[Fault]]:
    """Collective. This rank's rows in their order, and its bad ones. `layouts` are by number."""
    size = sum(layout.size for layout in layouts.values()) // comm.size
    interner = Interner(size // ITEM_BYTES)

    def parse_and_intern(file: int, text: memoryview, limit: int, is_last: bool) -> RowBlock:
        intern_ends(interner, (block := parse(file, text, limit, is_last)).batches)
        return block

    def batches_of(ranges: list[_Range]) -> list[Batch]:
        # A lone thread need not wait for the end of the round, and so has the ids in its cache.
        rounds = _rounds(ranges, parse if threads.count > 1 else parse_and_intern, size)
        return [batch for some in rounds for batch in intern_ends(interner, some)]

    def range_of(file: int, start: int, stop: int) -> _Range:
        layout = layouts[file]
        begin = layout.data.offset + start
        if start:
            with layout.path.open("rb") as text:
                text.seek(begin - 1)
                begin += len(text.readline(files.MOST_ROW_BYTES)) - 1
        return _Range(file, layout, options, begin, layout.data.offset + stop)

    plain = [n for n, layout in layouts.items() if not layout.streamed]
    own = shares(comm, [max(layouts[n].size - layouts[n].data.offset, 0) for n in plain])
    with comm.together():
        ranges = [range_of(plain[which], start, stop) for which, start, stop in own]
        batches = batches_of(ranges)
    while True:
        lasts = comm.gather([(x.file, x.rows) for x in ranges[-1:]])[: comm.rank]
        before = [rows for last in lasts for n, rows in last if ranges and n == ranges[0].file]
        is_misplaced = bool(before) and before[-1].end != ranges[0].rows.begin
        if not comm.total(is_misplaced):
            break
        with comm.together():
            if is_misplaced:
                x = ranges[0]
                ranges[0] = _Range(x.file, x.layout, options, before[-1].end, x.stop)
                batches = batches_of(ranges[:1]) + [y for y in batches if y.file != x.file]
    if before:
        x, own_rows = ranges[0], ranges[0].rows
        own_rows.batches = [batch for batch in batches if batch.file == x.file]
        x.rows = RowBlock(0, 0, sum(rows.lines - x.layout.data.line for rows in before))
        x.rows.extend(own_rows)

    streamed = [n for n, layout in layouts.items() if layout.streamed][comm.rank :: comm.size]
    streams = [_Range(n, layouts[n], options, layouts[n].data.offset, END) for n in streamed]
    batches += dealt(comm, _rounds(streams, parse, size), interner)
    batches.sort(key=lambda batch: (batch.file, batch.first_line))
    return batches, [fault for x in ranges + streams for fault in x.rows.faults]


def dealt(
    comm: Comm, rounds: Iterator[list[Batch]], interner: Interner | None = None
) -> list[Batch]:
    """Collective. Deal each rank's batches round the ranks, and return those that come here."""
    arrived: list[Batch] = []
    interner = Interner() if interner is None else interner
    growth, turn = Growth(comm, "the input that has been read so far"), comm.rank
    while True:
        with comm.together():
            own = next(rounds, None)
        if not comm.total(own is not None):
            return arrived
        own, size = own or [], comm.size
        hands = [own[(rank - turn) % size :: size] or None for rank in range(size)]
        new = [batch for hand in comm.exchange_objects(hands) for batch in hand]
        turn, held = turn + len(own), interner.size
        arrived += intern_ends(interner, new)
        growth.add(interner.size - held + sum(int(x.table.estimated_size()) for x in new))
