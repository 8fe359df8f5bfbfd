"""A rank's side of supervision: a thread that gives up on lost peers. Imports nothing heavy."""

import contextlib
import math
import os
import re
import signal
import sys
import threading
import time
from pathlib import Path
from typing import NoReturn

from bsp.coordinator import signals, status
from bsp.partition.runtime import launch

SUPERVISOR = "BSP_SUPERVISOR"  # its `pid host`
STOP, TERMINATE, STAGES, SEGMENTS = "stop", "terminate", "stages", "segments"  # files in its folder
STANDARD_INPUT = "BSP_STANDARD_INPUT"  # the supervisor's; empty if that is on another host
TICK_SECONDS = 0.1

control: Path | None = None


def files_of(folder: Path, attempt: int) -> tuple[Path, Path]:
    """Its status and its heartbeat. Ranks on a host that was cut off may outlive their attempt."""
    return folder / f"status-{attempt}", folder / f"beat-{attempt}"


def start(timeout: float, status_file: Path | None, can_resume: bool) -> None:
    """Call it once, in each rank of a command. A `timeout` of 0 is none."""
    global control
    signals.accept_termination(postpone=can_resume)
    if folder := os.environ.get(launch.CONTROL):
        control = Path(folder)
        status.path = files_of(control, len(launch.restarts()))[0]
    elif status_file:
        status.path = status_file.absolute()
    status.report(launch.launched_rank() == 0, outcome="running")
    launch.on_leaving.append(status.report_exit)
    pid, _, host = os.environ.pop(SUPERVISOR, "").partition(" ")
    supervisor = int(pid) if host == os.uname().nodename else None
    if pid:  # MPICH's launcher gives up on a standard input that comes faster than it is read
        os.environ[STANDARD_INPUT] = f"/proc/{pid}/fd/0" if supervisor else ""
    if control or can_resume or launch.needs_mpi():
        _look_for_requests()
        # Python runs no handler while a rank waits in MPI, but it does write the signal here.
        caught, catching = os.pipe()
        for end in (caught, catching):
            os.set_blocking(end, False)
        signal.set_wakeup_fd(catching, warn_on_full_buffer=False)
        threading.Thread(target=_watch, args=(timeout, supervisor, caught), daemon=True).start()


def note_stage(stage: Path) -> None:
    """Tell the supervisor what to clear away if this attempt is killed."""
    if control:
        with contextlib.suppress(OSError), (control / STAGES).open("ab") as journal:
            journal.write(bytes(stage) + b"\0")


def note_segments() -> None:
    """The same for MPICH's shared memory, which it removes only in an orderly end."""
    if control and launch.launched_rank() == 0:
        with contextlib.suppress(OSError):
            mapped = re.findall(r"/dev/shm/mpich_\w+", Path("/proc/self/maps").read_text())
            (control / SEGMENTS).write_text("\n".join(mapped))


def _look_for_requests() -> None:
    if control and launch.launched_rank() == 0:
        with contextlib.suppress(OSError):
            files_of(control, len(launch.restarts()))[1].touch()
            if (control / STOP).exists():
                signals.ask(signal.SIGUSR1)
                (control / TERMINATE).unlink()  # if there is one, and so only once
                os.kill(os.getpid(), signal.SIGTERM)  # fatal, unless the job can resume


def _watch(timeout: float, supervisor: int | None, caught: int) -> None:
    # Ticks, not the clock, so that a job which was suspended as a whole goes on.
    seen, ticks, deadline = 0, 0, math.inf
    while True:
        time.sleep(TICK_SECONDS)
        _look_for_requests()
        if supervisor and not _exists(supervisor):
            _end()
        count = launch.waiting.count
        seen, ticks = count, ticks + 1 if count == seen and count % 2 else 0
        with contextlib.suppress(BlockingIOError):
            if signal.SIGTERM in os.read(caught, 4096) and not control:
                deadline = min(deadline, time.monotonic() + signals.GRACE_SECONDS)
        if time.monotonic() > deadline:
            status.report(outcome="interrupted", exit=128 + signal.SIGTERM)
            _end(128 + signal.SIGTERM)
        if timeout and ticks * TICK_SECONDS > timeout:
            status.report(outcome="timed-out", exit=1)
            if not control:
                print(f"bsp: error: a rank did not answer for {timeout:g} s", file=sys.stderr)
            _end()


def _exists(pid: int) -> bool:
    import psutil

    try:
        return bool(psutil.Process(pid).status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False


def _end(code: int = 1) -> NoReturn:
    """Without MPI's shutdown, which would wait. The launcher then ends the other ranks."""
    sys.stderr.flush()
    os._exit(code)
