"""Joining the job's ranks, and leaving together when one fails."""

import functools
import importlib
import os
import sys
import threading
import time
import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from types import TracebackType
from typing import TYPE_CHECKING, Any, NoReturn

from bsp.errors import InputError
from bsp.partition.runtime import cores, launch, membership, segments
from bsp.partition.runtime.comm import Comm

if TYPE_CHECKING:
    from mpi4py import MPI

# How long a failed rank waits to learn whether the others failed with it.
GRACE_SECONDS = 3.0
FORWARD_SECONDS = 0.1  # an abort drops output that the launcher has not yet forwarded

_exits: "list[MPI.Intracomm]" = []  # in a job of several ranks, the one on which they leave

MEND = (
    "Use the mpiexec of that library (`bsp ... -n RANKS` finds it), or `srun --mpi=pmi2` for MPICH "
    "and `srun --mpi=pmix` for Open MPI, or point MPI4PY_LIBMPI at the launcher's own libmpi.so"
)
NO_LIBRARY = (
    "several ranks need an MPI library, and none could be loaded. Load your site's MPI module, "
    "point MPI4PY_LIBMPI at its libmpi.so, or `pip install mpich`"
)


def communicator(mpi: "MPI.Intracomm | None" = None) -> Comm:
    """The caller's ranks, or else all the job's. A lone process loads no MPI library."""
    if mpi is None:
        return _world()
    # One duplicate a communicator, freed with it: MPI has only a few thousand to give.
    if (comm := mpi.Get_attr(_attribute())) is None:
        mpi.Set_attr(_attribute(), comm := _joined(mpi))
    return comm  # type: ignore[return-value]


@functools.cache
def _attribute() -> int:
    from mpi4py import MPI

    return MPI.Comm.Create_keyval(delete_fn=lambda _mpi, _key, comm: comm.free())


@functools.cache
def _world() -> Comm:
    if not launch.needs_mpi():
        cores.settle()
        return Comm()
    with launch.waiting:
        mpi = _started_mpi()
        size = mpi.COMM_WORLD.size
        if place := launch.place:
            least = max(place.rank + 1, place.neighbours)
            if size != place.ranks if place.ranks else size < least:
                raise InputError(
                    f"the launcher started {place.ranks or 'several'} processes, but "
                    f"{mpi.get_vendor()[0]} sees {size}: they do not match. {MEND}"
                )
        if size > 1:
            _exits.append(mpi.COMM_WORLD.Dup())
            # By default the other ranks would wait for ever.
            sys.excepthook = lambda _, error, trace: leave_for(error, trace)
        return _joined(mpi.COMM_WORLD)


def _joined(mpi: "MPI.Intracomm") -> Comm:
    """Collective. If these are all the job's ranks, those on one host divide its cores."""
    masks: tuple[set[int], ...] = ()
    if mpi.size == library().COMM_WORLD.size:
        host = mpi.Split_type(library().COMM_TYPE_SHARED)
        masks, mapped = zip(*host.allgather((cores.allowed(), segments.mapped())), strict=True)
        if host.rank == 0:
            segments.unlink(mapped)
        host.Free()
    cores.settle(masks)
    return Comm(mpi)


def library() -> Any:
    """The module `mpi4py.MPI`, perhaps not yet initialized."""
    import mpi4py

    if "mpi4py.MPI" not in sys.modules:
        mpi4py.rc.initialize, mpi4py.rc.finalize = False, True
    try:
        return importlib.import_module("mpi4py.MPI")
    except (ImportError, RuntimeError) as error:
        raise InputError(NO_LIBRARY) from error


def _started_mpi() -> Any:
    mpi = library()
    if not mpi.Is_initialized():
        for name in membership.strays(launch.launchers):
            del os.environ[name]
        # Such an MPICH would abort, without a word about the mend.
        lacks_pmix = mpi.get_vendor()[0] == "MPICH" and not _speaks_pmix(mpi.Get_library_version())
        if lacks_pmix and "PMIX_RANK" in os.environ and "PMI_RANK" not in os.environ:
            raise InputError(
                f"the launcher speaks PMIx, and this MPICH does not: they do not match. {MEND}"
            )
        mpi.Init_thread()
    return mpi


def _speaks_pmix(version: str) -> bool:
    return "pmix" in version.lower().replace("without-pmix", "") or "configure" not in version


@contextmanager
def ending_if_stuck(message: str) -> Iterator[None]:
    """For a failed rank that waits for the others: if they do not come, say why and end them."""

    def end() -> None:
        _announce(1)
        print(f"bsp: error: {message}", file=sys.stderr, flush=True)
        time.sleep(FORWARD_SECONDS)
        sys.modules["mpi4py.MPI"].COMM_WORLD.Abort(1)

    timer = threading.Timer(2 * GRACE_SECONDS, end)
    if "mpi4py.MPI" in sys.modules:
        timer.start()
    try:
        yield
    finally:
        timer.cancel()


def _announce(status: int) -> None:
    for listener in launch.on_leaving:
        listener(status)


def leave_for(error: BaseException, trace: TracebackType | None) -> NoReturn:
    """End every rank after an exception that nothing caught."""
    if _exits and isinstance(error, library().Exception):
        # Most likely a peer has died, which is for the launcher and the supervisor to tell.
        print(f"bsp: MPI failed: {error}", file=sys.stderr, flush=True)
        os._exit(1)
    text = "".join(traceback.format_exception(type(error), error, trace)).rstrip()
    leave_together(2 if isinstance(error, InputError) else 1, text)


def leave_together(status: int, message: str | None) -> NoReturn:
    """End every rank, whether or not the others call this too, and show the message once."""
    everyone = True
    _announce(status)
    if _exits:
        arrivals, deadline = _exits[0].Ibarrier(), time.monotonic() + GRACE_SECONDS
        while not (everyone := arrivals.Test()) and time.monotonic() < deadline:
            time.sleep(0.001)
    if message is not None and not (everyone and _exits and _exits[0].rank > 0):
        print(message, file=sys.stderr, flush=True)
    if not everyone:
        time.sleep(FORWARD_SECONDS)
        _exits[0].Abort(status)
    if _exits:
        _exits[0].Barrier()
    sys.exit(status)
