"""An exception in an author's code, raised on every rank."""

import traceback
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from bsp.errors import VertexError
from bsp.partition.runtime.world import ending_if_stuck
from bsp.vertex.ids import Ids

OWN_FOLDER = str(Path(__file__).parents[2])


def authors_frames(error: BaseException) -> str:
    """The part of a traceback that an author wrote."""
    frames = getattr(error, "compiled_frames", None) or traceback.extract_tb(error.__traceback__)
    own = (OWN_FOLDER, "<frozen ", *(str(Path(traceback.__file__).parent / "contextlib"),))
    return "".join(traceback.format_list([f for f in frames if not f.filename.startswith(own)]))


def place_number(files: list[str], file: str, line: int) -> int:
    """A line of an author's code as one number above 1, which machine code can return."""
    return 2 + files.index(file) + len(files) * max(line, 0)


def locate(error: Exception, files: list[str], place: int) -> Exception:
    """Give an error from machine code the author's line, and put an index's numbers in words."""
    if type(error) is IndexError and list(map(type, error.args)) == [int, int]:
        error.args = ("index {} is out of range for a length of {}".format(*error.args),)
    if place > 1:
        line, number = divmod(place - 2, len(files))
        frame = traceback.FrameSummary(files[number], line, "compiled code")
        error.compiled_frames = [frame]  # type: ignore[attr-defined]
    return error


class Failure:
    """Holds this rank's first exception until the next barrier."""

    def __init__(self, name: str, ids: Ids) -> None:
        self.name, self.ids, self.comm = name, ids, ids.comm
        self.superstep = 0
        self.error: BaseException | None = None
        self._key: int | None = None
        self._doing = ""

    @contextmanager
    def guard(self, doing: str, key: Callable[[], int | None] | None = None) -> Iterator[None]:
        """`key` tells at which vertex. The block must not communicate."""
        try:
            yield
        except (Exception, SystemExit) as error:
            if self.error is None:
                self.error, self._doing, self._key = error, doing, key() if key else None

    def totals(self, counts: Sequence[int] = ()) -> list[int]:
        """Collective. The sums of the counts, or VertexError if any rank has failed."""
        if self.error is None:
            failed, *sums = self.comm.totals([0, *counts])
        else:
            key, error = self._key, self.error
            known = None if key is None or self.ids.flavor == "string" else np.array([key])
            vertex = None if known is None else self.ids.to_list(known)[0]
            with ending_if_stuck(f"{self._described(vertex)}\n{authors_frames(error)}"):
                failed, *sums = self.comm.totals([1, *counts])
        if failed:
            self._raise()
        return sums

    def _described(self, vertex: object) -> str:
        where = "" if vertex is None else f" at vertex {vertex!r}"
        cause = traceback.format_exception_only(self.error)[0].strip()
        for frame in getattr(self.error, "compiled_frames", ()):
            cause += f" ({Path(frame.filename).name}, line {frame.lineno})"
        return f"{self.name}{self._doing} failed{where} in superstep {self.superstep}: {cause}"

    def _raise(self) -> None:
        reports = self.comm.gather(None if self.error is None else (self._key,))
        rank, (key,) = next((r, report) for r, report in enumerate(reports) if report is not None)
        vertex = None if key is None else self.ids.to_series(np.array([key])).item()
        texts = (self._described(vertex), authors_frames(self.error)) if self.error else ("", "")
        message, frames = self.comm.gather(texts)[rank]
        error = VertexError(message, vertex, self.superstep, frames)
        if self.error is not None and rank == self.comm.rank:
            raise error.with_traceback(self.error.__traceback__)  # for the debugger
        if frames:
            error.add_note(f"On rank {rank}:\n{frames}")
        raise error
