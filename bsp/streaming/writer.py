"""Writing to a store. Ranks write Parquet files, and rank 0 commits them all at once.

The library syncs nothing, so the files are synced before a commit, and its log entry after.
Every public method is collective.
"""

import json
import random
import re
import secrets
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import polars as pl

from bsp.errors import InputError
from bsp.io.output.write import Target, write
from bsp.partition.runtime.comm import Comm
from bsp.storage import atomic, parts, store
from bsp.storage.lease import Lease
from bsp.storage.store import (
    FORMAT_VERSION,
    LOG,
    METADATA,
    OLDEST,
    SETTINGS,
    Contents,
    Moment,
    Settings,
)
from bsp.storage.updates import OPS
from bsp.tables.frame import Frame

REJECTS = "_rejects"
LEASES = {"snapshot": "_writer", "merged": "_maintenance"}  # by the prefix of their holder's files
FILE = re.compile(r"(snapshot|merged)-(\d+)-\d+-[0-9a-f]+\.parquet")
# What the library writes in the log and then renames. The other holder's may be in use for a while.
STAGED, STAGED_SECONDS = re.compile(r".+#\d+|_commit_.+\.tmp"), 3600
FILE_ROWS = 1 << 22
COMMIT_ATTEMPTS = 50
DELTA_TYPES: dict[Any, Any] = {pl.Int64: "long", pl.String: "string", pl.Float64: "double"}


class Writer:
    """One stream, and one job of upkeep, may hold a store at a time. Only rank 0 has `table`."""

    def __init__(self, comm: Comm, folder: Path, prefix: str) -> None:
        self.comm, self.folder, self.prefix = comm, folder, prefix
        self.table: Any = None
        self._lease: Lease | None = None

    @contextmanager
    def held(self) -> Iterator[Contents | None]:
        """What the store holds, if it has been made."""
        try:
            yield self.comm.once(self._open)
        finally:
            if self._lease:
                self._lease.release()

    def _open(self) -> Contents | None:
        folder, found = self.folder, None
        atomic.check_writable(folder)
        if _is_made(folder) or self.prefix == "merged":
            store.contents_of(folder, store.open_table(folder))  # before anything is put there
        else:
            atomic.check_replaceable(folder, lambda x: x.name in (LOG, *LEASES.values()))
        (leases := folder / LEASES[self.prefix]).mkdir(parents=True, exist_ok=True)
        try:
            self._lease = Lease(leases)
        except InputError as error:
            raise InputError(str(error).replace(str(leases), str(folder))) from None
        if _is_made(folder):
            self.table = store.open_table(folder)
            self._tidy(found := store.contents_of(folder, self.table))
        return found

    def _tidy(self, found: Contents) -> None:
        """Remove what an earlier holder of this lease wrote and never committed, or replaced."""
        listed = {file["path"] for file in found.files}
        latest = found.snapshots[-1]["id"] if found.snapshots else 0
        for path in self.folder.iterdir():
            if (match := FILE.fullmatch(path.name)) and path.name not in listed:
                is_pending = match[1] == "snapshot" and int(match[2]) > latest
                if is_pending == (self.prefix == "snapshot"):
                    path.unlink(missing_ok=True)
        for path in (self.folder / LOG).iterdir():
            if STAGED.fullmatch(path.name):
                with suppress(FileNotFoundError):
                    if time.time() - path.stat().st_mtime > STAGED_SECONDS:
                        path.unlink()
        if self.prefix == "snapshot":
            self._rejects(latest + 1).unlink(missing_ok=True)

    def _rejects(self, snapshot: int) -> Path:
        return self.folder / REJECTS / f"{snapshot:09}.csv"

    def create(self, settings: Settings) -> None:
        from deltalake import DeltaTable

        # The log is the list of snapshots, so none of it may be cleaned away.
        properties = {
            SETTINGS: json.dumps(asdict(settings)),
            "delta.enableExpiredLogCleanup": "false",
        }
        with self.comm.together(), store.delta_errors(self.folder):
            if self.comm.rank == 0:
                self.table = DeltaTable.create(
                    self.folder.absolute(),
                    _delta_schema(settings),
                    configuration=properties,
                    raise_if_key_not_exists=False,
                )
                self._sync_log(0)
                atomic.sync(self.folder.absolute().parent)

    def versions(self) -> dict[str, int]:
        """Of all application transactions. On rank 0 only."""
        entries = store.log_entries(self.folder, self.table) if self.table else ()
        return {x["txn"]["appId"]: x["txn"]["version"] for x in entries if "txn" in x}

    def write_rejects(self, snapshot: int, rejects: Frame) -> Path:
        path = self._rejects(snapshot)
        write(self.comm, [(rejects.sorted_runs(), Target(path))])
        return path

    def write_rows(self, rows: pl.DataFrame, time_bound: float) -> list[Any]:
        """Write this rank's rows, and return the actions that add all ranks' files."""
        from deltalake.transaction import AddAction

        actions = []
        with self.comm.together():
            for some in rows.iter_slices(FILE_ROWS):
                first, last = some["snapshot"].min(), some["snapshot"].max()
                name = f"{self.prefix}-{first:09}-{self.comm.rank}-{secrets.token_hex(6)}.parquet"  # type: ignore[str-bytes-safe]
                with parts.writing(self.folder / name) as file:
                    some.write_parquet(file, compression="snappy", statistics=False)
                # The bound on time is for all ranks' rows, and lets a reader skip what has expired.
                bounds = {"minValues": {"snapshot": first, "time": some["time"].min()}}
                bounds["maxValues"] = {"snapshot": last, "time": time_bound}
                stats = json.dumps({"numRecords": some.height} | bounds)
                actions.append((name, (self.folder / name).stat().st_size, stats))
        now, is_new = round(1000 * time.time()), self.prefix == "snapshot"
        every = self.comm.gather_items(actions)
        return [AddAction(name, size, {}, now, is_new, stats) for name, size, stats in every]

    def commit(
        self,
        settings: Settings,
        actions: list[Any],
        versions: Mapping[str, int],
        snapshot: dict[str, Any] | None = None,
    ) -> None:
        """`versions` are those of application transactions, and come from rank 0."""
        from deltalake import CommitProperties, Transaction

        with self.comm.together(), store.delta_errors(self.folder):
            if self.comm.rank == 0:
                if not (self._lease and self._lease.holds):
                    raise InputError(f"{self.folder} was deleted, or taken by another job")
                atomic.sync(self.folder)
                if snapshot:
                    self._migrate(settings)
                properties = CommitProperties(
                    {METADATA: snapshot} if snapshot else None,
                    app_transactions=[Transaction(*pair) for pair in versions.items()],
                )
                self._transact(
                    lambda: self.table.create_write_transaction(
                        actions, "append", _delta_schema(settings), commit_properties=properties
                    )
                )

    def _migrate(self, settings: Settings) -> None:
        """Version 2 only adds to what a stream's commits hold, so earlier ones stay as they are."""
        if json.loads(self.table.metadata().configuration[SETTINGS])["version"] < FORMAT_VERSION:
            raised = {SETTINGS: json.dumps(asdict(replace(settings, version=FORMAT_VERSION)))}
            self._transact(
                lambda: self.table.alter.set_table_properties(raised, raise_if_not_exists=False)
            )

    def _transact(self, change: Callable[[], object]) -> None:
        """The stream only adds files, and upkeep only replaces committed ones. So what the library
        takes for a conflict between them is none, and the change is made again on top."""
        from deltalake.exceptions import CommitFailedError

        before = self.table.version()
        for attempt in range(1, COMMIT_ATTEMPTS + 1):
            self.table.update_incremental()
            try:
                change()
                break
            except CommitFailedError:
                if attempt == COMMIT_ATTEMPTS:
                    raise
                time.sleep(0.01 * attempt * random.random())
        self.table.update_incremental()
        self._sync_log(before + 1)

    def _sync_log(self, first: int) -> None:
        for version in range(first, self.table.version() + 1):
            for ending in ("json", "checkpoint.parquet"):
                if (path := self.folder / LOG / f"{version:020}.{ending}").exists():
                    atomic.sync(path)
        if (path := self.folder / LOG / "_last_checkpoint").exists():
            atomic.sync(path)
        atomic.sync(self.folder / LOG)
        atomic.sync(self.folder)

    def replace(
        self, found: Contents, old: Sequence[dict[str, Any]], new: list[Any], oldest: int | None
    ) -> None:
        """Swap files in one commit. With `oldest`, the snapshots before it have gone."""
        from deltalake.transaction import RemoveAction

        now, changes = round(1000 * time.time()), oldest is not None
        for action in new:
            action.data_change = changes
        gone = [RemoveAction(file["path"], changes, now) for file in old]
        self.commit(found.settings, [*gone, *new], {} if oldest is None else {OLDEST: oldest})
        with self.comm.together():
            for file in old[self.comm.rank :: self.comm.size]:
                (self.folder / file["path"]).unlink(missing_ok=True)


def _is_made(folder: Path) -> bool:
    """Not by `glob`, to which a folder that cannot be read is an empty one."""
    return store.is_store(folder) and any(x.suffix == ".json" for x in (folder / LOG).iterdir())


def _delta_schema(settings: Settings) -> Any:
    from deltalake import Field, Schema

    return Schema([Field(x, DELTA_TYPES[y.base_type()]) for x, y in settings.columns.items()])


def op_names(ops: pl.Series) -> pl.Series:
    return pl.Series("op", OPS).gather(ops)


def compact(comm: Comm, folder: Path) -> None:
    """Merge runs of small files, a bounded number of rows at a time."""
    writer = Writer(comm, folder, "merged")
    with writer.held() as found:
        assert found is not None
        runs: list[list[dict[str, Any]]] = [[]]
        size = 0
        for file in (file for file in found.files if 2 * file["rows"] < FILE_ROWS):
            if (size := size + file["rows"]) > FILE_ROWS * comm.size:
                runs, size = [*runs, []], file["rows"]
            runs[-1].append(file)
        for run in (run for run in runs if len(run) > comm.size):
            rows = store.rows_of(comm, found, run, found.settings.columns.names())
            writer.replace(found, run, writer.write_rows(rows, max(x["time"] for x in run)), None)


def expire(comm: Comm, folder: Path, before: Moment, keep: int | None) -> None:
    """Replace the updates up to the first kept snapshot by the edges that it has."""
    if (before is None) == (keep is None) or not (
        keep is None or (isinstance(keep, int) and keep > 0)
    ):
        raise InputError("name the first snapshot to keep, or else how many to keep, from 1")
    writer = Writer(comm, folder, "merged")
    with writer.held() as found:
        assert found is not None
        first = found.find(found.snapshots[-keep:][0]["id"] if keep and found.snapshots else before)
        if first is found.snapshots[0]:
            return
        names = found.settings.columns.names()
        base = store.edges(comm, found, first, ["feed", "sequence"])
        base = base.with_columns(op_names(base["op"]), snapshot=pl.lit(first["id"], pl.Int64))
        old = [file for file in found.files if file["first"] <= first["id"]]
        latest = comm.gather_items(base["time"].top_k(1))
        new = writer.write_rows(base[names], max([first["time"], *latest]))
        if mixed := [file for file in old if file["last"] > first["id"]]:
            later = store.rows_of(comm, found, mixed, names).filter(
                pl.col("snapshot") > first["id"]
            )
            new += writer.write_rows(later, max(file["time"] for file in mixed))
        writer.replace(found, old, new, first["id"])
