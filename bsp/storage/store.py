"""Reading a stream's store: a Delta Lake table of updates. docs/formats.md describes it."""

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from bsp.errors import InputError
from bsp.graph import build
from bsp.graph.data import GraphData, Schema
from bsp.kernels.types import Array
from bsp.partition.exchange.shuffle import homes, shares, shuffle
from bsp.partition.runtime.comm import Comm
from bsp.storage import store_log
from bsp.storage.store_log import LOG, Log
from bsp.storage.updates import OPS, net

FORMAT_VERSION = 2
SETTINGS, BASE = "bsp.settings", "_base"
OLDEST = "bsp:oldest"  # the application transaction whose version is the first kept snapshot
HALF_LIVES = 64  # after which an edge has faded away

Moment = int | float | None  # a snapshot's id, a time, or the latest
File = dict[str, Any]


@dataclass(frozen=True)
class Settings:
    """What holds for the life of a store. Lengths of time are in seconds."""

    directed: bool
    ids: str
    window: float | None
    half_life: float | None
    is_timed: bool  # whether records bring their times, or else take that of their arrival
    version: int = FORMAT_VERSION

    @property
    def lifetime(self) -> float:
        return min(self.window or math.inf, HALF_LIVES * (self.half_life or math.inf))

    @property
    def columns(self) -> pl.Schema:
        ids = pl.Int64 if self.ids == "integer" else pl.String
        return pl.Schema(
            {"snapshot": pl.Int64, "number": pl.Int64, "feed": pl.String, "sequence": pl.Int64}
            | {"op": pl.String, "source": ids, "target": ids}
            | {"weight": pl.Float64, "time": pl.Float64}
        )


@dataclass(frozen=True)
class Contents:
    """One version of the table. No method is collective.

    A snapshot has `id`, `time`, `committed`, and running totals of `records`, `updates` and
    `rejected`. A file has `path`, `rows`, its `first` and `last` snapshots, and a `time` that
    none of its rows exceeds.
    """

    folder: Path
    settings: Settings
    files: list[File]
    oldest: int  # the first snapshot that has not expired
    latest: dict[str, Any]  # all that its commit says; empty before the first
    logged: Array  # the figures of the snapshots whose commits remain

    @property
    def base(self) -> dict[str, Any] | None:
        """The `files` of the edges of one `snapshot`, which stand in for all updates up to it."""
        base: dict[str, Any] | None = self.latest.get("base")
        return base if base and base["snapshot"] >= self.oldest else None

    def snapshots(self, first: int = 1, last: float = math.inf) -> Array:
        """The figures of those with these ids that are kept."""
        first, ids = max(first, self.oldest), self.logged["id"]
        stop = int(min(ids[0] if len(ids) else 1, last + 1))
        earlier = store_log.listed(self.folder, first, stop)
        return np.concatenate([earlier, self.logged[(ids >= first) & (ids <= last)]])

    def find(self, moment: Moment) -> dict[str, Any]:
        """A snapshot by its id, or the last one whose time is not later; by default the latest."""
        if not self.latest:
            raise InputError(f"{self.folder} has no snapshot yet")
        if moment is None:
            return self.latest
        if isinstance(moment, int):
            found, name = self.snapshots(moment, moment), str(moment)
        else:
            found, name = (every := self.snapshots())[every["time"] <= moment], "so early"
        if not len(found):
            first, last = self.find(self.oldest), self.latest
            raise InputError(
                f"{self.folder} has no snapshot {name}; it keeps {first['id']} to {last['id']}, "
                f"from {shown_time(first['time'])} to {shown_time(last['time'])}"
            )
        return dict(zip(found.dtype.names or (), found[-1].item(), strict=True))

    def base_for(self, snapshot: dict[str, Any]) -> dict[str, Any]:
        is_usable = self.base and self.base["snapshot"] <= snapshot["id"]
        return self.base if self.base and is_usable else {"snapshot": 0, "files": []}

    def files_for(self, snapshot: dict[str, Any]) -> list[File]:
        """Those of the table that a snapshot needs, beside its base."""
        cutoff = snapshot["time"] - self.settings.lifetime
        # The files before the first with a later time can only add or change edges that have left.
        start = min((x["first"] for x in self.files if x["time"] > cutoff), default=math.inf)
        start = max(start, self.base_for(snapshot)["snapshot"] + 1)
        return [x for x in self.files if x["first"] <= snapshot["id"] and x["last"] >= start]


def shown_time(seconds: float) -> str:
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="seconds").replace("+00:00", "Z")


def is_store(path: Path) -> bool:
    return (path / LOG).is_dir()


@contextmanager
def delta_errors(folder: Path) -> Iterator[None]:
    from deltalake.exceptions import DeltaError

    try:
        yield
    except DeltaError as error:
        raise InputError(f"{folder}: {str(error).splitlines()[0]}") from None


def opened(folder: Path) -> tuple[Any, Log, Contents]:
    """Not collective. The library's table, its log, and what they hold."""
    if not is_store(folder):
        raise InputError(f"{folder}: not a stream's store")
    while True:
        first = store_log.first_version(folder)
        try:
            with delta_errors(folder):
                return _opened(folder)
        except (InputError, OSError):
            if store_log.first_version(folder) == first:  # else the log was cleaned meanwhile
                raise


def _opened(folder: Path) -> tuple[Any, Log, Contents]:
    from deltalake import DeltaTable

    table = DeltaTable(folder.absolute())
    if (text := table.metadata().configuration.get(SETTINGS)) is None:
        raise InputError(f"{folder} is a Delta table, but not one that bsp wrote")
    if (version := json.loads(text)["version"]) > FORMAT_VERSION:
        raise InputError(f"{folder} has format version {version}; open it with a newer bsp")
    log, oldest = store_log.read(folder, table.version()), table.transaction_version(OLDEST) or 1
    actions = pl.DataFrame(table.get_add_actions(flatten=True))
    names = {"path": "path", "rows": "num_records", "first": "min.snapshot", "last": "max.snapshot"}
    files = (
        actions.select(**names, time="max.time").sort("first", "last", "path").to_dicts()
        if actions.height
        else []
    )
    settings, latest = Settings(**json.loads(text)), [{}, *log.snapshots.values()][-1]
    return table, log, Contents(folder, settings, files, oldest, latest, store_log.figures_of(log))


def contents(comm: Comm, folder: Path) -> Contents:
    """Collective."""
    return comm.once(lambda: opened(folder)[2])


class Vanished(InputError):
    """A file has gone since its table was opened."""


def rows_in(store: Contents, file: File, names: list[str], start: int, stop: int) -> pl.DataFrame:
    """Not collective."""
    path = store.folder.absolute() / file["path"]
    try:
        rows = pl.scan_parquet(path, glob=False, hive_partitioning=False)
        return rows.select(names).slice(start, stop - start).collect()
    except (OSError, pl.exceptions.PolarsError) as error:
        if not path.exists():
            raise Vanished(f"{store.folder} lacks its file {file['path']}") from None
        raise InputError(f"{path} cannot be read: {str(error).splitlines()[0]}") from None


def rows_of(comm: Comm, store: Contents, files: list[File], names: list[str]) -> pl.DataFrame:
    """Collective. This rank's share of these columns of the files."""
    tables, gone = [], []
    with comm.together():
        try:  # the latest first, since those are the next to be merged
            for number, start, stop in reversed(shares(comm, [file["rows"] for file in files])):
                tables.append(rows_in(store, files[number], names, start, stop))
        except Vanished as error:
            gone.append(str(error))
    if gone := comm.gather_items(gone):
        raise Vanished(gone[0])
    return pl.concat([pl.DataFrame(schema=store.settings.columns).select(names), *tables[::-1]])


def edges(comm: Comm, store: Contents, snapshot: dict[str, Any], extras: list[str]) -> pl.DataFrame:
    """Collective. This rank's share of the additions that stand at a snapshot, not yet faded."""
    cutoff, base = snapshot["time"] - store.settings.lifetime, store.base_for(snapshot)
    names = ["snapshot", "number", "op", "source", "target", "weight", "time", *extras]
    rows = rows_of(comm, store, store.files_for(snapshot), names)
    rows = rows.filter(pl.col("snapshot").is_between(base["snapshot"] + 1, snapshot["id"]))
    if base["files"]:
        rows = pl.concat([rows_of(comm, store, base["files"], names), rows])
    rows = rows.with_columns(pl.col("op").cast(pl.Enum(OPS)).to_physical().cast(pl.UInt8))
    if comm.total(bool(rows["op"].max())):
        ends = pl.col("source"), pl.col("target")
        a, b = (
            ends if store.settings.directed else (pl.min_horizontal(ends), pl.max_horizontal(ends))
        )
        rows = rows.with_columns(a=a, b=b)
        rows = net(shuffle(comm, rows, homes(comm, [rows["a"], rows["b"]])), ["a", "b"])[0].drop(
            "a", "b"
        )
    return rows.filter(pl.col("time") > cutoff)


def at(comm: Comm, folder: Path, moment: Moment) -> tuple[Settings, dict[str, Any], pl.DataFrame]:
    """Collective. A snapshot and its `edges`, whatever is being compacted meanwhile."""
    store = contents(comm, folder)
    while True:
        snapshot = comm.once(store.find, moment)
        try:
            return store.settings, snapshot, edges(comm, store, snapshot, [])
        except Vanished:
            before, store = store, contents(comm, folder)
            if (store.files, store.base) == (before.files, before.base):
                raise


def _present(settings: Settings, snapshot: dict[str, Any], rows: pl.DataFrame) -> pl.DataFrame:
    """With a half-life, an edge waits for its time."""
    return rows.filter(pl.col("time") <= snapshot["time"]) if settings.half_life else rows


def faded(settings: Settings, snapshot: dict[str, Any], rows: pl.DataFrame) -> pl.DataFrame:
    """With each `weight` as of the snapshot's time. The store has a half-life."""
    fading = 2.0 ** ((pl.col("time") - snapshot["time"]) / settings.half_life)
    return rows.with_columns(pl.col("weight") * fading)


def changed_ends(comm: Comm, folder: Path, old: int, new: int, weighted: bool) -> pl.Series | None:
    """Collective. The ends of the edges that differ in two snapshots; None if `old` has expired."""
    store, names = contents(comm, folder), ["number", "source", "target", *["weight"] * weighted]
    if not store.oldest <= old <= store.latest["id"]:
        return None
    both = (_present(*at(comm, folder, moment))[names] for moment in (old, new) if old != new)
    rows = pl.concat([pl.DataFrame(schema=store.settings.columns)[names], *both])
    rows = shuffle(comm, rows, homes(comm, [rows["number"]]))
    rows = rows.filter(rows.drop("source", "target").is_unique())
    return pl.concat([rows["source"], rows["target"]]).unique()


def read(comm: Comm, folder: Path, moment: Moment) -> GraphData:
    """Collective. A snapshot as a graph, whose edges have `weight` and `time`."""
    settings, snapshot, rows = at(comm, folder, moment)
    rows = _present(settings, snapshot, rows[["source", "target", "weight", "time"]])
    comm.note(f"snapshot {snapshot['id']}, of {shown_time(snapshot['time'])}")
    schema = Schema(settings.directed).with_columns((), rows.columns)
    if settings.half_life:  # weights that fade are meant for every algorithm
        rows, schema = faded(settings, snapshot, rows), replace(schema, weight="weight")
    return build.from_ids(comm, schema, [rows], build.unlisted(rows.clear().select(id="source")))
