"""Joining the job's ranks, and leaving together when one fails."""

import functools
import sys
import time
from types import TracebackType
from typing import TYPE_CHECKING

from bsp.errors import InputError
from bsp.partition import launch
from bsp.partition.comm import Comm

if TYPE_CHECKING:
    from mpi4py import MPI

# How long a failed rank waits to learn whether the others failed with it.
GRACE_SECONDS = 3.0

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
        mpi.Set_attr(_attribute(), comm := Comm(mpi))
    return comm  # type: ignore[return-value]


@functools.cache
def _attribute() -> int:
    from mpi4py import MPI

    return MPI.Comm.Create_keyval(delete_fn=lambda _mpi, _key, comm: comm.free())


@functools.cache
def _world() -> Comm:
    if not launch.needs_mpi():
        return Comm()
    try:
        from mpi4py import MPI
    except (ImportError, RuntimeError) as error:
        raise InputError(NO_LIBRARY) from error
    size, launched = MPI.COMM_WORLD.size, launch.launched_ranks()
    if launched not in (None, size):
        raise InputError(
            f"the launcher started {launched} processes, but {MPI.get_vendor()[0]} sees {size}: "
            "they do not match. Use the mpiexec of that library (`bsp ... -n RANKS` finds it), "
            "or `srun --mpi=pmi2` for MPICH and `srun --mpi=pmix` for Open MPI, "
            "or point MPI4PY_LIBMPI at the launcher's own libmpi.so"
        )
    if size > 1:
        _fail_together(MPI.COMM_WORLD.Dup())
    return Comm(MPI.COMM_WORLD)


def _fail_together(exits: "MPI.Intracomm") -> None:
    """Make an uncaught exception end every rank, and appear once. By default the others hang."""
    show = sys.excepthook

    def hook(kind: type[BaseException], error: BaseException, trace: TracebackType | None) -> None:
        status = 2 if isinstance(error, InputError) else 1
        arrivals, deadline = exits.Ibarrier(), time.monotonic() + GRACE_SECONDS
        while not (everyone := arrivals.Test()) and time.monotonic() < deadline:
            time.sleep(0.001)
        if exits.rank == 0 or not everyone:
            show(kind, error, trace)
            sys.stderr.flush()
        if not everyone:
            time.sleep(0.1)  # an abort drops output that the launcher has not yet forwarded
            exits.Abort(status)
        exits.Barrier()
        sys.exit(status)

    sys.excepthook = hook
