"""The options for ranks, checkpoints and a job's output."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from bsp.coordinator import intervals
from bsp.coordinator.watchdog import HOST_SECONDS, Timeouts
from bsp.errors import InputError
from bsp.partition.runtime import cores

RESTARTS = 3
LEAST_HOST_SECONDS, MOST_HOST_SECONDS = 2, 86_400
CACHE = "for compiled classes; default: $BSP_CACHE_DIR, else ~/.cache/bsp"


def add_ranks(parser: ArgumentParser, checkpoints: bool) -> None:
    add = parser.add_argument_group("ranks, threads and supervision").add_argument
    add(
        "-n",
        "-np",
        dest="ranks",
        type=int,
        metavar="RANKS",
        help="start so many ranks; not under mpirun",
    )
    add("--threads", type=int, metavar="N", help="in each rank; default: its share of the cores")
    add("--hosts", metavar="A,B,...|FILE", help="with -n; the job outlives the loss of some")
    add(
        "--restarts",
        type=int,
        metavar="N",
        help=f"with -n, after a rank dies; default: {RESTARTS}",
    )
    add("--timeout", metavar="TIME", help="the longest that one rank waits for another")
    add(
        "--host-timeout",
        metavar="TIME",
        help=f"a host that is silent for so long is lost; default: {HOST_SECONDS:g}s",
    )
    add("--status", metavar="FILE", help="write how the job ended, for a batch script")
    if checkpoints:
        add("--checkpoint", metavar="DIR", help="keep checkpoints; the same command resumes")
        add("--checkpoint-every", metavar="N|TIME", help="such as 5 or 10m; default: by their cost")


def add_job(parser: ArgumentParser, output: str | None, needs_output: bool = False) -> None:
    add_ranks(parser, checkpoints=parser.prog.endswith((" run", " summarize")))
    add = parser.add_argument
    if output:
        add("-o", "--output", required=needs_output, metavar="PATH", help=output)
    add("--stats", metavar="FILE", help="write the job's figures as JSON")
    add("--report", metavar="FILE", help="draw them and the result, on one HTML page")
    add("-q", "--quiet", action="store_true", help="show only warnings and errors")


def check_ranks(options: Namespace, is_launched: bool) -> None:
    """Refuse those options of `add_ranks` that are wrong, or would have no effect."""
    if options.threads is not None:
        cores.checked(options.threads, "--threads")
    if options.ranks is None:
        if options.hosts is not None:
            raise InputError("--hosts needs -n, the number of ranks on all of them")
        if options.restarts:
            raise InputError("--restarts needs -n: bsp restarts only the ranks that it has started")
    if options.restarts is not None and options.restarts < 0:
        raise InputError(f"--restarts must be 0 or more, not {options.restarts}")
    if options.restarts and (reason := _why_only_once(options)):
        raise InputError(f"--restarts cannot be used here: {reason}")
    is_alone = options.ranks is None and not is_launched
    if (limits := timeouts(options)).wait and is_alone:
        raise InputError("--timeout limits how long one rank waits for another, so it needs -n")
    if options.host_timeout is not None and limits.host and is_alone:
        raise InputError("--host-timeout is for a job of several ranks, so it needs -n")
    if options.status in ("", "-"):
        raise InputError("--status needs a file")
    if (every := getattr(options, "checkpoint_every", None)) is not None:
        intervals.interval(every)
        if options.checkpoint is None:
            raise InputError("--checkpoint-every needs --checkpoint, a folder")
        if options.command == "summarize":
            raise InputError("summarize is a single step, so it takes no --checkpoint-every")


def timeouts(options: Namespace) -> Timeouts:
    host = HOST_SECONDS if options.host_timeout is None else intervals.seconds(options.host_timeout)
    if host and not LEAST_HOST_SECONDS <= host <= MOST_HOST_SECONDS:
        raise InputError(f"--host-timeout must be 0, or from 2s to 1d, not {options.host_timeout}")
    return Timeouts(None if options.timeout is None else intervals.seconds(options.timeout), host)


def restarts(options: Namespace) -> int:
    if _why_only_once(options):
        return 0
    return RESTARTS if options.restarts is None else int(options.restarts)


def _why_only_once(options: Namespace) -> str | None:
    if options.command == "doctor":
        return "a restart would hide the fault that doctor looks for"
    if getattr(options, "output", None) == "-":
        return "what has gone to standard output cannot be taken back"
    if options.command == "stream" and "-" in options.inputs:
        return "what has come from standard input cannot be read again"
    if options.command == "cube" and options.output:
        cube, *inputs = (Path(x).expanduser().resolve() for x in (options.output, *options.inputs))
        if cube in inputs:
            return "a cube that grows in place might get the same data twice"
    return None
