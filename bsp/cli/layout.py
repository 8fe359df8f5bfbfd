"""`bsp slurm --advise`: the nodes, tasks, cores and memory that a command should ask for."""

import re
import subprocess
from argparse import Namespace

from bsp.cli import inputs
from bsp.errors import InputError
from bsp.graph import advice
from bsp.partition.runtime.launch import MOST_RANKS
from bsp.words import counted

COUNT = r"(\d{1,15}(?:\.\d+)?(?:e\d\d?)?)"
MOST_ELEMENTS = 10**15
SINFO_SECONDS = 30
UNKNOWN_MEMORY = 1 << 20  # what Slurm says of a node without RealMemory


def advised(options: Namespace, commands: list[Namespace]) -> tuple[dict[str, object], str]:
    """sbatch's settings, and a sentence on what they rest on."""
    nodes = options.nodes
    if nodes is not None and not (
        re.fullmatch(r"[1-9]\d{0,6}", nodes) and int(nodes) <= MOST_RANKS
    ):
        raise InputError(f"with --advise, --nodes takes one number, not {nodes!r}")
    is_stated = options.host_cores is not None and options.host_memory is not None
    usual = advice.Host(0, 0) if is_stated else _smallest_node(options.partition)
    host = advice.stated_host(options.host_cores, options.host_memory, usual)
    if options.host_memory is None and host.memory == UNKNOWN_MEMORY:
        raise InputError("this Slurm does not know the memory of its nodes: give --host-memory")
    size = _stated(options.size, commands[0]) if options.size is not None else _read(commands)
    layout = advice.layout(size, host, int(nodes) if nodes else None)
    settings: dict[str, object] = {
        "nodes": layout["hosts"],
        "ntasks": layout["hosts"] * layout["ranks_a_host"],
        "ntasks-per-node": layout["ranks_a_host"],
        "cpus-per-task": layout["threads"],
        "mem": advice.as_slurm(layout["memory_bytes"]),
    }
    if usual.memory == UNKNOWN_MEMORY:
        del settings["mem"]  # it would refuse any
    graph = f"{counted(size.vertices, 'vertex')} and {counted(size.edges, 'edge')}"
    return settings, "for {2}, on hosts of {1}: {0}".format(*advice.described(layout), graph)


def _smallest_node(partition: str | None) -> advice.Host:
    """Of that partition, or of the default one. The job may get any of its nodes."""
    mend = "give --host-cores and --host-memory"
    try:
        sinfo = ["sinfo", "--noheader", "--exact", "--format=%P %c %m"]
        told = subprocess.run(sinfo, capture_output=True, text=True, timeout=SINFO_SECONDS).stdout
    except (OSError, subprocess.TimeoutExpired):
        raise InputError(f"cannot ask sinfo for the size of the hosts: {mend}") from None
    nodes = [
        (int(count), int(megabytes) << 20)
        for name, star, count, megabytes in re.findall(r"(?m)^(\S+?)(\*?) (\d+)\+? (\d+)", told)
        if (name in partition.split(",") if partition else star)
    ]
    if not nodes:
        raise InputError(f"sinfo lists no node of the partition {partition or '(default)'}: {mend}")
    return advice.Host(*map(min, zip(*nodes, strict=True)))


def _stated(text: str, command: Namespace) -> advice.Size:
    found = re.fullmatch(f"{COUNT},{COUNT}", text)
    counts = [round(float(count)) for count in found.groups()] if found else [0]
    if not 1 <= min(counts) <= max(counts) <= MOST_ELEMENTS:
        raise InputError(f"--size takes VERTICES,EDGES, such as 4e8,1e10, not {text!r}")
    directed, unweighted = (getattr(command, x, False) for x in ("directed", "unweighted"))
    return advice.size_from_counts(counts[0], counts[1], directed, not unweighted)


def _read(commands: list[Namespace]) -> advice.Size:
    first = commands[0]
    if first.command in ("stream", "snapshots") or "undirected" not in first:
        raise InputError(f"`bsp {first.command}` names no graph to advise on: give --size")
    if any((x.inputs, x.vertices) != (first.inputs, first.vertices) for x in commands):
        raise InputError("the jobs of the sweep read different graphs: give --size of the largest")
    return advice.size_of(inputs.graph(first).data)
