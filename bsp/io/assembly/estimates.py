"""The least memory that an input takes, known before it is read."""

from collections.abc import Sequence

from bsp.graph.build import ENDS
from bsp.io.schema.layout import Layout
from bsp.partition.adjacency import build
from bsp.partition.runtime import memory
from bsp.partition.runtime.comm import Comm

SAMPLE_BYTES = 1 << 16


def require_room(comm: Comm, layouts: Sequence[Layout]) -> None:
    """Collective. A compressed file does not tell its size, and is checked as it comes."""
    if not any(layout.vertices or layout.size > SAMPLE_BYTES for layout in layouts):
        return
    with comm.together():
        own = [
            (_rows(layout), _property_bytes(layout)) for layout in layouts[comm.rank :: comm.size]
        ]
    rows, properties = comm.totals([sum(x for x, _ in own), sum(x * y for x, y in own)])
    vertices = max(layout.vertices or 0 for layout in layouts)
    size = build.least_bytes(rows, vertices, properties) // comm.size
    what = f"about {rows:,} rows" if rows > vertices else f"{vertices:,} vertices"
    memory.require(comm, size, f"reading {what}")


def _property_bytes(layout: Layout) -> int:
    """Of one row. The ends are among the edges' bytes, since strings are numbered."""
    if not layout.is_text:
        columns = zip(layout.names, layout.dtypes, strict=True)
        return memory.row_bytes({name: dtype for name, dtype in columns if name not in ENDS})
    return 8 * max(len(layout.names) - 2, 0)


def _rows(layout: Layout) -> int:
    if not layout.is_text:
        return layout.size
    if layout.streamed or layout.size <= SAMPLE_BYTES:
        return 0
    with layout.path.open("rb") as file:  # the first lines are often the shortest
        file.seek((layout.size - SAMPLE_BYTES) // 2)
        sample = file.read(SAMPLE_BYTES)
    return layout.size * len(list(filter(bytes.strip, sample.split(b"\n")[1:-1]))) // SAMPLE_BYTES
