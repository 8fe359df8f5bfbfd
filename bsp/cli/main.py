"""The entry point: parse, start ranks if asked to, run one command, and set the exit status."""

import contextlib
import gc
import io
import os
import sys
import time
from argparse import Namespace
from pathlib import Path

from bsp import words
from bsp.cli.options import job
from bsp.cli.parser import build_parser
from bsp.coordinator import launcher, signals, status, watchdog
from bsp.errors import InputError, VertexError
from bsp.partition.runtime import cores, launch

# Options that hold for all that the process runs, and the variables that carry them.
SETTINGS = {
    "cache_dir": "BSP_CACHE_DIR",
    "checkpoint": "BSP_CHECKPOINT",
    "checkpoint_every": "BSP_CHECKPOINT_EVERY",
}


def main() -> None:
    signals.listen()
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8")  # like the files, whatever the locale
    words.in_command = True
    options = _parse()
    try:
        sys.exit(_dispatch(options))
    except (InputError, VertexError) as error:
        code = 2 if isinstance(error, InputError) else 1
        text = f"{launch.clear_line()}bsp: error: {error}\n{getattr(error, 'frames', '')}"
        if launch.launched_rank() == 0:
            print(text.rstrip(), file=sys.stderr, flush=True)
            status.report_exit(code)
        _let_rank_0_speak()
        sys.exit(code)
    except signals.Stopped:
        status.report_exit(status.STOPPED)
        raise
    except KeyboardInterrupt:
        status.report_exit(130)
        sys.stderr.flush()
        os._exit(130)  # MPI's shutdown would wait for ranks that are still in a collective
    except MemoryError as error:
        from bsp.partition.runtime.world import leave_together

        leave_together(1, f"bsp: error: out of memory. {error}")
    except Exception as error:
        from bsp.partition.runtime.world import leave_for

        leave_for(error, error.__traceback__)


def _parse() -> Namespace:
    with contextlib.ExitStack() as silence:
        if launch.launched_rank() > 0:
            silence.enter_context(contextlib.redirect_stdout(io.StringIO()))
            silence.enter_context(contextlib.redirect_stderr(io.StringIO()))
        try:
            return build_parser().parse_args()
        except SystemExit:
            _let_rank_0_speak()
            raise


def _let_rank_0_speak() -> None:
    """Launchers end a job at the first rank that fails, perhaps before rank 0 has said why.

    Once MPI is running, its shutdown holds all ranks back. Before that, only a pause can.
    """
    mpi = sys.modules.get("mpi4py.MPI")
    is_held = mpi and mpi.Is_initialized() and mpi.COMM_WORLD.size > 1
    if launch.launched_rank() > 0 and not is_held:
        time.sleep(1)


def _dispatch(options: Namespace) -> int:
    if options.command == "slurm":
        from bsp.cli.slurm import script

        sys.stdout.buffer.write(os.fsencode(script(options)))
        return 0
    is_started = launch.CONTROL in os.environ
    if options.command == "doctor" and options.ranks is None and not launch.needs_mpi():
        with contextlib.suppress(InputError):  # the report says that there is no launcher
            launcher.find_launcher()
            options.ranks = 2
    if not is_started:
        job.check_ranks(options, is_launched=launch.place is not None)
    if options.threads is not None:
        os.environ[cores.CHOSEN] = str(options.threads)
    cores.settle()
    status_file = Path(options.status).expanduser() if options.status else None
    if status_file and not is_started:
        _check_status(status_file, options)
    if options.ranks is not None and not is_started:
        from bsp.coordinator.supervisor import Supervisor

        limits = job.restarts(options), job.timeouts(options)
        return Supervisor(options.ranks, *limits, status_file, options.hosts).run()
    _fix_hash_seed(options)
    can_resume = options.command == "stream" or getattr(options, "checkpoint", None) is not None
    watchdog.start(job.timeouts(options), status_file, can_resume)
    _execute(options)
    return 0


def _check_status(file: Path, options: Namespace) -> None:
    inputs = [*getattr(options, "inputs", ()), *(getattr(options, "vertices", None) or ())]
    try:
        status.check(file, inputs)
    except OSError as error:
        raise InputError(f"{error.filename}: {error.strerror}") from None
    if not os.access(file.parent, os.W_OK | os.X_OK):
        raise InputError(f"cannot write the status to {file}: its folder is missing or read-only")


def _fix_hash_seed(options: Namespace) -> None:
    """Start this process again if it will run a user's code, whose sets must repeat their order."""
    runs_code = options.command == "launch" or ".py" in str(
        [getattr(options, x, "") for x in ("algorithm", "run", "parser")]
    )
    if runs_code and "PYTHONHASHSEED" not in os.environ:
        signals.hold()
        os.execve(sys.executable, sys.orig_argv, os.environ | {"PYTHONHASHSEED": "0"})


def _execute(options: Namespace) -> None:
    """The imports are heavy, so they wait until the ranks are started."""
    from bsp.partition.runtime.world import communicator
    from bsp.storage import atomic

    for name, variable in SETTINGS.items():
        if (value := getattr(options, name, None)) is not None:
            os.environ[variable] = value
    comm = communicator()
    signals.listen()  # again: an MPI library may have taken the signal
    watchdog.watch_hosts(comm, job.timeouts(options).host)
    atomic.on_staging.append(watchdog.note_stage)
    if options.command == "launch":
        from bsp.cli import scripts

        words.in_command = False
        scripts.launch(options.script, options.arguments)
    elif options.command == "doctor":
        from bsp.cli import doctor

        doctor.examine(comm)
    else:
        gc.disable()  # the libraries' objects never die, so no collection need walk them
        from bsp.cli import commands

        gc.freeze()
        gc.enable()
        commands.execute(options)
    comm.total(0)
    if comm.rank == 0:
        status.report_exit(0)
