"""Writing to a store. Ranks write Parquet files, and rank 0 commits them all at once.

The library syncs nothing, so the files are synced before a commit, and its log entry after.
Public methods are collective unless they say otherwise.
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
from bsp.storage import atomic, parts, store, store_log
from bsp.storage.lease import Lease
from bsp.storage.store import BASE, FORMAT_VERSION, OLDEST, SETTINGS, Contents, File, Settings
from bsp.storage.store_log import LOG, METADATA, Log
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
# Only the stream may clean the log, since it first copies what the commits say.
PROPERTIES = {
    "delta.enableExpiredLogCleanup": "false",
    "delta.setTransactionRetentionDuration": "interval 1 days",
}


class Busy(InputError):
    """Another job holds the lease."""


class Writer:
    """One stream, and one job of upkeep, may hold a store at a time.

    Only rank 0 has `table`, and `log`, which is as of the opening.
    """

    def __init__(self, comm: Comm, folder: Path, prefix: str) -> None:
        self.comm, self.folder, self.prefix = comm, folder, prefix
        self.table: Any = None
        self.log = Log({}, {}, set())
        self._lease: Lease | None = None

    @contextmanager
    def held(self, wait: float = 0, keeps_replaced: bool = False) -> Iterator[Contents | None]:
        """What the store holds, if it has been made. It waits so many seconds for the lease."""
        try:
            if not keeps_replaced:  # else the stream has checked the folder
                self.comm.once(self._check)
            if refusal := self.comm.once(self._take_lease, time.monotonic() + wait):
                raise Busy(refusal)
            yield self.comm.once(self._open, keeps_replaced)
        finally:
            if self._lease:
                self._lease.release()

    def _check(self) -> None:
        """Before anything is put there."""
        atomic.check_writable(self.folder)
        if _is_made(self.folder) or self.prefix == "merged":
            store.opened(self.folder)
        else:
            atomic.check_replaceable(self.folder, lambda x: x.name in (LOG, *LEASES.values()))

    def _take_lease(self, deadline: float) -> str | None:
        (leases := self.folder / LEASES[self.prefix]).mkdir(parents=True, exist_ok=True)
        while self._lease is None:
            try:
                self._lease = Lease(leases)
            except InputError as error:
                if time.monotonic() >= deadline:
                    return str(error).replace(str(leases), str(self.folder))
                time.sleep(0.1 * random.random())
        return None

    def _open(self, keeps_replaced: bool) -> Contents | None:
        if not _is_made(self.folder):
            return None
        self.table, self.log, found = store.opened(self.folder)
        self._tidy(found, self.log.removed if keeps_replaced else set())
        return found

    def _tidy(self, found: Contents, kept: set[str]) -> None:
        """Remove what an earlier holder of this lease wrote and never committed, or replaced."""
        kept, latest = kept | {file["path"] for file in found.files}, found.latest.get("id", 0)
        for path in self.folder.iterdir():
            if (match := FILE.fullmatch(path.name)) and path.name not in kept:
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

        with self.comm.together(), store.delta_errors(self.folder):
            if self.comm.rank == 0:
                self.table = DeltaTable.create(
                    self.folder.absolute(),
                    _delta_schema(settings),
                    configuration=_properties(settings),
                    raise_if_key_not_exists=False,
                )
                self._sync_log(0)
                atomic.sync(self.folder.absolute().parent)

    def write_rejects(self, snapshot: int, rejects: Frame) -> Path:
        path = self._rejects(snapshot)
        write(self.comm, [(rejects.sorted_runs(), Target(path))])
        return path

    def _write(self, prefix: str, rows: pl.DataFrame) -> str:
        first: Any = rows["snapshot"].min()
        name = f"{prefix}-{first:09}-{self.comm.rank}-{secrets.token_hex(6)}.parquet"
        with parts.writing(self.folder / name) as file:
            rows.write_parquet(file, compression="snappy", statistics=False)
        return name

    def write_base(self, rows: pl.DataFrame) -> list[File]:
        """Write this rank's rows outside the table, and return all ranks' files."""
        self.comm.once((self.folder / BASE).mkdir, exist_ok=True)
        with self.comm.together():
            pieces = rows.iter_slices(FILE_ROWS)
            files = [{"path": self._write(f"{BASE}/edges", x), "rows": x.height} for x in pieces]
        self.comm.once(atomic.sync, self.folder / BASE)
        return self.comm.gather_items(files)

    def write_rows(self, rows: pl.DataFrame, time_bound: float) -> list[Any]:
        """Write this rank's rows, and return the actions that add all ranks' files."""
        from deltalake.transaction import AddAction

        actions = []
        with self.comm.together():
            for some in rows.iter_slices(FILE_ROWS):
                first, last = some["snapshot"].min(), some["snapshot"].max()
                name = self._write(self.prefix, some)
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
        from deltalake import CommitProperties, PostCommitHookProperties, Transaction

        with self.comm.together(), store.delta_errors(self.folder):
            if self.comm.rank == 0:
                self.check_lease()
                atomic.sync(self.folder)
                if snapshot:
                    self.migrate(settings)
                stamped = [Transaction(*pair, _stamp(pair[0])) for pair in versions.items()]
                options = {
                    "commit_properties": CommitProperties(
                        {METADATA: snapshot} if snapshot else None, app_transactions=stamped
                    ),
                    "post_commithook_properties": PostCommitHookProperties(False, False),
                }
                schema = _delta_schema(settings)
                self._transact(
                    lambda: self.table.create_write_transaction(
                        actions, "append", schema, **options
                    )
                )

    def migrate(self, settings: Settings) -> None:
        """On rank 0 only. Version 2 only adds to a store, so earlier commits stay as they are."""
        wanted = _properties(settings)
        if wanted.items() - self.table.metadata().configuration.items():
            with store.delta_errors(self.folder):
                self._transact(
                    lambda: self.table.alter.set_table_properties(wanted, raise_if_not_exists=False)
                )

    def checkpoint(self) -> None:
        """On rank 0 only."""
        with store.delta_errors(self.folder):
            self.table.create_checkpoint()
        self._sync_log(self.table.version())

    def check_lease(self) -> None:
        """On rank 0 only."""
        if not (self._lease and self._lease.holds):
            raise InputError(f"{self.folder} was deleted, or taken by another job")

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
        self, found: Contents, old: Sequence[File], new: list[Any], oldest: int | None
    ) -> None:
        """Swap files in one commit. With `oldest`, the snapshots before it have gone."""
        from deltalake.transaction import RemoveAction

        changes = oldest is not None
        for action in new:
            action.data_change = changes
        # As if removed long ago, or each checkpoint would list a week of files that have gone.
        gone = [RemoveAction(file["path"], changes, 0) for file in old]
        self.commit(found.settings, [*gone, *new], {} if oldest is None else {OLDEST: oldest})

    def delete(self, files: Sequence[File]) -> None:
        with self.comm.together():
            for file in files[self.comm.rank :: self.comm.size]:
                (self.folder / file["path"]).unlink(missing_ok=True)


def _is_made(folder: Path) -> bool:
    return store.is_store(folder) and store_log.first_version(folder) is not None


def _properties(settings: Settings) -> dict[str, str]:
    return PROPERTIES | {SETTINGS: json.dumps(asdict(replace(settings, version=FORMAT_VERSION)))}


def _stamp(transaction: str) -> int | None:
    """From when its retention counts. Checkpoints keep a feed's lines for other tools to see."""
    if transaction == OLDEST:
        return None
    return round(1000 * time.time()) if transaction.startswith("lines:") else 0


def _delta_schema(settings: Settings) -> Any:
    from deltalake import Field, Schema

    return Schema([Field(x, DELTA_TYPES[y.base_type()]) for x, y in settings.columns.items()])


def op_names(ops: pl.Series) -> pl.Series:
    return pl.Series("op", OPS).gather(ops)
