"""Cutting a feed into blocks of whole records. This runs on rank 0, and is not collective.

A record's sequence number is the number of its line.
"""

import io
import os
import sys
import threading
import time
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from bsp.coordinator.watchdog import STANDARD_INPUT
from bsp.errors import InputError
from bsp.streaming.forms import SAMPLE_BYTES, Form, Forms
from bsp.streaming.json_records import TOO_LONG, as_line
from bsp.streaming.progress import Progress
from bsp.streaming.records import Block
from bsp.streaming.rules import Rules
from bsp.streaming.text_records import RowForm

BLOCK_BYTES = 1 << 22  # and the most for one record
BUFFER_BYTES = 4 * BLOCK_BYTES  # of a pipe or an iterator; its writer then waits
SAMPLE_SECONDS = 0.2  # for which a pipe's first line waits for more, by which to judge it
MOST_OPEN_LINES = 100  # after which an open quote at the end of a feed is no longer waited for


@contextmanager
def named_errors(name: object = "") -> Iterator[None]:
    """An error in reading ends the stream, which resumes from its last commit."""
    try:
        yield
    except OSError as error:
        raise InputError(f"cannot read {error.filename or name}: {error.strerror}") from None


class Feed(ABC):
    """`lines` and `offset` say how far it has been taken."""

    is_dry = False  # whether it had nothing more when it was last looked at

    def __init__(self, name: str, path: Path, order: int, forms: Forms, progress: Progress) -> None:
        self.name, self.path, self.order = name, path, order
        self.forms, self.progress = forms, progress
        self.lines = self.offset = self._length = 0
        self.form: Form | None = None
        self._skipped = 0  # bytes of a line that is too long

    @abstractmethod
    def read(self, offset: int, size: int) -> bytes:
        """Up to so many of the bytes that have come."""

    @property
    @abstractmethod
    def is_whole(self) -> bool:
        """Whether no more is waited for than has come."""

    def peek(self, most: int | None) -> Block | None:
        """The next records, if any is whole. They start within `most` lines."""
        size = BLOCK_BYTES if most is None else min(BLOCK_BYTES, max(256 * most, 1 << 12))
        size = size if self.form else max(size, min(BLOCK_BYTES, SAMPLE_BYTES))
        while True:
            is_whole, text = self.is_whole, self.read(self.offset + self._skipped, size)
            if self._skipped and b"\n" in text:
                self._length = self._skipped + text.index(b"\n") + 1
                return Block(self.name, self.order, self.lines + 1, 1, TOO_LONG, None)
            is_last = len(text) == BLOCK_BYTES or (is_whole and len(text) < size)
            if some := self._records(text[: text.rfind(b"\n") + 1], most, is_last):
                self._length, count = len(some), some.count(b"\n")
                return Block(self.name, self.order, self.lines + 1, count, some, self.form)
            if len(text) < size:
                return None
            self._skipped += size * (size == BLOCK_BYTES)
            size = BLOCK_BYTES

    def _records(self, text: bytes, most: int | None, is_last: bool) -> bytes:
        if not text:
            return text
        self.form = self.form or self.forms.of(self.path, text, self.lines, is_new=True)
        stop = len(text)
        if most is not None and text.count(b"\n") > most:
            stop = int(np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n"))[most - 1]) + 1
        if isinstance(self.form, RowForm) and text.find(b'"', 0, stop) >= 0:
            splitter = self.form.tokenizer()
            splitter.split(text, stop, False)  # a quoted value may hold newlines
            gives_up = is_last or (len(text) < SAMPLE_BYTES and text.count(b"\n") > MOST_OPEN_LINES)
            stop = splitter.consumed or (text.index(b"\n") + 1) * gives_up
        return text[:stop]

    def take(self, most: int | None) -> Block | None:
        if block := self.peek(most):
            self.move_to(self.lines + block.lines, self.offset + self._length)
        return block

    def move_to(self, lines: int, offset: int) -> None:
        self.lines, self.offset, self._skipped = lines, offset, 0
        self.progress.update({f"lines:{self.name}": lines})

    def rest(self) -> None:  # noqa: B027
        """It will not be read for a while."""


class PipeFeed(Feed):
    """A thread takes what comes, also during a computation, until its buffer is full."""

    def __init__(
        self, chunks: Iterator[bytes], name: str, order: int, forms: Forms, progress: Progress
    ) -> None:
        super().__init__(name, Path(name), order, forms, progress)
        self.lines = progress.get(f"lines:{name}", 0)
        self._buffer, self._base, self._room = bytearray(), 0, threading.Condition()
        self._has_ended, self._first_came = False, float("inf")
        self._error: BaseException | None = None
        threading.Thread(target=self._fill, args=(chunks,), daemon=True).start()

    def _fill(self, chunks: Iterator[bytes]) -> None:
        last = b"\n"
        try:
            for chunk in chunks:
                with self._room:
                    while len(self._buffer) > BUFFER_BYTES:
                        self._room.wait()
                    self._buffer += chunk
                last, self._first_came = chunk[-1:] or last, min(self._first_came, time.monotonic())
            with self._room:
                self._buffer += b"\n" * (last != b"\n")
        except BaseException as error:
            self._error = error
        self._has_ended = True

    @property
    def is_whole(self) -> bool:
        return self._has_ended

    def peek(self, most: int | None) -> Block | None:
        has_sample = self.form or self._has_ended or len(self._buffer) >= SAMPLE_BYTES
        if not has_sample and time.monotonic() < self._first_came + SAMPLE_SECONDS:
            return None
        has_ended, block = self._has_ended, super().peek(most)
        if has_ended and block is None and self._error is not None:
            raise self._error
        return block

    @property
    def is_done(self) -> bool:
        is_taken = self._has_ended and self.offset == self._base + len(self._buffer)
        return is_taken and self._error is None

    def read(self, offset: int, size: int) -> bytes:
        with self._room:
            del self._buffer[: offset - self._base]
            self._base = offset
            self._room.notify()
            return bytes(self._buffer[:size])


def piped(path: str | None) -> Iterator[bytes]:
    """Unbuffered, since a thread that waits inside a buffered file would hang Python's exit."""
    source = sys.stdin.fileno() if path is None else path
    with named_errors(path or "standard input"), io.FileIO(source, closefd=bool(path)) as file:
        while chunk := file.read(1 << 16):
            yield chunk


def standard_input() -> Iterator[bytes]:
    if (path := os.environ.get(STANDARD_INPUT)) == "":
        raise InputError("rank 0 is on another host, so it cannot read standard input; use a file")
    return piped(path)


def encoded(items: Iterable[Any], rules: Rules) -> Iterator[bytes]:
    for item in items:
        if isinstance(item, pl.DataFrame) and rules.parser is None:
            yield item.write_ndjson().encode()
        else:
            yield as_line(item, rules)
