"""`bsp slurm`: one of the batch scripts in slurm/, filled in for a command."""

import re
import shlex
import sys
from argparse import Namespace
from importlib import resources

from bsp.cli.options.job import check_ranks
from bsp.cli.parser import SBATCH_OPTIONS, build_parser
from bsp.errors import InputError
from bsp.partition.runtime import cores

PLACE = "{}"
WRITTEN = ("output", "graph_output", "stats", "report", "checkpoint", "status")


def script(options: Namespace) -> str:
    words = options.words[options.words[:1] == ["--"] :]
    words = words[words[:1] == ["bsp"] :]
    if not words or words[0] == "slurm":
        raise InputError(
            "name the command to run, as in `bsp slurm run tunkrank edges.csv -o scores.csv`"
        )
    values = options.sweep.split(",") if options.sweep is not None else []
    commands = [[word.replace(PLACE, value) for word in words] for value in values] or [words]
    parsed = [build_parser().parse_args(command) for command in commands]
    for one in parsed:  # a mistake should not wait in the queue
        check_ranks(Namespace(**vars(one) | {"ranks": 1}), is_launched=False)  # the script adds -n
        if one.command == "run" and ".py" not in one.algorithm:
            from bsp.cli import parameters

            parameters.calls_for(one)
    ranks = parsed[0].ranks if options.ntasks is None else options.ntasks
    if ranks is not None and (ranks < 1 or parsed[0].ranks not in (None, ranks)):
        raise InputError("give one number of ranks, from 1 up")
    settings: dict[str, object] = {
        name: getattr(options, name.replace("-", "_")) for name in SBATCH_OPTIONS
    }
    settings["ntasks"] = ranks
    settings["cpus-per-task"] = _cpus(options.cpus_per_task, options.threads, parsed[0].threads)
    kind = "requeue" if getattr(parsed[0], "checkpoint", None) else "job"
    if values:
        _check_sweep(words, parsed)
        kind, settings["array"], words = "sweep", f"0-{len(values) - 1}", [options.sweep, *words]
    elif kind == "requeue" and parsed[0].status:
        raise InputError("leave --status out: the script keeps that file itself")

    advice = _advice(options, parsed, settings)
    text = (resources.files("bsp.slurm") / f"{kind}.sbatch").read_text()
    text = re.sub(r"(?m)^#   sbatch .*\n", "", text)
    for name, value in settings.items():
        if value is not None:
            text = _with_setting(text, name, str(value))
    filled = f"{advice}bsp=({shlex.quote(sys.executable)} -P -m bsp)\nset -- {shlex.join(words)}\n"
    return text.replace("bsp=(bsp)\n", filled)


def _advice(options: Namespace, parsed: list[Namespace], settings: dict[str, object]) -> str:
    """Add the layout to the settings, if it is asked for. Return a comment for the script."""
    if not options.advise:
        if (options.size, options.host_cores, options.host_memory) != (None, None, None):
            raise InputError("--size, --host-cores and --host-memory need --advise")
        return ""
    if any(settings[name] is not None for name in ("ntasks", "cpus-per-task", "mem")):
        raise InputError("--advise chooses the ranks, the threads and the memory: leave them out")
    from bsp.cli.layout import advised

    layout, reason = advised(options, parsed)
    settings.update(layout)
    print(f"bsp: {reason}", file=sys.stderr)
    return f"# Advised {reason}.\n"


def _cpus(*asked: int | str | None) -> int | None:
    """A rank gets as many cores as it has threads, and the other way round."""
    counts = {int(x) if str(x).isdecimal() else x for x in asked if x is not None}
    if len(counts) > 1:
        raise InputError("give one number for --threads and --cpus-per-task")
    return cores.checked(counts.pop(), "--threads or --cpus-per-task") if counts else None


def _check_sweep(words: list[str], parsed: list[Namespace]) -> None:
    if not any(PLACE in word for word in words):
        raise InputError("put {} in the command where the value goes, as in --param p={}")
    for name in (*WRITTEN, *["store"] * (parsed[0].command == "stream")):
        paths = [path for one in parsed if (path := getattr(one, name, None)) not in (None, "-")]
        if len(set(paths)) < len(paths):
            raise InputError(
                f"the jobs of the sweep would all write {paths[0]}: put {{}} in its name"
            )


def _with_setting(text: str, name: str, value: str) -> str:
    # sbatch reads these lines itself, by rules that are not the shell's.
    if not re.fullmatch(r"[\w.,:+@=-]+", value):
        raise InputError(f"--{name} takes letters, digits and .,:+@=- only, not {value!r}")
    text = re.sub(rf"(?m)^#SBATCH --{name}=.*\n", "", text)
    return text.replace("set -u\n", f"#SBATCH --{name}={value}\nset -u\n", 1)
