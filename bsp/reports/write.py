"""Writing a report. Every function is collective."""

from pathlib import Path
from typing import Any

from bsp.api.cube import Cuboid
from bsp.api.graph import Graph
from bsp.api.streams import Snapshot
from bsp.engine.stats import Stats, Stopwatch
from bsp.engine.table import Table
from bsp.errors import InputError
from bsp.io.in_memory import collected
from bsp.partition.runtime.comm import Comm
from bsp.reports import digest
from bsp.storage import atomic
from bsp.storage.paths import PathLike

Subject = Table | Graph | Cuboid[Any] | None


def report(subject: Table | Graph | Cuboid[Any] | Snapshot, path: PathLike) -> None:
    """Write one HTML page that shows the results first, and then how the job ran.

    Args:
        subject: A result, a table, a graph, a summary, a cube or a stream's snapshot.
        path: The page. It needs no other file, and runs no script.

    Example:
        >>> graph = bsp.from_edges([(1, 2), (2, 3)])
        >>> bsp.report(bsp.algorithms.pagerank(graph), "run.html")
    """
    subject, destination = collected(subject), Path(path).expanduser()
    if isinstance(subject, Snapshot):
        write(subject.result.frame.comm, subject.stream_stats(), subject.result, destination)
        return
    if isinstance(subject, Table):
        comm, job = subject.frame.comm, "table"
    elif isinstance(subject, Graph):
        comm, job = subject.data.comm, "graph"
    elif isinstance(subject, Cuboid):
        comm, job = subject.comm, "cube"
    else:
        raise InputError(f"report takes a result, a graph or a cube, not {type(subject).__name__}")
    stats = getattr(subject, "stats", None) or Stopwatch(comm).figures(job, {})
    write(comm, stats, subject, destination)


def write(comm: Comm, stats: Stats, subject: Subject, path: Path) -> None:
    atomic.check_file(comm, path)
    condensed, text = digest.of(subject), ""
    if comm.rank == 0:
        from bsp.reports import page  # the other ranks need no Matplotlib

        text = page.render(stats, condensed)
    atomic.write_text(comm, path, text)
