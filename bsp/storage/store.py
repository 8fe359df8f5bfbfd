"""Reading a stream's store: a Delta Lake table of updates. docs/formats.md describes it."""

import json
import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path
from typing import Any

import polars as pl

from bsp.errors import InputError
from bsp.graph import build
from bsp.graph.data import GraphData, Schema
from bsp.partition.exchange.shuffle import homes, shares, shuffle
from bsp.partition.runtime.comm import Comm
from bsp.storage.updates import OPS, net

FORMAT_VERSION = 2
LOG, SETTINGS, METADATA = "_delta_log", "bsp.settings", "bsp"
OLDEST = "bsp:oldest"  # the application transaction whose version is the first kept snapshot
HALF_LIVES = 64  # after which an edge has faded away

Moment = int | float | None  # a snapshot's id, a time, or the latest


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
    """One version of the table.

    A snapshot has `id`, `time`, `committed`, and running totals of `records`, `updates` and
    `rejected`. A file has `path`, `rows`, its `first` and `last` snapshots, and a `time` that
    none of its rows exceeds.
    """

    folder: Path
    settings: Settings
    snapshots: list[dict[str, Any]]
    files: list[dict[str, Any]]

    def find(self, moment: Moment) -> dict[str, Any]:
        """A snapshot by its id, or the last one whose time is not later; by default the latest."""
        if not self.snapshots:
            raise InputError(f"{self.folder} has no snapshot yet")
        first, last = self.snapshots[0], self.snapshots[-1]
        if moment is None:
            return last
        if isinstance(moment, int):
            found, name = [x for x in self.snapshots if x["id"] == moment], str(moment)
        else:
            found = [x for x in self.snapshots if x["time"] <= moment]
            name = "so early"
        if not found:
            raise InputError(
                f"{self.folder} has no snapshot {name}; it keeps {first['id']} to {last['id']}, "
                f"from {shown_time(first['time'])} to {shown_time(last['time'])}"
            )
        return found[-1]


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


def open_table(folder: Path) -> Any:
    """Not collective, nor is `contents_of`."""
    from deltalake import DeltaTable

    if not is_store(folder):
        raise InputError(f"{folder}: not a stream's store")
    with delta_errors(folder):
        return DeltaTable(folder.absolute())


def log_entries(folder: Path, table: Any) -> Iterator[dict[str, Any]]:
    """The commits' information and application transactions, up to the table's version.

    The library's own `history` finds no commit under a path with # or ?.
    """
    for version in range(table.version() + 1):
        for line in (path := folder / LOG / f"{version:020}.json").read_bytes().splitlines():
            try:
                yield json.loads(line)
            except ValueError:
                raise InputError(f"{path} is damaged") from None


def contents_of(folder: Path, table: Any) -> Contents:
    if (text := table.metadata().configuration.get(SETTINGS)) is None:
        raise InputError(f"{folder} is a Delta table, but not one that bsp wrote")
    if (version := json.loads(text)["version"]) > FORMAT_VERSION:
        raise InputError(f"{folder} has format version {version}; open it with a newer bsp")
    commits = (entry.get("commitInfo", {}) for entry in log_entries(folder, table))
    snapshots = [commit[METADATA] for commit in commits if METADATA in commit]
    if any(a["id"] >= b["id"] for a, b in pairwise(snapshots)):
        raise InputError(
            f"{folder} has two snapshots of one id, so the order of its updates is in doubt. "
            "Feed a new store; polars.read_delta gives the updates of this one"
        )
    with delta_errors(folder):
        oldest = table.transaction_version(OLDEST) or 0
        actions = pl.DataFrame(table.get_add_actions(flatten=True))
    names = {"path": "path", "rows": "num_records", "first": "min.snapshot", "last": "max.snapshot"}
    files = (
        actions.select(**names, time="max.time").sort("first", "path").to_dicts()
        if actions.height
        else []
    )
    kept = [snapshot for snapshot in snapshots if snapshot["id"] >= oldest]
    return Contents(folder, Settings(**json.loads(text)), kept, files)


def contents(comm: Comm, folder: Path) -> Contents:
    """Collective."""
    return comm.once(lambda: contents_of(folder, open_table(folder)))


class Vanished(InputError):
    """A file has gone since its table was opened."""


def rows_of(
    comm: Comm, store: Contents, files: list[dict[str, Any]], names: list[str]
) -> pl.DataFrame:
    """Collective. This rank's share of these columns of the files."""
    tables, is_gone = [pl.DataFrame(schema=store.settings.columns).select(names)], False
    with comm.together():
        for number, start, stop in shares(comm, [file["rows"] for file in files]):
            path = store.folder.absolute() / files[number]["path"]
            try:
                rows = pl.scan_parquet(path, glob=False, hive_partitioning=False)
                tables.append(rows.select(names).slice(start, stop - start).collect())
            except (OSError, pl.exceptions.PolarsError) as error:
                if not (is_gone := not path.exists()):
                    cause = str(error).splitlines()[0]
                    raise InputError(f"{path} cannot be read: {cause}") from None
                break
    if comm.total(is_gone):
        raise Vanished(f"{store.folder} lacks a file of its table")
    return pl.concat(tables)


def edges(comm: Comm, store: Contents, snapshot: dict[str, Any], extras: list[str]) -> pl.DataFrame:
    """Collective. This rank's share of the additions that stand at a snapshot, not yet faded."""
    cutoff = snapshot["time"] - store.settings.lifetime
    # The files before the first with a later time can only add or change edges that have left.
    start = min((x["first"] for x in store.files if x["time"] > cutoff), default=math.inf)
    files = [x for x in store.files if x["first"] <= snapshot["id"] and x["last"] >= start]
    names = ["snapshot", "number", "op", "source", "target", "weight", "time", *extras]
    rows = rows_of(comm, store, files, names).filter(pl.col("snapshot") <= snapshot["id"])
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
        snapshot = store.find(moment)
        try:
            return store.settings, snapshot, edges(comm, store, snapshot, [])
        except Vanished:
            before, store = store, contents(comm, folder)
            if store.files == before.files:
                raise


def _present(settings: Settings, snapshot: dict[str, Any], rows: pl.DataFrame) -> pl.DataFrame:
    """With a half-life, an edge waits for its time."""
    return rows.filter(pl.col("time") <= snapshot["time"]) if settings.half_life else rows


def changed_ends(comm: Comm, folder: Path, old: int, new: int, weighted: bool) -> pl.Series | None:
    """Collective. The ends of the edges that differ in two snapshots; None if `old` has expired."""
    store, names = contents(comm, folder), ["number", "source", "target", *["weight"] * weighted]
    if all(snapshot["id"] != old for snapshot in store.snapshots):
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
        fading = 2.0 ** ((pl.col("time") - snapshot["time"]) / settings.half_life)
        rows, schema = (
            rows.with_columns(pl.col("weight") * fading),
            replace(schema, weight="weight"),
        )
    return build.from_ids(comm, schema, [rows], build.unlisted(rows.clear().select(id="source")))
