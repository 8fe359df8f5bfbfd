"""The log of a stream's store, and its list of snapshots. Nothing here is collective.

A snapshot is first known from its commit. The stream copies its figures to the file `_snapshots`
before it cleans that commit away, so a reader takes from that file whatever the log lacks.
"""

import json
import re
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from bsp.errors import InputError
from bsp.kernels.types import Array
from bsp.storage import atomic, parts

LOG, LIST, METADATA = "_delta_log", "_snapshots", "bsp"
ENTRY = re.compile(r"(\d{20})\.(.+)")
FIGURES = np.dtype(
    [("id", "<i8"), ("time", "<f8"), ("committed", "<f8")]
    + [(name, "<i8") for name in ("records", "updates", "rejected")]
)


class Log(NamedTuple):
    """What the commits that remain say."""

    snapshots: dict[int, dict[str, Any]]  # by the table's version, in rising order
    transactions: dict[str, int]
    removed: set[str]  # files that an earlier version still needs


def read(folder: Path, latest: int) -> Log:
    """Up to a version. The library's own `history` finds no commit under a path with # or ?."""
    log, commits = Log({}, {}, set()), []
    for version in range(latest, -1, -1):
        path = folder / LOG / f"{version:020}.json"
        try:
            commits.append((version, [*map(json.loads, path.read_bytes().splitlines())]))
        except FileNotFoundError:
            break
        except ValueError:
            raise InputError(f"{path} is damaged") from None
    for version, entries in reversed(commits):
        for entry in entries:
            if METADATA in entry.get("commitInfo", ()):
                log.snapshots[version] = entry["commitInfo"][METADATA]
            elif "txn" in entry:
                log.transactions[entry["txn"]["appId"]] = entry["txn"]["version"]
            elif "remove" in entry:
                log.removed.add(entry["remove"]["path"])
    if len(commits) <= latest and not log.snapshots:
        raise InputError(f"{path} is missing")
    if any(a["id"] >= b["id"] for a, b in pairwise(log.snapshots.values())):
        raise InputError(
            f"{folder} has two snapshots of one id, so the order of its updates is in doubt. "
            "Feed a new store; polars.read_delta gives the updates of this one"
        )
    return log


def first_version(folder: Path) -> int | None:
    """It rises whenever the log is cleaned."""
    return min((version for version, kind, _ in _entries(folder) if kind == "json"), default=None)


def _entries(folder: Path) -> list[tuple[int, str, Path]]:
    paths = (folder / LOG).iterdir()
    return sorted((int(m[1]), m[2], path) for path in paths if (m := ENTRY.fullmatch(path.name)))


def figures_of(log: Log) -> Array:
    rows = [tuple(x[name] for name in FIGURES.names or ()) for x in log.snapshots.values()]
    return np.array(rows, FIGURES)


def listed(folder: Path, start: int, stop: int) -> Array:
    """The figures of the snapshots with these ids, whose commits have been cleaned away."""
    if start >= stop:
        return np.zeros(0, FIGURES)
    with parts.reading(folder / LIST) as file:
        figures = np.fromfile(file, FIGURES, stop - start, offset=(start - 1) * FIGURES.itemsize)
    if not np.array_equal(figures["id"], np.arange(start, stop)):
        raise InputError(f"{folder / LIST} is damaged")
    return figures


def clean(folder: Path, log: Log, kept: int) -> None:
    """Drop what is needed for none of the latest `kept` snapshots, the oldest first."""
    entries, needed = _entries(folder), list(log.snapshots)[-kept:][0]
    checkpoints = [x for x in entries if x[1] == "checkpoint.parquet" and x[0] <= needed]
    if not checkpoints:
        return
    first, _, checkpoint = checkpoints[-1]
    figures = figures_of(log)
    (folder / LIST).touch()
    with (folder / LIST).open("r+b") as file:
        file.seek((int(figures["id"][0]) - 1) * FIGURES.itemsize)
        file.write(figures.tobytes())  # what a reader may need is only written over with itself
    for path in (folder / LIST, folder, checkpoint, folder / LOG):
        atomic.sync(path)
    for version, _, path in entries:
        if version < first:
            path.unlink(missing_ok=True)
