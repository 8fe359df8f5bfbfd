"""Output that appears whole or not at all. A function that takes `comm` is collective.

Ranks write into a *stage*, a hidden folder beside the destination, and rank 0 renames what they
wrote. A folder, or a set of files, takes several renames. Those are done under a lock, and are
undone if they are cut short: by the job itself, its supervisor, or the next job that writes there.
"""

import errno
import json
import os
import re
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from bsp.errors import InputError
from bsp.partition.runtime.comm import Comm
from bsp.storage import lease, parts, paths, scratch

JOURNAL = "moves.json"  # in a stage whose renames have begun
LOCK_SECONDS = 3 * lease.LEASE_SECONDS  # the longest wait for another job's renames

on_staging: list[Callable[[Path], None]] = []  # told of each stage


def check_writable(path: Path) -> None:
    """Refuse a place that cannot take the output."""
    parent = next((folder for folder in path.resolve().parents if folder.exists()), path)
    if path.exists() and not (path.is_file() or path.is_dir()):
        raise InputError(f"cannot write {path}: it is not a regular file")
    if not parent.is_dir():
        raise InputError(f"cannot write {path}: {parent} is not a folder")
    if not os.access(parent, os.W_OK | os.X_OK):
        raise InputError(f"cannot write {path}: no permission to write in {parent}")


def is_private(path: Path) -> bool:
    """Whether nobody else can have written this."""
    status = path.stat()
    return status.st_uid == os.geteuid() and not status.st_mode & 0o022


def check_replaceable(folder: Path, is_ours: Callable[[Path], bool]) -> None:
    """Refuse to replace a folder that holds anything bsp would not have put there."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"cannot write the folder {folder}: a file has that name")
    with suppress(FileNotFoundError):  # there is none, or another job is just replacing it
        if other := next((entry for entry in folder.iterdir() if not is_ours(entry)), None):
            raise InputError(f"will not replace the folder {folder}: it holds {other.name}")


def check_file(comm: Comm, path: Path) -> None:
    def check() -> None:
        check_writable(path)
        if path.is_dir():
            raise InputError(f"cannot write the file {path}: a folder has that name")
        paths.check(path)

    comm.once(check)


def check_folder(
    comm: Comm, folder: Path, is_ours: Callable[[Path], bool], grows: bool = False
) -> None:
    """A folder that `grows` is replaced by what it held and more, so the job may have read it."""

    def check() -> None:
        check_writable(folder)
        if not grows:
            paths.check(folder)
        check_replaceable(folder, is_ours)

    comm.once(check)


@contextmanager
def staging(comm: Comm, destination: Path, mode: int = 0o777) -> Iterator[Path]:
    """A new stage, which is removed at the end with whatever it holds."""
    place = comm.once(destination.resolve)
    stage = place.with_name(comm.broadcast(scratch.new_name(place.name)))
    try:
        with ExitStack() as leaving:
            with comm.together():
                if comm.rank == 0:
                    for note in on_staging:
                        note(stage)
                    leaving.callback(discard, stage)
                    stage.mkdir(mode, parents=True)
                    leaving.enter_context(scratch.alive(stage))
                    for other in scratch.abandoned(stage):
                        discard(other)
            yield stage
        comm.total(0)  # so that no rank goes on while the stage is still there
    except InputError as error:
        cause = re.sub(f"^{re.escape(str(stage))}[^:]*: ", "", str(error))
        raise InputError(f"cannot write {destination}: {cause}") from None


def discard(stage: Path) -> None:
    """Remove a stage, undo any renames that it left half done, and free its lock."""
    # Under another name, so that only one job does this, and a maker that wakes finds no stage.
    taken = stage.with_name(scratch.new_name(scratch.label_of(stage)))
    with suppress(OSError):  # whatever stays is for the next job
        stage.rename(taken)
        _undo(taken)
        _unlock(stage)
        shutil.rmtree(taken)


def commit(comm: Comm, moves: dict[Path, Path], check: Callable[[], object] = tuple) -> None:
    """Rename staged files or folders over their destinations, the first of which is the stage's.

    That one goes first and comes back last, so it is never seen beside another job's files.
    Rank 0 calls `check` under the lock, before a folder is replaced.
    """
    comm.once(_commit, moves, check)


def _commit(moves: dict[Path, Path], check: Callable[[], object]) -> None:
    moves = {staged: destination.resolve() for staged, destination in moves.items()}
    first = next(iter(moves))
    now = first.stat().st_mtime_ns
    for staged, destination in moves.items():
        with suppress(FileNotFoundError):
            shutil.copymode(destination, staged)
        if staged != first:  # for `are_one_output`
            with suppress(PermissionError):
                os.utime(staged, ns=(now, now))
        for folder, _, _ in os.walk(staged):
            sync(Path(folder))
    if len(moves) > 1 or not _replaced(first, moves[first]):
        _lock(first.parent)
        check()
        _swap(first.parent, moves)
    for destination in moves.values():
        sync(destination.parent)
        with suppress(FileNotFoundError):  # another job is already replacing it
            paths.wrote(destination)


def are_one_output(first: Path, second: Path) -> bool:
    """Whether one commit wrote both files, and nobody has changed either since."""
    return first.is_file() and second.is_file() and lease.touched(first) == lease.touched(second)


def _replaced(source: Path, destination: Path) -> bool:
    """One rename replaces a file, but a folder only if it is empty."""
    try:
        source.replace(destination)
    except OSError as error:
        if error.errno in (errno.ENOTEMPTY, errno.EEXIST):
            return False
        raise
    return True


def _swap(stage: Path, moves: dict[Path, Path]) -> None:
    journal = [(str(x.relative_to(stage)), os.path.relpath(y, stage)) for x, y in moves.items()]
    with parts.writing(stage / JOURNAL) as file:
        file.write(json.dumps(journal).encode())
    for staged, destination in moves.items():
        with suppress(FileNotFoundError):
            destination.rename(f"{staged}.earlier")
    for staged, destination in reversed(moves.items()):
        staged.rename(destination)


def _undo(stage: Path) -> None:
    try:
        if stage.lstat().st_uid != os.geteuid():  # another user's journal may name any file
            raise PermissionError
        journal = json.loads((stage / JOURNAL).read_bytes())
    except (FileNotFoundError, ValueError):  # no rename has begun
        return
    moves = [(stage / staged, stage / destination) for staged, destination in journal]
    if not moves[0][0].exists() or moves[0][1].exists():
        return  # all were done, or none, or another job has written since
    for staged, destination in reversed(moves):
        if not staged.exists():
            destination.rename(staged)
        with suppress(FileNotFoundError):
            Path(f"{staged}.earlier").rename(destination)


def _lock_of(stage: Path) -> Path:
    return stage.with_name(f".{scratch.label_of(stage)}.bsp-lock")


def _lock(stage: Path) -> None:
    """A lock is a folder that holds its stage's name, so only that holder's can be broken."""
    own, lock = stage / "lock", _lock_of(stage)
    own.mkdir()
    (own / stage.name).touch()
    deadline = time.monotonic() + LOCK_SECONDS
    while not _replaced(own, lock):
        if time.monotonic() > deadline:
            raise InputError(f"another job has held {lock} for {LOCK_SECONDS:g} s")
        time.sleep(0.01)
        with suppress(FileNotFoundError):
            for holder in (stage.with_name(entry.name) for entry in lock.iterdir()):
                if scratch.NAME.fullmatch(holder.name) and scratch.is_abandoned(holder, stage):
                    discard(holder)
                    _unlock(holder)


def _unlock(stage: Path) -> None:
    with suppress(OSError):
        (_lock_of(stage) / stage.name).unlink()
        _lock_of(stage).rmdir()


def write_text(comm: Comm, destination: Path, text: str) -> None:
    """Write rank 0's text."""
    with staging(comm, destination) as stage:
        with comm.together():
            if comm.rank == 0:
                with parts.writing(stage / "text") as file:
                    file.write(text.encode())
        commit(comm, {stage / "text": destination})


def sync(path: Path) -> None:
    """A file or a folder."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
