"""The stream's loop: take records for an epoch, commit them, apply them, and update the results.

Every rank runs it in step. A feed is read only as fast as this goes, so it is its own buffer.
"""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NoReturn

import numpy as np
import polars as pl

from bsp.coordinator import signals, status
from bsp.coordinator.intervals import Interval
from bsp.engine.incremental import Incremental, IncrementalRun
from bsp.errors import InputError
from bsp.partition.adjacency.growing import Crowded
from bsp.partition.runtime.comm import Comm
from bsp.query.access import Access
from bsp.storage import store
from bsp.storage.store import Contents, Settings
from bsp.streaming import upkeep
from bsp.streaming.clock import Clock
from bsp.streaming.forms import Forms
from bsp.streaming.graph import LiveGraph
from bsp.streaming.intake import END, FAILURE, Intake, Taken
from bsp.streaming.periods import Periods
from bsp.streaming.progress import Progress
from bsp.streaming.queries import Graphs
from bsp.streaming.records import Parsed
from bsp.streaming.rules import Rules
from bsp.streaming.sources import Sources, natural_order
from bsp.streaming.values import SavedValues
from bsp.streaming.writer import REJECTS, Writer, op_names
from bsp.tables.frame import Frame
from bsp.vertex.incremental import IncrementalVertex
from bsp.words import counted

MOST_FIRST_REJECTS = 10_000  # before any edge; the feed is then taken to be misread
START = {"id": 0, "time": None, "records": 0, "updates": 0, "rejected": 0}


@dataclass
class Options:
    """`given` has those of a store's settings that the user named."""

    every: Interval
    period: str | None  # of the records' times, if snapshots go by those
    given: dict[str, Any]
    rules: Rules


@dataclass
class Epoch:
    snapshot: dict[str, Any]
    graph: LiveGraph
    result: Frame
    seconds: dict[str, float]
    supersteps: int
    converged: bool
    progress: dict[str, int]
    records: int
    since: float  # the monotonic time before which, as far as is known, none of them had come
    opened: Callable[[], AbstractContextManager[Access]]  # for a query


class Stream:
    def __init__(
        self,
        comm: Comm,
        sources: Sequence[Any],
        folder: Path,
        programs: list[Incremental],
        options: Options,
    ) -> None:
        self.comm, self.sources, self.programs, self.options = comm, sources, programs, options
        self.writer, self.folder = Writer(comm, folder, "snapshot"), folder
        self.progress, self.graphs = Progress(folder), Graphs(comm, folder)
        self._base: dict[str, Any] | None = None
        self.settings: Settings | None = None
        self.graph: LiveGraph | None = None
        classes = [x for x in programs if isinstance(x, IncrementalVertex)]
        self.saved = [SavedValues(comm, folder, program) for program in classes]
        self.latest: dict[str, Any] = START
        self._tended = 0
        self._since, self._commit_seconds, self._records = time.monotonic(), 0.0, 0

    def epochs(self) -> Iterator[Epoch]:
        """On resuming, the first is the store's latest snapshot."""
        comm = self.comm
        signals.listen()
        with self.writer.held() as found, closing(self.progress), signals.postponing_termination():
            self._open(found)
            if (first := self.latest)["id"]:
                comm.note(f"resuming from snapshot {first['id']}")
                yield self._updated(None, {}, {})
            ending = None
            while ending is None:
                self._tend()
                pieces, ending, seconds, self._since = self._take()
                if comm.total(len(pieces)):
                    yield self._updated(*self._commit(pieces), {"read": seconds})
            self._end(ending, first)

    def _tend(self) -> None:
        """After a snapshot's results are out. A round that a stop left out is made on resuming."""
        if self.latest["id"] % upkeep.ROUND_SNAPSHOTS or self.latest["id"] == self._tended:
            return
        assert self.graph is not None
        self._tended = self.latest["id"]
        self.comm.once(self.writer.check_lease)
        base = upkeep.tend(self.comm, self.folder, self.progress, self.graph.num_edges)
        self._base = base or self._base

    def _open(self, found: Contents | None) -> None:
        options, settings = self.options, found and found.settings
        if found:
            self.settings, self.latest = found.settings, found.latest or START
            self._base = found.base
        for name, value in options.given.items() if settings else ():
            if (stored := getattr(settings, name)) != value:
                raise InputError(
                    f"{self.folder} was made with {name} = {stored}, not {value}. Leave that out, "
                    "or start another store"
                )
        is_timed = not settings or settings.is_timed
        if not is_timed and (options.period or options.rules.kept.get("time_column")):
            raise InputError(f"{self.folder} goes by the times of arrival; start another store")
        known = options.given | (vars(settings) if settings else {})
        needs_time = is_timed and any([options.period, known.get("window"), known.get("half_life")])
        rules = replace(
            options.rules.resumed(self.latest), finds_time=is_timed, needs_time=needs_time
        )
        self.intake = Intake(self.comm, options.every, rules)
        self.forms = Forms(rules, self.latest.get("first_header"), known.get("directed"))
        self.forms.unused = set(options.rules.kept) if len(self.sources) == 1 else set()
        with self.comm.together():
            if self.comm.rank == 0:
                periods = Periods(options.period) if options.period else None
                self.progress.resume(self.writer.log)
                self.intake.sources = Sources(
                    self.sources, self.folder, self.forms, self.progress, periods
                )

    def _take(self) -> Taken:
        """What is to be committed. A store is not made before the first edge, so that a feed that
        is misread can be read again with other options."""
        comm, taken, is_told = self.comm, self.intake.take(), False
        while self.settings is None and not comm.total(sum(x.rows.height for x in taken.pieces)):
            bad = comm.total(sum(piece.causes.height for piece in taken.pieces))
            if bad > MOST_FIRST_REJECTS or (bad and taken.ending == END):
                self._refuse(taken.pieces, bad)
            if taken.ending:
                return taken._replace(pieces=[])
            if bad and not is_told:
                comm.warn(f"no edge yet, and bad records; {_first(self._rejects(taken.pieces))}")
            more, is_told = self.intake.take(), bad > 0
            taken = more._replace(pieces=[x.without_text() for x in taken.pieces] + more.pieces)
        if taken.ending == FAILURE and not comm.once(lambda: bool(self.intake.sources.pipes)):
            return taken._replace(pieces=[])  # files are read again, once the cause is mended
        return taken

    def _refuse(self, pieces: list[Parsed], count: int) -> NoReturn:
        raise InputError(
            f"found no edge, and {counted(count, 'bad record')}; {_first(self._rejects(pieces))}"
        )

    def _settle(self, pieces: list[Parsed]) -> Settings:
        """The first epoch decides what the user has left open."""
        if self.settings is None:
            given, comm = self.options.given, self.comm
            has_text, is_timed = comm.totals(
                [
                    "ids" not in given and any(x.has_text_ids for x in pieces),
                    any(x.rows["time"].count() for x in pieces),
                ]
            )
            guesses: dict[str, Any] = {"ids": "string" if has_text else "integer"}
            guesses |= {"directed": comm.broadcast(self.forms.directed) is not False}
            guesses |= {"window": None, "half_life": None, "is_timed": is_timed > 0}
            settings = Settings(**guesses | given)
            for piece in pieces:
                piece.settle_ids(settings.ids)
            if not comm.total(sum(piece.rows.height for piece in pieces)):
                self._refuse(pieces, comm.total(sum(piece.causes.height for piece in pieces)))
            if settings.lifetime < math.inf and not is_timed:
                comm.note("the records have no times, so edges age from when they arrive")
            self._attach(settings)  # which checks the algorithms' parameters
            self.writer.create(settings)
            self.settings, self.forms.directed = settings, settings.directed
        else:
            for piece in pieces:
                piece.settle_ids(self.settings.ids)
        return self.settings

    def _commit(self, pieces: list[Parsed]) -> tuple[pl.DataFrame, dict[str, int]]:
        """Returns this rank's updates, and the feeds that have moved."""
        comm, latest, started = self.comm, self.latest, time.monotonic()
        settings, snapshot = self._settle(pieces), latest["id"] + 1
        # The order of application: by feed, then by sequence number.
        mine = [(_place(x), x.rows.height, x.block.lines, x.causes.height) for x in pieces]
        places, sizes, lines, bad = zip(*sorted(comm.gather_items(mine)), strict=True)
        starts = latest["updates"] + np.cumsum([0, *sizes])
        firsts = dict(zip(places, starts.tolist(), strict=False))
        arrival, clock = comm.broadcast(time.time()), Clock(settings, latest)
        evidence = (clock.evidence(x.rows, firsts[_place(x)], arrival) for x in pieces)
        horizon, when = clock.advance(comm.gather_items(evidence), arrival), pl.col("time")
        tables = [
            piece.rows.select(
                "op",
                "source",
                "target",
                "weight",
                time=pl.when(when <= horizon).then(when).otherwise(clock.now),
                snapshot=pl.lit(snapshot, pl.Int64),
                number=pl.int_range(pl.len()) + firsts[_place(piece)],
                feed=pl.lit(piece.block.feed),
                sequence=pl.col("line").cast(pl.Int64) + piece.block.first,
            ).select(settings.columns.names())
            for piece in pieces
            if piece.rows.height
        ]
        rows = pl.concat([pl.DataFrame(schema=settings.columns).cast({"op": pl.UInt8}), *tables])
        if (odd := clock.odd) is not None:
            comm.warn(
                f"a record of {store.shown_time(odd)} is far ahead of the others, so the stream's "
                f"time stays at {store.shown_time(clock.now)}"
            )
        actions = self.writer.write_rows(rows.with_columns(op_names(rows["op"])), clock.bound)
        if sum(bad):
            path = self.writer.write_rejects(snapshot, rejects := self._rejects(pieces))
            comm.warn(
                f"rejected {counted(sum(bad), 'record')}, listed in {path}; {_first(rejects)}"
            )
        totals = {"records": sum(lines), "updates": sum(sizes), "rejected": sum(bad)}
        self._records = totals["records"]
        self.latest = {
            "id": snapshot,
            "time": clock.now,
            "committed": arrival,
            "clock": clock.state,
            "base": self._base,
        }
        self.latest |= {"reading": self.intake.rules.kept, "first_header": self.forms.header}
        self.latest |= {name: latest[name] + count for name, count in totals.items()}
        versions = comm.once(self.progress.take_moved)
        self.writer.commit(settings, actions, versions, self.latest)
        status.report(comm.rank == 0, progress=f"snapshot {snapshot}")
        self._commit_seconds = time.monotonic() - started
        return rows, {name[6:]: count for name, count in versions.items() if name[:6] == "lines:"}

    def _rejects(self, pieces: list[Parsed]) -> Frame:
        schema = {"feed": pl.String, "sequence": pl.Int64, "reason": pl.String, "record": pl.String}
        table = pl.concat(
            [pl.DataFrame(schema=schema), *(x.rejects() for x in pieces if x.causes.height)]
        )
        return Frame.in_order(self.comm, table, "sequence").sorted_by([(table["feed"], False)])

    def _attach(self, settings: Settings) -> LiveGraph:
        self.graph = LiveGraph(self.comm, settings)
        self.runs = [IncrementalRun(program, self.graph) for program in self.programs]
        self.runs.sort(key=lambda run: isinstance(run.program, IncrementalVertex))
        return self.graph

    def _updated(
        self, rows: pl.DataFrame | None, progress: dict[str, int], seconds: dict[str, float]
    ) -> Epoch:
        """Apply the rows; or without them, or if it is worn, build the graph from the store."""
        assert self.settings is not None
        graph, now, clock = self.graph, self.latest["time"], [time.monotonic()]
        change, is_new = None, graph is None or graph.origin is None
        if graph is not None and rows is not None and not graph.is_worn(now):
            with suppress(Crowded):
                change = graph.apply(rows, now)
        if graph is None or change is None:
            graph, is_new = self._attach(self.settings), True
            change = graph.apply(store.at(self.comm, self.folder, self.latest["id"])[2], now)
        self.graphs.advance(self.latest, rows)
        for saved in self.saved if is_new else ():
            saved.load(self.latest["id"])
        clock.append(time.monotonic())
        supersteps = sum(run.update(change) for run in self.runs)
        clock.append(time.monotonic())
        result = graph.frame([program.output() for program in self.programs])
        for saved in {x.folder: x for x in self.saved}.values():  # a class may be named twice
            saved.save(self.latest["id"])
        clock.append(time.monotonic())
        seconds = {"read": 0.0, "commit": self._commit_seconds} | seconds
        seconds |= dict(zip(("apply", "compute", "result"), np.diff(clock).tolist(), strict=True))
        slowest = dict(
            zip(seconds, map(max, self.comm.gather_numbers(*seconds.values())), strict=True)
        )
        converged = all(run.converged for run in self.runs)
        return Epoch(
            self.latest,
            graph,
            result,
            slowest,
            supersteps,
            converged,
            progress,
            self._records,
            self._since,
            partial(self.graphs.of, self.latest),
        )

    def _end(self, ending: str, first: dict[str, Any]) -> None:
        """`first` is the snapshot from which this run began."""
        if ending == FAILURE:
            self.intake.fail()
        if ending != END:
            status.report(False, signal=ending)
            self.comm.warn(
                f"stopped on request after snapshot {self.latest['id']}; the same command resumes"
            )
            raise signals.Stopped
        bad = self.latest["rejected"] - first["rejected"]
        if bad and self.latest["updates"] == first["updates"]:
            raise InputError(
                f"found no edge, and {counted(bad, 'bad record')}; see {self.folder / REJECTS}"
            )


def _first(rejects: Frame) -> str:
    feed, line, cause, _ = rejects.first(1).row(0)[:4]
    return f"the first is {feed}, line {line}: {cause}"


def _place(piece: Parsed) -> tuple[int, tuple[str, ...], int]:
    block = piece.block
    return block.order, natural_order(block.feed), block.first
