"""All the feeds of a stream, and whose turn it is. This runs on rank 0, and is not collective."""

import logging
import os
import re
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from bsp.errors import InputError
from bsp.io import files
from bsp.streaming import feeds
from bsp.streaming.feeds import Feed, PipeFeed, named_errors
from bsp.streaming.file_feeds import FileFeed
from bsp.streaming.forms import Forms
from bsp.streaming.periods import Periods
from bsp.streaming.progress import Progress
from bsp.streaming.records import Block
from bsp.words import option

LOOK_SECONDS = 1.0  # between looks for new and grown files, while other feeds keep giving
UNFINISHED = (".tmp", ".part", ".partial", ".crdownload", ".swp", "~")

log = logging.getLogger("bsp")


def paths_among(given: Sequence[Any]) -> list[Path]:
    return [Path(x).expanduser() for x in given if isinstance(x, str | os.PathLike) and x != "-"]


class Sources:
    """They are read in their order, and a folder's files in the order of their names."""

    def __init__(
        self,
        given: Sequence[Any],
        store: Path,
        forms: Forms,
        progress: Progress,
        periods: Periods | None,
    ) -> None:
        self._store, self._forms, self._periods = store.resolve(), forms, periods
        self._progress = progress
        self._sources = [self._opened(source, order) for order, source in enumerate(given)]
        self.pipes = [source for source in self._sources if isinstance(source, PipeFeed)]
        if self.pipes and (idle := forms.unused & {"encoding", "whole_files"}):
            raise InputError(f"{option(min(idle))} is for files; a pipe brings lines of UTF-8")
        self._feeds: dict[Path, Feed] = {}
        self._next_look = 0.0
        self._warned: set[Path] = set()

    def _opened(self, source: Any, order: int) -> Path | PipeFeed:
        if not isinstance(source, str | os.PathLike):
            items = [source] if isinstance(source, pl.DataFrame) else iter(source)
            chunks, name = feeds.encoded(items, self._forms.rules), f"iterator {order + 1}"
        elif source == "-":
            chunks, name = feeds.standard_input(), "stdin"
        elif not (path := Path(source).expanduser()).exists():
            raise InputError(f"{source}: no such file or folder")
        elif path.is_dir() or path.is_file():
            return path.resolve()
        else:
            chunks, name = feeds.piped(str(path)), path.name
        return PipeFeed(chunks, f"<{name}>", order, self._forms, self._progress)

    def _look(self) -> None:
        """Find the files that have arrived, and forget those that have gone."""
        known, self._feeds = self._feeds, {}
        self._next_look = time.monotonic() + LOOK_SECONDS
        for order, source in enumerate(self._sources):
            if isinstance(source, PipeFeed):
                self._feeds[source.path / str(order)] = source
                continue
            with named_errors():
                paths = list(self._listed(source)) if source.is_dir() else [source]
            for path in paths:
                self._feeds[path] = (
                    self._feeds.get(path) or known.get(path) or self._new(path, order)
                )

    def _new(self, path: Path, order: int) -> FileFeed:
        name = os.fsencode(os.path.relpath(path, self._store.parent))
        text = name.decode(errors="backslashreplace")
        return FileFeed(text, path, order, self._forms, self._progress)

    def _listed(self, folder: Path) -> Iterator[Path]:
        for entry in sorted(os.scandir(folder), key=lambda entry: natural_order(entry.name)):
            path = folder / entry.name
            if not files.is_data(path) or entry.name.endswith(UNFINISHED) or path == self._store:
                continue
            if entry.is_file() and not files.is_of_vertices(path):
                yield path
            elif path not in self._sources:
                self._warn_once(
                    path, f"{path} is not read: a folder's feeds are its files of edges"
                )

    def _warn_once(self, path: Path, message: str) -> None:
        if path not in self._warned:
            self._warned.add(path)
            log.warning(message)

    def take(self, count: int, most: int | None) -> Iterator[Block]:
        """Up to so many blocks, of about `most` lines in all."""
        for looks in (time.monotonic() > self._next_look, True):
            left = count
            if looks:
                self._look()
            for feed in (x for x in self._feeds.values() if looks or not x.is_dry):
                while left and (most is None or most > 0):
                    limit = self._periods.lines_left(feed) if self._periods else most
                    if limit == 0 or not (block := feed.take(limit)):
                        break
                    yield block
                    left, most = left - 1, most and most - block.lines
            if looks or left < count:
                return

    def ends_period(self) -> bool:
        """When nothing was to be taken: whether that is because a later period has begun."""
        return self._periods is not None and self._periods.advance(self._feeds.values())

    @property
    def have_ended(self) -> bool:
        """When nothing was to be taken: whether nothing more is to come."""
        awaits_files = len(self.pipes) < len(self._sources) and not self._forms.rules.once
        return not awaits_files and all(pipe.is_done for pipe in self.pipes)

    def check_ends(self) -> None:
        """Tell of what waits at the end of a file."""
        for feed in (x for x in self._feeds.values() if isinstance(x, FileFeed)):
            if feed.is_incomplete:
                raise InputError(f"{feed.path} is cut short: its compressed data has no end")
            if feed.has_half_line:
                log.warning(
                    f"the last line of {feed.path} has no newline yet, so it waits. If nothing "
                    f"is still being written, add {option('whole_files', True)}"
                )


def natural_order(name: str) -> tuple[str, ...]:
    """So that part-10 follows part-9."""
    return (*(x.zfill(20) if x.isdecimal() else x for x in re.split(r"(\d+)", name)), name)
