"""The picture that users hold."""

import io
from pathlib import Path
from typing import IO, TYPE_CHECKING

from bsp.errors import InputError
from bsp.partition.runtime import progress
from bsp.partition.runtime.comm import Comm
from bsp.pictures import layout
from bsp.pictures.sketch import Sketch
from bsp.public import Public
from bsp.storage import atomic, parts
from bsp.storage.paths import PathLike

if TYPE_CHECKING:
    from matplotlib.figure import Figure

METADATA: dict[str, dict[str, str | None]] = {".png": {}, ".svg": {"Date": None}}
NOTEBOOK_DPI = 96


def check(comm: Comm, path: PathLike | None, needs_layout: bool = False) -> None:
    """Collective. Refuses what could not be drawn or written, before a job computes."""
    if needs_layout:
        comm.once(lambda: bool(layout.library()))
    if path is not None:
        if Path(path).suffix.lower() not in METADATA:
            raise InputError(f"a picture's name ends in .png or .svg, and {str(path)!r} does not")
        atomic.check_file(comm, Path(path).expanduser())


class Picture(Public):
    """A drawing of a graph, from `Graph.plot`. A notebook shows it.

    Attributes:
        caption: The line at its foot, which says how much of the graph it shows.
        figure: The Matplotlib figure, for changes of your own. It is None except on rank 0.
    """

    def __init__(self, comm: Comm, sketch: Sketch, title: str | None, seed: int) -> None:
        self._comm, self.caption = comm, sketch.caption
        self.figure: Figure | None = None
        with progress.task(comm, "drawing"), comm.together():
            if comm.rank == 0:
                from bsp.pictures import draw  # the other ranks need no Matplotlib

                with draw.styled():
                    self.figure = draw.figure_of(sketch, draw.places_of(sketch, seed), title)

    def write(self, path: PathLike) -> None:
        """Write the picture, of 1920 by 1080 pixels or as vectors. Every rank must call this.

        Args:
            path: A name that ends in `.png` or `.svg`.

        Example:
            >>> picture = bsp.from_edges([(1, 2), (2, 3)]).plot()
            >>> picture.write("path.svg")
        """
        comm, file = self._comm, Path(path).expanduser()
        check(comm, path)
        with atomic.staging(comm, file) as stage:
            with comm.together():
                if comm.rank == 0:
                    with parts.writing(stage / "picture") as output:
                        self._save(output, file.suffix.lower())
            atomic.commit(comm, {stage / "picture": file})

    def _save(self, output: IO[bytes], suffix: str, dpi: int | None = None) -> None:
        from bsp.pictures import draw

        assert self.figure is not None
        with draw.styled() as warnings:
            self.figure.savefig(output, format=suffix[1:], dpi=dpi, metadata=METADATA[suffix])
        if suffix == ".png" and any("missing from font" in str(x.message) for x in warnings):
            self._comm.warn("the font lacks some letters of this picture; a .svg file has them all")

    def _repr_png_(self) -> bytes | None:
        if self.figure is None:
            return None
        self._save(output := io.BytesIO(), ".png", NOTEBOOK_DPI)
        return output.getvalue()

    def __repr__(self) -> str:
        return f"<bsp.Picture: {self.caption}>"
