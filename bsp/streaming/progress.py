"""How far each feed has been read. This runs on rank 0, and is not collective.

A commit holds what has moved, as application transactions. Before the log is cleaned they go into a
database, so neither the memory nor a commit grows with the files that were ever read. Only the
holder of the stream's lease opens it, so it needs no file locks.
"""

import sqlite3
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from bsp.errors import InputError
from bsp.storage.store_log import Log

DATABASE = "_progress.sqlite"
SAVED = "bsp:saved"  # the snapshot as of which the database holds the progress


class Progress:
    """Whole numbers by name, such as `lines:FEED`."""

    def __init__(self, folder: Path) -> None:
        self._path = folder.absolute() / DATABASE
        self._database: sqlite3.Connection | None = None
        self._logged: dict[str, int] = {}
        self._moved: dict[str, int] = {}

    def resume(self, log: Log) -> None:
        if self._path.exists():
            self._connect()
        first = min((snapshot["id"] for snapshot in log.snapshots.values()), default=1)
        if self.get(SAVED, 0) < first - 1:
            raise InputError(
                f"{self._path} is missing or out of date, so it is not known how far the feeds "
                "were read. Restore it, or feed a new store"
            )
        self._logged = dict(log.transactions)

    def _connect(self) -> sqlite3.Connection:
        with self._errors():
            address = f"{self._path.as_uri()}?nolock=1"
            self._database = sqlite3.connect(address, uri=True, check_same_thread=False)
            self._database.execute("PRAGMA synchronous = EXTRA")
            self._database.execute(
                "CREATE TABLE IF NOT EXISTS progress (name TEXT PRIMARY KEY, version INTEGER) "
                "WITHOUT ROWID"
            )
        return self._database

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.Error as error:
            raise InputError(f"{self._path}: {error}") from None

    def get(self, name: str, default: int) -> int:
        found = self._moved.get(name, self._logged.get(name))
        if found is None and self._database:
            with self._errors():
                rows = self._database.execute("SELECT version FROM progress WHERE name = ?", [name])
                (found,) = rows.fetchone() or [None]
        return default if found is None else found

    def update(self, versions: Mapping[str, int]) -> None:
        self._moved |= {x: y for x, y in versions.items() if self.get(x, y + 1) != y}

    def take_moved(self) -> dict[str, int]:
        """What has changed since the last call. The caller commits it, or ends the stream."""
        moved, self._moved = self._moved, {}
        self._logged |= moved
        return moved

    def save(self, snapshot: int) -> None:
        """Put what has been committed, up to this snapshot, in the database."""
        with self._errors(), self._database or self._connect() as database:
            rows = (self._logged | {SAVED: snapshot}).items()
            database.executemany("REPLACE INTO progress VALUES (?, ?)", rows)
        self._logged = {}

    def close(self) -> None:
        if self._database:
            self._database.close()
