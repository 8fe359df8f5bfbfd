"""Following a stream, and looking after its store."""

import inspect
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

import polars as pl

from bsp.algorithms._built_in import refuse_rivals
from bsp.algorithms.bellman_ford import BellmanFord
from bsp.algorithms.components import IncrementalComponents
from bsp.algorithms.label_propagation import IncrementalLabels
from bsp.algorithms.landmarks import IncrementalLandmarks
from bsp.algorithms.tunkrank import IncrementalTunkRank
from bsp.api.class_options import refuse_unused
from bsp.api.methods.queries import Queries
from bsp.coordinator import intervals
from bsp.coordinator.intervals import Interval
from bsp.engine.incremental import Incremental
from bsp.engine.stats import Stats
from bsp.engine.table import Table
from bsp.errors import InputError, brief, unknown
from bsp.io.text import times
from bsp.partition.runtime.world import communicator
from bsp.public import Public
from bsp.storage import paths
from bsp.storage import store as stores
from bsp.storage.paths import PathLike
from bsp.streaming import epochs, periods, rules, sources, upkeep
from bsp.streaming.history import History
from bsp.vertex.base import Vertex
from bsp.vertex.declaration import Declaration
from bsp.vertex.incremental import IncrementalVertex
from bsp.words import counted, option

if TYPE_CHECKING:
    from mpi4py.MPI import Intracomm

    from bsp.query.access import Access

KINDS = (
    IncrementalTunkRank,
    BellmanFord,
    IncrementalLandmarks,
    IncrementalComponents,
    IncrementalLabels,
)
FOLLOWERS: dict[str, type[Incremental]] = {kind.name: kind for kind in KINDS}

Duration = str | float | timedelta


class Snapshot(Queries, Public):
    """A stream after one commit. One rank alone may read its attributes.

    Its queries see the graph of exactly this snapshot, also after the stream has moved on.

    Attributes:
        id: Its number in the store, from 1.
        time: The stream's time, which is normally that of its latest record.
        num_vertices: The number of vertices in the graph.
        num_edges: The number of its edges.
        result: A table of `id` and the columns of the algorithms.
        progress: For each feed that has moved, the sequence number of its last record.
        stats: A dict. `records`, `updates` and `rejected` are running totals. The rest concern
            this snapshot: its `supersteps`; whether it `converged`; the `seconds` to `read`,
            `commit`, `apply`, `compute` and list its `result`; its `rate` in records a second;
            and the `age` in seconds of its first record.

    Example:
        >>> for snapshot in bsp.stream([(1, 2)], store="live", run="components"):
        ...     snapshot.publish("now.csv")
        >>> snapshot.id, snapshot.num_edges, snapshot.stream_stats()["ranks"]
        (1, 1, 1)
    """

    def __init__(self, epoch: epochs.Epoch, history: History) -> None:
        self.id: int = epoch.snapshot["id"]
        self.time = datetime.fromtimestamp(epoch.snapshot["time"], UTC)
        self.num_vertices, self.num_edges = epoch.graph.num_vertices, epoch.graph.num_edges
        self.result, self.progress = Table(epoch.result), epoch.progress
        self.stats, self._history = history.add(epoch), history
        self._open = epoch.opened

    def _opened(self) -> "AbstractContextManager[Access]":
        return self._open()

    def publish(self, path: PathLike) -> None:
        """Write the result, as `-o` does. Every rank must make this call.

        The time that it takes counts in the stream's statistics.

        Args:
            path: A file or a folder, which is replaced as a whole.
        """
        started = time.monotonic()
        self.result.write(path)
        self._history.published(time.monotonic() - started)

    def stream_stats(self) -> Stats:
        """Give the statistics of the stream so far. Every rank must make this call.

        Returns:
            What `--stats` writes.
        """
        return self._history.figures()

    def __repr__(self) -> str:
        counts = counted(self.num_vertices, "vertex"), counted(self.num_edges, "edge")
        return f"<bsp.Snapshot {self.id}: {', '.join(counts)}>"


def follower_of(algorithm: Any) -> type[Incremental] | type[Vertex]:
    if isinstance(algorithm, type) and issubclass(algorithm, Vertex):
        return algorithm
    name = getattr(algorithm, "__name__", str(algorithm)).replace("_", "-").lower()
    if name not in FOLLOWERS:
        raise InputError(
            f"{unknown('incremental algorithm', name, FOLLOWERS)} Any other can be run on a "
            "snapshot of the store"
        )
    return FOLLOWERS[name]


def parameters_of(kind: type[Incremental] | type[Vertex]) -> dict[str, Any]:
    """Their defaults."""
    if issubclass(kind, Vertex):
        own = {"weight": None, "max_iterations": int, "interpret": False}
        return own | Declaration(kind, {}).parameters
    parameters = list(inspect.signature(kind.__init__).parameters.values())[1:]
    return {
        x.name: x.default for x in parameters if x.kind not in (x.VAR_POSITIONAL, x.VAR_KEYWORD)
    }


def _following_class(
    kind: type[Vertex], /, weight: Any = None, interpret: bool = False, **parameters: Any
) -> Incremental:
    limit = None if hasattr(kind, "max_iterations") else parameters.pop("max_iterations", None)
    refuse_unused(declaration := Declaration(kind, parameters), parameters, bool(weight))
    return IncrementalVertex(declaration, weight, interpret, limit)


def _followers(several: Any, parameters: dict[str, Any]) -> tuple[list[Incremental], bool]:
    """Each takes those of the parameters that it knows. Also whether any takes weights."""
    weighs = False
    followers: list[Incremental] = []
    known: dict[str, Any] = {}
    for algorithm in several:
        known |= (defaults := parameters_of(kind := follower_of(algorithm)))
        own = {name: value for name, value in parameters.items() if name in defaults}
        own |= several[algorithm] if isinstance(several, Mapping) else {}
        if strangers := own.keys() - defaults.keys():
            raise unknown("parameter", min(strangers), defaults)
        if defaults.get("source") is inspect.Parameter.empty and "source" not in own:
            raise InputError(f"{getattr(kind, 'name', kind)} needs {option('source')}")
        if issubclass(kind, Vertex):
            followers.append(_following_class(kind, **own))
        else:
            refuse_rivals(own)
            followers.append(kind(**own))
        if (weight := own.get("weight")) not in (None, True, False, "weight"):
            raise InputError(f"a stream's edges have one weight, called weight; not {weight!r}")
        weighs |= followers[-1].weighs_by_default if weight is None else bool(weight)
    if strangers := parameters.keys() - known.keys():
        raise unknown("parameter", min(strangers), known)
    return followers, weighs


def _weight_column(several: Any, parameters: dict[str, Any]) -> str | None:
    """The one that `weight` names. In the store, and so for the algorithms, it is `weight`."""
    column = parameters.get("weight")
    if not isinstance(column, str) or column == "weight":
        return None
    parameters["weight"] = True
    if not any("weight" in parameters_of(follower_of(algorithm)) for algorithm in several):
        del parameters["weight"]
    return column


def _seconds(name: str, given: Duration | None) -> float | None:
    if given is None:
        return None
    seconds = (
        given.total_seconds() if isinstance(given, timedelta) else intervals.seconds(str(given))
    )
    if seconds <= 0:
        raise InputError(f"the {name} must be longer than 0")
    return seconds


@brief
def stream(
    *feeds: Any,
    store: PathLike,
    run: Any = None,
    snapshot_every: int | str = "10s",
    record_time: bool = False,
    once: bool = False,
    whole_files: bool | None = None,
    directed: bool | None = None,
    window: Duration | None = None,
    half_life: Duration | None = None,
    fields: str | Sequence[str] | None = None,
    header: bool | None = None,
    ids: str | None = None,
    parser: rules.Parser | None = None,
    time_column: str | bool | None = None,
    time_format: str | None = None,
    columns: str | Sequence[str | int] | None = None,
    names: str | Sequence[str] | None = None,
    bipartite: bool | None = None,
    separator: str | None = None,
    comments: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    comm: "Intracomm | None" = None,
    **parameters: object,
) -> Iterator[Snapshot]:
    """Follow feeds into a store, and yield each snapshot with its results.

    Every rank must make this call, and take each snapshot.

    Args:
        *feeds: Growing files, folders where files arrive, `-` for standard input, or iterators.
            An iterator yields lines, tuples, dicts, lists of those, or Polars frames. Only rank
            0's feeds are used.
        store: A folder. The same call again resumes from it, with its latest snapshot. The store
            remembers `directed`, `window`, `half_life` and `ids`.
        run: An algorithm, its name, or a subclass of `bsp.Vertex`. For several, give a list, or
            a dict from each to its own parameters.
        snapshot_every: A number of records, or a time such as "10s". Months and years, such as
            "1mo", go by the records' times.
        record_time: Count any `snapshot_every` by the records' times, and not by the clock.
        once: Stop at the present end of the files.
        whole_files: No file is still being written, so a last line needs no newline.
        directed: By default as the feed says, or else true.
        window: An edge leaves when it is this old by the records' times, such as "1h".
        half_life: Weights fade by half in this time.
        fields: What each field of a row is, by position: `source`, `target`, `weight`, `time`,
            `op`, or `_` for one to pass over.
        header: Whether a feed's first row is a header, where the feed leaves that open.
        ids: "integer" or "string". By default the ids of the first snapshot decide.
        parser: A function from a line, or from an iterator's item, to a list of edges.
        time_column: The column or key of the records' times, or False to use their arrival.
        time_format: A format as for `strptime`, where the times are in no usual form.
        columns: The two columns that are the ends of the edges.
        names: Names for the columns, in place of any header.
        bipartite: Whether sources and targets are two sets of ids.
        separator: What stands between the fields.
        comments: The characters that start a comment.
        decimal: "." or ",".
        encoding: That of the text, by default UTF-8.
        comm: An mpi4py communicator. By default all the job's ranks take part.
        **parameters: Each goes to those in `run` that have a parameter of its name. The built-in
            ones have `source`, `p`, `tolerance`, `k`, `seed` and `weight`. `weight` may name a
            column of the feeds.

    Returns:
        An iterator of snapshots. The stream moves on as you take them.

    Example:
        >>> calls = [("ann", "bo"), ("cy", "bo")]
        >>> for snapshot in bsp.stream(calls, store="live", run="tunkrank", snapshot_every=1):
        ...     print(snapshot.id, snapshot.result.top(1, "score").rows())
        1 [('bo', 1.0)]
        2 [('bo', 2.0)]
    """
    if not feeds:
        raise InputError("name at least one feed")
    if ids not in (None, "integer", "string"):
        raise unknown("kind of ids", ids, ["integer", "string"])
    given: dict[str, Any] = {"directed": directed, "ids": ids}
    given |= {"window": _seconds("window", window), "half_life": _seconds("half-life", half_life)}
    several = run if isinstance(run, Mapping | list | tuple) else [] if run is None else [run]
    reading: dict[str, Any] = {"fields": fields, "header": header, "whole_files": whole_files}
    reading |= {"directed": directed, "time_column": time_column, "time_format": time_format}
    reading |= {"columns": columns, "names": names, "bipartite": bipartite}
    reading |= {"separator": separator, "comments": comments, "decimal": decimal}
    reading |= {"encoding": encoding, "weight": _weight_column(several, parameters)}
    followers, guesses_weight = _followers(several, parameters)
    folder = Path(store).expanduser()
    by_records = record_time or periods.is_calendar(snapshot_every)
    if by_records and time_column is False:
        raise InputError(
            f"snapshots by the records' times cannot go with {option('time_column', False)}"
        )
    options = epochs.Options(
        Interval()
        if by_records
        else intervals.interval(snapshot_every, "snapshot_every", "records"),
        periods.period_of(snapshot_every) if by_records else None,
        {name: value for name, value in given.items() if value is not None},
        rules.Rules(rules.checked(reading, parser), parser, once, needs_weight=guesses_weight),
    )
    history = History(ranks := communicator(comm))
    ranks.once(paths.keeps, folder)  # first, since a store may lie in a folder of feeds
    ranks.once(paths.reads, sources.paths_among(feeds))
    every = epochs.Stream(ranks, feeds, folder, followers, options).epochs()

    def snapshots() -> Iterator[Snapshot]:
        is_empty = True
        for epoch in every:
            is_empty = False
            yield Snapshot(epoch, history)
        if is_empty:
            ranks.warn("no edge has come, so there is no snapshot")

    return snapshots()


class Store(Public):
    """The folder in which a stream keeps its snapshots.

    Every rank must make each call. The stream may go on meanwhile.

    Args:
        path: The folder.
        comm: An mpi4py communicator. By default all the job's ranks take part.

    Example:
        >>> _ = list(bsp.stream([(1, 2), (2, 3), (3, 4)], store="live", snapshot_every=1))
        >>> store = bsp.Store("live")
        >>> store.compact()
        >>> store.expire(keep_latest=2)
        >>> store.snapshots()["id"].to_list()
        [2, 3]
    """

    def __init__(self, path: PathLike, *, comm: "Intracomm | None" = None) -> None:
        self._folder, self._comm = Path(path).expanduser(), communicator(comm)

    def snapshots(self) -> pl.DataFrame:
        """List the snapshots that the store keeps.

        Returns:
            The columns `id`, `time` and `committed`, then running totals of the `records`, the
            `updates` of edges and the `rejected` records.
        """
        figures = self._comm.once(stores.contents(self._comm, self._folder).snapshots)
        table = pl.DataFrame({name: figures[name].copy() for name in figures.dtype.names or ()})
        micros = (pl.col("time", "committed") * 1e6).ceil().cast(pl.Int64)
        return table.with_columns(micros.cast(pl.Datetime("us", "UTC")))

    def compact(self) -> None:
        """Merge the small files. Every snapshot stays."""
        upkeep.compact(self._comm, self._folder)

    def expire(
        self, before: int | str | datetime | None = None, *, keep_latest: int | None = None
    ) -> None:
        """Drop old snapshots, and the updates that no longer matter.

        Args:
            before: Drop those before this snapshot, which is given by its id or by a time.
            keep_latest: Drop all but this many of the latest.
        """
        upkeep.expire(self._comm, self._folder, times.moment(before), keep_latest)
