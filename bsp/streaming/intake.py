"""Taking an epoch's records: rank 0 cuts the feeds into blocks, and all ranks parse them.

Every public method is collective.
"""

import itertools
import pickle
import time
from contextlib import suppress
from typing import NamedTuple, NoReturn

from bsp.coordinator import signals
from bsp.coordinator.intervals import Interval
from bsp.partition.runtime.comm import Comm
from bsp.streaming import records
from bsp.streaming.feeds import BLOCK_BYTES
from bsp.streaming.records import Block, Parsed
from bsp.streaming.rules import Rules
from bsp.streaming.sources import Sources

IDLE_SECONDS = 0.02
EPOCH_BYTES = 1 << 25  # for each rank; an epoch ends there, whatever its interval
END, FAILURE = "the end", "a failure"


class Taken(NamedTuple):
    pieces: list[Parsed]  # this rank's
    ending: str | None  # why the stream ends, if it does: END, FAILURE, or a signal's name
    seconds: float
    since: float  # the monotonic time before which, as far as is known, none of them had come


class Intake:
    """Only rank 0 has `sources`."""

    sources: Sources

    def __init__(self, comm: Comm, every: Interval, rules: Rules) -> None:
        self.comm, self.every, self.rules = comm, every, rules
        self._last_cut = self._read_until = time.monotonic()
        self._failure: BaseException | None = None

    def take(self) -> Taken:
        comm, started, idle = self.comm, time.monotonic(), 0.0
        pieces: list[Parsed] = []
        lines = size = 0
        since, has_any = self._read_until, False
        for turn in itertools.count():
            blocks, ending, is_due = (
                self._poll(lines, size) if comm.rank == 0 else ([], None, False)
            )
            lines += sum(block.lines for block in blocks)
            size += sum(len(block.text) for block in blocks)
            ending, is_due, count = comm.broadcast((ending, is_due, len(blocks)))
            self._read_until, has_any = time.monotonic(), has_any or count > 0
            since = since if has_any else self._read_until
            if count:
                dealt = [*blocks, *[None] * (comm.size - len(blocks))]
                mine = comm.exchange_objects(
                    dealt[-turn % comm.size :] + dealt[: -turn % comm.size]
                )
                pieces += [records.parse(block, self.rules) for block in mine]
            if asked := max(comm.gather(signals.asked)):
                signals.asked, name = 0, "SIGTERM" if asked == 15 else "SIGUSR1"
                ending = ending if ending == FAILURE else name
            if ending or is_due:
                break
            if not count:
                time.sleep(IDLE_SECONDS)
                idle += IDLE_SECONDS
        return Taken(pieces, ending, time.monotonic() - started - idle, since)

    def _poll(self, lines: int, size: int) -> tuple[list[Block], str | None, bool]:
        """On rank 0: the next blocks, why the stream ends, and whether the epoch does."""
        every, sources, count = self.every, self.sources, self.comm.size
        blocks: list[Block] = []
        try:
            for block in sources.take(count, every.number and every.number - lines):
                blocks.append(block)
            if not blocks and sources.ends_period():
                return [], None, True
            if not blocks and sources.have_ended:
                sources.check_ends()
                return [], END, True
        except (Exception, SystemExit) as error:
            self._failure = error
            return blocks, FAILURE, True
        new_bytes = sum(len(block.text) for block in blocks)
        is_due = size + new_bytes >= EPOCH_BYTES * count
        if every.number:
            is_due |= lines + sum(block.lines for block in blocks) >= every.number
        if every.seconds:  # after a long computation, first catch up with what came meanwhile
            is_behind = 2 * new_bytes > BLOCK_BYTES
            is_due |= time.monotonic() >= self._last_cut + every.seconds and not is_behind
        self._last_cut = time.monotonic() if is_due else self._last_cut
        return blocks, None, is_due

    def fail(self) -> NoReturn:
        """Raise rank 0's failure on every rank."""
        error, packed = self._failure, None
        with suppress(Exception):  # a user's error may be of any class
            packed = pickle.dumps(error)
        text, packed = self.comm.broadcast((f"a feed failed: {error!r}", packed))
        if error is None:
            error = RuntimeError(text)
            with suppress(Exception):
                error = pickle.loads(packed or b"")
        raise error
