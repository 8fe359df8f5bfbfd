"""`-n`: starting the ranks, and starting them again when one dies. Imports nothing heavy."""

import contextlib
import math
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from types import FrameType

from bsp.coordinator import hosts, launcher, signals, status, watchdog
from bsp.coordinator.watchdog import STAGES, STOP, SUPERVISOR, TERMINATE, Timeouts, files_of, say
from bsp.errors import InputError
from bsp.partition.runtime import launch
from bsp.storage import scratch
from bsp.words import counted

POLL_SECONDS = 0.2
START_SECONDS = 10.0  # allowed beyond the time-out, until rank 0 first answers
LEAVE_SECONDS = 5.0  # for a launcher whose ranks have failed, and a fifth of it once told to go
FINAL = ("done", "bad-input", "error", "interrupted")


class Supervisor:
    """Runs this process's own command on the ranks. They talk through a folder that all can see."""

    def __init__(
        self,
        ranks: int,
        restarts: int,
        limits: Timeouts,
        status_file: Path | None,
        named: str | None,
    ) -> None:
        if launch.place and launch.may_have_peers():
            raise InputError(
                f"-n starts ranks, but this is already a job of {launch.place.ranks or 'several'}. "
                "Leave out either -n or the launcher"
            )
        self.ranks, self.launcher = ranks, launcher.launch_command(ranks)
        self.hosts = None if named is None else hosts.ranks_by_host(named, ranks)
        self.used: dict[str, int] = {}  # those of the hosts that this attempt is on
        self.restarts, self.limits = restarts, limits
        self.probe_seconds = min(limits.host or watchdog.HOST_SECONDS, limits.wait or math.inf)
        self.causes: list[str] = []  # of the restarts so far
        self.status_file = status_file
        self.received: dict[int, float] = {}
        self.is_terminating = False

    def run(self) -> int:
        """Return the job's exit status."""
        for number in (signal.SIGUSR1, signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            if number == signal.SIGUSR1 or signal.getsignal(number) != signal.SIG_IGN:
                signal.signal(number, self._receive)
        try:
            self._publish({"outcome": "running"})
            with _control_folder(self._shared_folder()) as self.control:
                ending = self._attempts()
            self._publish(ending)
        except OSError as error:
            raise InputError(
                f"cannot keep the job's status at {error.filename}: {error.strerror}"
            ) from None
        return int(str(ending["exit"]))

    def _receive(self, number: int, _: FrameType | None) -> None:
        self.received.setdefault(number, time.monotonic())

    def _shared_folder(self) -> Path:
        if self.status_file:
            return self.status_file.parent
        signs = (*signals.BATCH_JOBS, "HYDRA_HOST_FILE", "BSP_LAUNCHER")
        may_span = self.hosts or any(name in os.environ for name in signs)
        return Path.cwd() if may_span and os.access(".", os.W_OK) else Path(tempfile.gettempdir())

    def _publish(self, fields: dict[str, object]) -> None:
        if self.status_file:
            status.write(self.status_file, fields)

    def _attempts(self) -> dict[str, object]:
        ending: dict[str, object] = {}
        for attempt in range(self.restarts + 1):
            if self.hosts and not self._choose_hosts(self.hosts):
                say("error: the launcher can start nothing on any of the hosts; try it by hand")
                return ending | {"outcome": "died", "exit": 1}
            kills = _memory_kills()
            said, code = self._attempt()
            outcome, cause = said.get("outcome"), said.pop("cause", "")
            ending |= said | {"attempts": attempt + 1}
            # A SIGTERM for the ranks alone, like the notice of a pre-emption, is no reason to stop.
            was_asked = said.get("signal") != "SIGTERM" or signal.SIGTERM in self.received
            is_last = was_asked or attempt == self.restarts
            if outcome in FINAL or (outcome == "stopped" and is_last):
                return ending
            if fatal := sorted(self.received.keys() - {signal.SIGUSR1}):
                return ending | {"outcome": "interrupted", "exit": 128 + fatal[0]}
            if outcome == "stopped":
                cause = "the ranks were told to terminate"
            elif not cause and _memory_kills() > kills:
                cause = "a rank died as this host ran out of memory"
            cause = cause or f"a rank died (the launcher's status was {code})"
            self.causes.append(cause)
            if attempt < self.restarts:
                say(f"{cause}; restart {attempt + 1} of {self.restarts}")
                # Only with --hosts can the launcher be told to leave one out.
                is_in_doubt = outcome == "host-lost" and not self.hosts
                if is_in_doubt and not hosts.can_start(self.launcher, self.probe_seconds):
                    say("error: the launcher no longer reaches all of the job's hosts")
                    return ending
        say(f"error: {cause}, and no restart is left")
        return ending | {"outcome": "died", "exit": 1}

    def _choose_hosts(self, every: dict[str, int]) -> bool:
        """Go on with those that answer, each with its own share of the ranks."""
        if not (left := hosts.answering(every, self.probe_seconds)):
            return False
        self.used = left
        self.ranks = ranks = sum(left.values())
        self.launcher = launcher.launch_command(ranks, left)
        if lost := [host for host in every if host not in left]:
            news = f"no answer from {', '.join(lost)}, so going on with {counted(ranks, 'rank')}"
            say(news)
            self.causes[-1:] = [f"{cause}: {news}" for cause in self.causes[-1:]]
        return True

    def _attempt(self) -> tuple[dict[str, str], int]:
        self.said, self.beat = files_of(self.control, len(self.causes))
        environment = launcher.shielded_daemons() | launcher.environment()
        environment |= {
            launch.RANKS: str(self.ranks),
            launch.CONTROL: str(self.control),
            SUPERVISOR: f"{os.getpid()} {os.uname().nodename}",
            launch.RESTARTS: ";".join(self.causes),
            "BSP_TERMINAL": str(int(sys.stderr.isatty())),
        }
        start = [*self.launcher, *launcher.carrying(environment)] if self.launcher else []
        command = [*start, sys.executable, "-P", "-m", "bsp", *sys.argv[1:]]
        # A launcher reads its standard input, which would eat the lines of a calling `while read`.
        stdin = subprocess.DEVNULL if self.launcher else None
        self._pass_on_signals()
        # Slurm sends SIGTERM to every process, and Open MPI's launcher would then kill the ranks.
        with signals.blocking_termination():
            process = subprocess.Popen(command, env=environment, stdin=stdin)
        with process:
            try:
                verdict = self._watch(process)
            finally:
                if process.poll() != 0:
                    self._clear_away(process)
        said = status.read(self.said)
        if said.get("outcome") not in (*FINAL, "stopped"):
            said |= verdict
        if not process.returncode and said.get("outcome") == "running":  # it left by os._exit
            said |= {"outcome": "done", "exit": "0"}
        return said, process.returncode

    def _pass_on_signals(self) -> None:
        """By files, which reach rank 0 whatever the launcher does with a signal."""
        if signal.SIGTERM in self.received and not self.is_terminating:
            self.is_terminating = True
            (self.control / TERMINATE).touch()
        if self.received.keys() & {signal.SIGUSR1, signal.SIGTERM}:
            (self.control / STOP).touch()

    def _watch(self, process: subprocess.Popen[bytes]) -> dict[str, str]:
        """Wait until the attempt ends or must be ended. Return why, if no rank could say so."""
        beat, silence, lingering, watched = None, -START_SECONDS, 0.0, list[str]()
        patrol = hosts.Patrol(self.used if self.limits.host else {}, self.probe_seconds)
        while not _has_ended(process):
            self._pass_on_signals()
            said = status.read(self.said)
            if self.received.keys() & {signal.SIGINT, signal.SIGHUP}:
                break
            terminated = self.received.get(signal.SIGTERM, math.inf)
            if time.monotonic() > terminated + signals.GRACE_SECONDS:
                break
            lingering += POLL_SECONDS * (said.get("outcome") not in (None, "running", "done"))
            if lingering > LEAVE_SECONDS:
                break
            silence += POLL_SECONDS
            with contextlib.suppress(OSError), self.beat.open() as file:
                if beat != (beat := os.fstat(file.fileno()).st_mtime_ns):
                    silence = -1.0  # some file systems keep whole seconds
                watched = file.read().split()
            # A rank on this host would outlive any other host, and report its loss.
            has_witness = os.uname().nodename in watched
            patrol.tick(POLL_SECONDS, not has_witness and (not watched or silence > 0))
            if patrol.lost and not has_witness:
                return {"outcome": "host-lost", "cause": f"the host {patrol.lost[0]} fell silent"}
            if silence > (longest := self.limits.longest_wait(has_witness or bool(patrol.hosts))):
                return {"outcome": "timed-out", "cause": f"a rank did not answer for {longest:g} s"}
        return {}

    def _clear_away(self, process: subprocess.Popen[bytes]) -> None:
        """End all that the attempt started on this host, and remove its unfinished output."""
        import psutil

        process.send_signal(signal.SIGHUP)  # lets the launcher end the ranks on other hosts
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(LEAVE_SECONDS / 5)
        process.kill()
        process.wait()
        for other in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                if other.environ().get(launch.CONTROL) == str(self.control):
                    other.kill()
                    deadline = time.monotonic() + LEAVE_SECONDS
                    while other.status() != psutil.STATUS_ZOMBIE and time.monotonic() < deadline:
                        time.sleep(0.005)
        if (journal := self.control / STAGES).exists():
            _discard(Path(os.fsdecode(path)) for path in journal.read_bytes().split(b"\0")[:-1])
            journal.unlink()


@contextlib.contextmanager
def _control_folder(parent: Path) -> Iterator[Path]:
    """If this process is killed, the next job here removes it."""
    label = f"bsp-job-{os.environ.get('SLURM_JOB_ID') or os.urandom(4).hex()}"
    (folder := parent.absolute() / scratch.new_name(label)).mkdir(0o700)
    try:
        with scratch.alive(folder):
            _discard(scratch.abandoned(folder))
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _discard(stages: Iterable[Path]) -> None:
    for stage in filter(Path.exists, stages):
        from bsp.storage.atomic import discard

        discard(stage)


def _has_ended(process: subprocess.Popen[bytes]) -> bool:
    for _ in range(20):  # `wait` with a time-out naps for up to 50 ms at a time
        if process.poll() is not None:
            return True
        time.sleep(POLL_SECONDS / 20)
    return False


def _memory_kills() -> int:
    """How many processes Linux has killed for lack of memory, a cgroup's or the host's."""
    with contextlib.suppress(OSError):
        return int(
            dict(map(str.split, Path("/proc/vmstat").read_text().splitlines())).get("oom_kill", 0)
        )
    return 0
