"""A rank's side of supervision: threads that give up on lost peers. Imports nothing heavy."""

import contextlib
import math
import os
import signal
import sys
import threading
import time
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, NoReturn

from bsp.coordinator import signals, status
from bsp.errors import InputError
from bsp.partition.runtime import launch

if TYPE_CHECKING:
    from bsp.coordinator.ring import Link
    from bsp.partition.runtime.comm import Comm

SUPERVISOR = "BSP_SUPERVISOR"  # its `pid host`
STOP, TERMINATE, STAGES = "stop", "terminate", "stages"  # files in its folder
STANDARD_INPUT = "BSP_STANDARD_INPUT"  # the supervisor's; empty if that is on another host
TICK_SECONDS = 0.1
HOST_SECONDS = 30.0
# A wait of this length ends a job whose hosts are not watched. Otherwise it only brings a warning.
LONG_SECONDS = 1800.0
REPORT_SECONDS = 5  # for a rank to say that a host is lost, before it is ended anyway


class Timeouts(NamedTuple):
    """In seconds, and 0 is none."""

    wait: float | None  # of one rank for another; None if the user has set none
    host: float  # of a host's silence

    def longest_wait(self, is_watched: bool) -> float:
        return (LONG_SECONDS * (not is_watched) if self.wait is None else self.wait) or math.inf


control: Path | None = None
_is_watched = False  # whether a lost host would be noticed
_links: "list[Link]" = []
_ended: list[str] = []  # the hosts of the neighbours that have exited


def files_of(folder: Path, attempt: int) -> tuple[Path, Path]:
    """Its status, and rank 0's heartbeat, which lists the hosts once they are watched.

    Ranks on a host that was cut off may outlive their attempt.
    """
    return folder / f"status-{attempt}", folder / f"beat-{attempt}"


def start(timeouts: Timeouts, status_file: Path | None, can_resume: bool) -> None:
    """Call it once, in each rank of a command."""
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
        threading.Thread(target=_watch, args=(timeouts, supervisor, caught), daemon=True).start()


def watch_hosts(comm: "Comm", seconds: float) -> None:
    """Collective. From now on, end the job if a host is silent for so long."""
    global _is_watched
    if not seconds:
        return
    hosts = comm.gather(os.uname().nodename)
    # On one host, the launcher of `-n` sees a rank die.
    if len(set(hosts) if control else hosts) > 1:
        from bsp.coordinator import ring

        try:
            _links.extend(ring.join(comm, hosts, seconds))
        except InputError as error:
            if comm.rank == 0:
                say(f"warning: a lost host may go unnoticed for long, since {error}")
            return
    _is_watched = True
    for link in _links:
        threading.Thread(target=_listen, args=[link], daemon=True).start()
    if control and comm.rank == 0:
        with contextlib.suppress(OSError):
            files_of(control, len(launch.restarts()))[1].write_text("\n".join(set(hosts)))


def note_stage(stage: Path) -> None:
    """Tell the supervisor what to clear away if this attempt is killed."""
    if control:
        with contextlib.suppress(OSError), (control / STAGES).open("ab") as journal:
            journal.write(bytes(stage) + b"\0")


def _look_for_requests() -> None:
    if control and launch.launched_rank() == 0:
        with contextlib.suppress(OSError):
            files_of(control, len(launch.restarts()))[1].touch()
            if (control / STOP).exists():
                signals.ask(signal.SIGUSR1)
                (control / TERMINATE).unlink()  # if there is one, and so only once
                os.kill(os.getpid(), signal.SIGTERM)  # fatal, unless the job can resume


def _listen(link: "Link") -> None:
    from bsp.kernels.primitives import alarms

    if (heard := alarms.wait(link.connection.fileno(), REPORT_SECONDS)) < 0:
        pair = " and ".join(sorted([os.uname().nodename, link.host]))
        _give_up("host-lost", f"the hosts {pair} lost contact")
    if heard:  # another rank has given up, and has said why
        _end()
    _ended.append(link.host)


def _watch(timeouts: Timeouts, supervisor: int | None, caught: int) -> None:
    # Ticks, not the clock, so that a job which was suspended as a whole goes on.
    seen, ticks, deadline = (0, 0), 0, math.inf
    while True:
        time.sleep(TICK_SECONDS)
        _look_for_requests()
        if supervisor and not _exists(supervisor):
            _end()
        now = launch.waiting.count, len(_ended)
        seen, ticks = now, ticks + 1 if now == seen and now[0] % 2 else 0
        with contextlib.suppress(BlockingIOError):
            if signal.SIGTERM in os.read(caught, 4096) and not control:
                deadline = min(deadline, time.monotonic() + signals.GRACE_SECONDS)
        if time.monotonic() > deadline:
            status.report(outcome="interrupted", exit=128 + signal.SIGTERM)
            _end(128 + signal.SIGTERM)
        if _ended and ticks * TICK_SECONDS > timeouts.host:
            _give_up("died", f"a rank on {_ended[0]} has died")
        if ticks * TICK_SECONDS > (longest := timeouts.longest_wait(_is_watched)):
            _give_up("timed-out", f"a rank did not answer for {longest:g} s")
        if ticks == round(LONG_SECONDS / TICK_SECONDS) and launch.launched_rank() < 2:
            say(
                f"warning: rank {launch.launched_rank()} has waited {LONG_SECONDS:g} s for "
                "another, which may be slow or stuck. --timeout sets a limit"
            )


def _give_up(outcome: str, cause: str) -> NoReturn:
    """Any rank may speak for the job then, and keeps what rank 0 has said."""
    if not control:
        say(f"error: {cause}")
    said = status.read(status.path) if status.path else {}
    if said.get("outcome", "running") == "running":
        status.report(True, **said | {"outcome": outcome, "exit": "1", "cause": cause})
    _end()


def say(message: str) -> None:
    print(f"{launch.clear_line()}bsp: {message}", file=sys.stderr, flush=True)


def _exists(pid: int) -> bool:
    import psutil

    try:
        return bool(psutil.Process(pid).status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False


def _end(code: int = 1) -> NoReturn:
    """Without MPI's shutdown, which would wait. The word goes round the ring, since a launcher
    cannot end the ranks of a host that it does not reach."""
    sys.stderr.flush()
    for link in _links:
        with contextlib.suppress(OSError):
            link.connection.send(b"!")
    os._exit(code)
