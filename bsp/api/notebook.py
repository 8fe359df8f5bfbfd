"""A notebook whose cells run on many ranks. Each rank is an engine of ipyparallel."""

import json
import queue
import re
import secrets
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import suppress
from numbers import Integral
from pathlib import Path
from typing import Any

from bsp.coordinator import cells, launcher
from bsp.errors import InputError, brief, require
from bsp.extras import optional
from bsp.partition.runtime import cores, launch
from bsp.words import counted

LOOPBACK = "127.0.0.1"
POLL_SECONDS = 0.02
SIGNAL_SECONDS = 0.5  # an interrupt is repeated, since a rank may be between two statements
OUTPUT_SECONDS = 5.0  # the longest wait for output that is on its way when a cell has ended
LOG_LINES = 15
CHATTER = re.compile(r"\[(IPController|KernelNanny|IPEngine\S* (?!CRITICAL))")
ENGINE = ("--mpi", "--timeout=30", "--log-level=WARN", "--IPEngine.wait_for_url_file=120")
INTERFACES = (  # each tells a part of some MPI library where to listen
    *("UCX_NET_DEVICES", "FI_TCP_IFACE", "FI_SOCKETS_IFACE"),
    *("OMPI_MCA_oob_tcp_if_include", "PRTE_MCA_prte_if_include"),
)
NO_SOCKETS = {"OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,vader"}  # but shared memory

_running: "list[Engines]" = []


class CellError(RuntimeError):
    """A cell failed on the ranks. IPython shows their traceback in place of this one's."""

    def __init__(self, summary: str, traceback: list[str]) -> None:
        super().__init__(summary)
        self._render_traceback_ = lambda: traceback or [summary]


@brief
def start_engines(
    ranks: int, *, threads: int | None = None, slurm: str | None = None, address: str | None = None
) -> "Engines":
    """Start ranks for this notebook. Each cell that begins with `%%bsp` then runs on all of them.

    The ranks keep their variables between cells, and `bsp` is already imported there. An error or
    an interrupt ends only the cell. Ranks from an earlier call are stopped first. This needs the
    extra `[notebook]`, and MPI.

    Args:
        ranks: How many.
        threads: For each rank; by default its share of the cores.
        slurm: Ask Slurm for an allocation, with these options of `salloc`, such as
            `"--nodes=2 --time=1:00:00"`, and wait for it. Leave it out within an allocation.
        address: The name or IPv4 address of this host, by which ranks on other hosts reach it.
            By default the notebook listens on loopback only. `slurm` needs it.

    Returns:
        The running engines. They end with their `stop`, or with the notebook's kernel.

    Example:
        >>> engines = bsp.start_engines(4)  # doctest: +SKIP

        Outside a notebook it is refused:

        >>> bsp.start_engines(4)
        Traceback (most recent call last):
        bsp.errors.InputError: start_engines is for a notebook. For a script, use ...
    """
    is_count = isinstance(ranks, Integral) and 1 <= ranks <= launch.MOST_RANKS
    require(is_count, "ranks", f"a whole number from 1 to {launch.MOST_RANKS:,}", ranks)
    if (
        shell := sys.modules["IPython"].get_ipython() if "IPython" in sys.modules else None
    ) is None:
        raise InputError("start_engines is for a notebook. For a script, use `bsp launch -n RANKS`")
    optional("ipyparallel", "notebook")
    variables = launcher.environment()
    if threads is not None:
        variables[cores.CHOSEN] = str(cores.checked(threads, "threads"))
    command = launcher.find_launcher()
    if address is None:
        if slurm is not None or variables.get("SLURM_JOB_NUM_NODES", "1") != "1":
            raise InputError(
                "other nodes cannot reach this notebook on loopback. Give this host's name on the "
                f"cluster's own network, such as address={socket.gethostname()!r}"
            )
        variables = dict.fromkeys(INTERFACES, socket.if_indextoname(1)) | NO_SOCKETS | variables
        if "BSP_LAUNCHER" not in variables:  # MPICH's usual one listens on every interface
            command[0] = shutil.which(f"{command[0]}.gforker") or command[0]
    elif slurm is not None:
        command = [*_allocation(ranks, threads, slurm), *command]
    command += ["-n", str(ranks), *launcher.carrying(variables)]
    try:
        with socket.socket() as trial:
            trial.bind((address or LOOPBACK, 0))
            ip = trial.getsockname()[0]
    except OSError as error:
        raise InputError(f"{address!r} is not an address of this host: {error.strerror}") from None
    for earlier in list(_running):
        earlier.stop()
    engines = Engines(int(ranks), command, variables, ip)

    def magic(line: str, cell: str) -> None:
        """Run this cell on all the ranks."""
        require(not line.strip(), "%%bsp", "alone on its line", line)
        engines.run(cell)

    shell.register_magic_function(magic, "cell", "bsp")
    return engines


def _allocation(ranks: int, threads: int | None, options: str) -> list[str]:
    require(isinstance(options, str), "slurm", "a text of salloc's options", options)
    if not shutil.which("salloc"):
        raise InputError("slurm= needs Slurm's salloc, which was not found on this host")
    cpus = [f"--cpus-per-task={threads}"] if threads else []
    return ["salloc", "--job-name=bsp-notebook", f"--ntasks={ranks}", *cpus, *shlex.split(options)]


def _controller_settings(ip: str) -> str:
    """Messages are signed. Under CURVE, a peer that lacks the keys cannot listen either."""
    settings = {
        "Session.key": secrets.token_hex().encode(),
        "IPController.enable_curve": True,
        "IPController.ip": ip,
        "IPController.location": ip,
        "HeartMonitor.period": 1000,  # milliseconds; an engine counts only after some beats
        "HeartMonitor.max_heartmonitor_misses": 60,
    }
    return "".join(f"c.{name} = {value!r}\n" for name, value in settings.items())


class Engines:
    """The ranks of a notebook, which `bsp.start_engines` starts.

    `engines["name"]` fetches a variable from rank 0, and `engines["name"] = value` sets one on
    every rank. That suits small values, such as a gathered table, and not a graph.
    """

    def __init__(self, ranks: int, command: list[str], variables: dict[str, str], ip: str) -> None:
        self.ranks = ranks
        self._client: Any = None
        self._output = queue.SimpleQueue[dict[str, Any]]()
        # Private, and in the home folder, which other hosts see. The keys lie only there.
        home = optional("IPython.paths", "notebook").get_ipython_dir()
        folder = Path(tempfile.mkdtemp(prefix="bsp-", dir=home))
        self._log = tempfile.TemporaryFile("a+", errors="replace")  # noqa: SIM115
        python, profile = [sys.executable, "-P", "-m"], f"--profile-dir={folder}"
        self._keeper = subprocess.Popen(
            [*python, "bsp.coordinator.keeper", folder],
            stdin=subprocess.PIPE,
            stdout=self._log,
            stderr=self._log,
            env=variables,
            text=True,
            start_new_session=True,  # the notebook's interrupt goes to its whole process group
        )
        _running.append(self)
        try:
            (folder / "ipcontroller_config.py").write_text(_controller_settings(ip))
            self._start(*python, "ipyparallel.controller", profile, "--nodb", "--usethreads")
            files = [folder / f"security/ipcontroller-{x}.json" for x in ("client", "engine")]
            self._wait(lambda: all(x.exists() and x.stat().st_size for x in files))
            self._client = self._connect(files[0])
            self._start(*command, *python, "ipyparallel.engine", profile, *ENGINE)
            self._wait(lambda: len(self._client.ids) == ranks)
            self._wait((ready := self._view().apply_async(cells.set_up)).ready)
            ready.get()
        except BaseException:
            self.stop()
            raise

    def _start(self, *command: str) -> None:
        """An empty command ends all."""
        with suppress(BrokenPipeError):
            print(json.dumps(command), file=self._keeper.stdin, flush=True)

    def _connect(self, file: Path) -> Any:
        client = optional("ipyparallel", "notebook").Client(str(file), timeout=60)
        create = client.create_message_futures

        def listening(*args: Any, **kwargs: Any) -> Any:
            """A callback that was added after sending could miss the first output."""
            futures = create(*args, **kwargs)
            futures[0].iopub_callbacks.append(self._output.put)
            return futures

        client.create_message_futures = listening
        return client

    def _view(self) -> Any:
        if self not in _running:
            raise InputError("these engines have stopped. Start others with bsp.start_engines")
        self._wait(lambda: True)
        return self._client[:]

    def _wait(self, is_done: Callable[[], object]) -> None:
        while self._keeper.poll() is None:
            if is_done():
                return
            time.sleep(POLL_SECONDS)
        self._log.seek(0)
        lines = [x for x in self._log if x.strip() and not CHATTER.search(x)]
        self.stop()
        text = "the engines have ended: they could not start, a rank died, or their time is up"
        raise CellError(f"{text}\n{''.join(lines[-LOG_LINES:])}".rstrip(), [])

    def run(self, source: str) -> None:
        """Run code on every rank and show rank 0's output, as a `%%bsp` cell does.

        Args:
            source: Python, as in a cell.

        Example:
            >>> engines.run("graph = bsp.read('edges.csv')")  # doctest: +SKIP
        """
        interrupts, due = list[int](), 0.0

        def is_done() -> bool:
            nonlocal due
            self._relay(result.msg_ids[0])
            if interrupts and time.monotonic() >= due:
                self._client.send_signal(int(signal.SIGINT), block=False)
                due = time.monotonic() + SIGNAL_SECONDS
            return bool(result.ready()) or len(interrupts) > 1

        # If it raised here, only some ranks might get the cell.
        earlier = signal.signal(signal.SIGINT, lambda number, _: interrupts.append(number))
        try:
            result = self._view().apply_async(cells.run, source)
            self._wait(is_done)
        finally:
            signal.signal(signal.SIGINT, earlier)
        if not result.ready():
            text = "the ranks are still busy. Later cells wait for them; engines.stop() ends them"
            raise CellError(f"KeyboardInterrupt: {text}", [])
        if not result.successful():  # an engine has died, and the others are of no use
            self._start()
            self._wait(lambda: False)
        result.wait_for_output(OUTPUT_SECONDS)
        self._relay(result.msg_ids[0])
        if interrupts:
            raise CellError(
                "KeyboardInterrupt: the ranks have stopped, and keep their variables", []
            )
        if failures := {rank: x for rank, x in enumerate(result.get()) if x}:
            causes = [rank for rank, x in failures.items() if x.is_cause] or list(failures)
            summary, traceback, _ = failures[causes[0]]
            if len(causes) < self.ranks:
                traceback.append(f"(on rank {causes[0]}; {len(causes)} of {self.ranks} failed)")
            raise CellError(summary, traceback)

    def _relay(self, request: str) -> None:
        """Show what has come in answer to one rank's request."""
        display = optional("IPython.display", "notebook")
        while not self._output.empty():
            message = self._output.get()
            kind, content = message["msg_type"], message["content"]
            if message["parent_header"]["msg_id"] != request:
                continue
            if kind == "stream":
                print(content["text"], end="", file=getattr(sys, content["name"]), flush=True)
            elif kind == "clear_output":
                display.clear_output(content["wait"])
            elif kind in ("execute_result", "display_data", "update_display_data"):
                more = {"transient": content.get("transient"), "update": kind.startswith("update")}
                display.publish_display_data(content["data"], content["metadata"], **more)

    @brief
    def __getitem__(self, name: str) -> Any:
        try:
            return self._view().pull(name, targets=0, block=True)
        except optional("ipyparallel", "notebook").RemoteError as error:
            cause = error.evalue
            if error.ename != "NameError":
                cause += ". A graph or table stays on the ranks: gather() a table in a %%bsp cell"
            raise InputError(f"cannot fetch {name!r}: {cause}") from None

    def __setitem__(self, name: str, value: object) -> None:
        self._view().push({name: value}, block=True)

    def stop(self) -> None:
        """End the ranks, and give back any allocation that was made for them.

        Example:
            >>> engines.stop()  # doctest: +SKIP
        """
        if self in _running:
            _running.remove(self)
            if self._client is not None:
                self._client.close(linger=0)
            with suppress(BrokenPipeError):
                self._keeper.communicate()
            self._log.close()

    def __repr__(self) -> str:
        state = "for cells that begin with %%bsp" if self in _running else "stopped"
        return f"<bsp.Engines: {counted(self.ranks, 'rank')}, {state}>"
