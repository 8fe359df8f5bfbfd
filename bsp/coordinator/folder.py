"""A checkpoint folder, as one job holds it. Every function and method is collective."""

import atexit
import contextlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

from bsp.coordinator import status
from bsp.errors import InputError
from bsp.partition.runtime.comm import Aside, Comm
from bsp.storage import atomic, paths, scratch
from bsp.storage.lease import Lease
from bsp.storage.paths import PathLike
from bsp.words import option

STORED = re.compile(r"graph-\d+\.bsp|run-\d+-step-\d+-\w+")
DEFAULT, DEFAULT_EVERY = "BSP_CHECKPOINT", "BSP_CHECKPOINT_EVERY"  # set by `bsp launch`

_held: dict[tuple[Comm, Path], "Folder"] = {}


class Folder:
    """Runs and stored graphs are numbered in the order in which a job comes to them.

    `finished` holds the identity of each run that this process has completed.
    """

    def __init__(self, comm: Comm, shown: Path, path: Path) -> None:
        self.comm, self.shown, self.path = comm, shown, path
        self.finished: list[object] = []
        self.graphs = 0
        self._lease: Lease | None = None
        with self.on_rank_0() as acts:
            if acts:
                if path.exists() and not path.is_dir():
                    raise InputError(
                        f"{option('checkpoint')} takes a folder, and {shown} is a file"
                    )
                paths.check_working_folder(shown)
                path.mkdir(0o700, parents=True, exist_ok=True)
                self._lease = Lease(path)
                atexit.register(self._lease.release)
                for stage in scratch.labelled(path, STORED):  # the lease shows them dead
                    atomic.discard(stage)
        status.report(comm.rank == 0, progress="start")

    @contextlib.contextmanager
    def on_rank_0(self) -> Iterator[bool]:
        with self.comm.together():
            try:
                yield self.comm.rank == 0
            except OSError as error:
                raise InputError(
                    f"cannot use the checkpoint folder {self.shown}: {error.strerror}"
                ) from None

    def names(self, pattern: re.Pattern[str]) -> list[str]:
        with self.on_rank_0() as acts:
            names = (
                sorted(e.name for e in self.path.iterdir() if pattern.fullmatch(e.name))
                if acts
                else []
            )
        return self.comm.broadcast(names)

    def is_held(self) -> bool:
        with self.on_rank_0():
            holds = self._lease is not None and self._lease.holds
        return self.comm.broadcast(holds)

    def require_held(self) -> None:
        if not self.is_held():
            raise InputError(
                f"{self.shown} was removed, or taken by another job while this one stood still"
            )

    def require_private(self, names: list[str]) -> None:
        with self.on_rank_0() as acts:
            for path in (self.path, *(self.path / name for name in names)) if acts else ():
                if not atomic.is_private(path):
                    raise InputError(
                        f"others can write to {path}, and this program's values are pickled, so a "
                        "checkpoint could run their code. Use a folder of your own, with chmod go-w"
                    )

    def refusal(self, difference: str) -> InputError:
        return InputError(
            f"{self.shown} holds a checkpoint of {difference}. Name another folder, or delete "
            "that one to start afresh"
        )


def leased(comm: Comm, checkpoint: PathLike | None) -> Folder | None:
    """The folder that is named, or else the job's default. It stays leased until exit."""
    if checkpoint is None and not isinstance(comm, Aside):
        checkpoint = os.environ.get(DEFAULT)
    if checkpoint is None:
        return None
    if checkpoint == "":
        raise InputError(f"{option('checkpoint')} needs a folder")
    shown = Path(checkpoint).expanduser()
    key = comm, comm.broadcast(shown.resolve())
    if key not in _held or not _held[key].is_held():
        _held[key] = Folder(comm, shown, key[1])
    return _held[key]
