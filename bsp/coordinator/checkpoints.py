"""One run's checkpoints. docs/formats.md describes the files. Every method is collective."""

import contextlib
import re
import secrets
from pathlib import Path
from typing import Any

from bsp.coordinator import state as states
from bsp.coordinator import status
from bsp.coordinator.folder import Folder
from bsp.engine.loop import Resume
from bsp.engine.state import State
from bsp.graph.data import GraphData
from bsp.partition.exchange.placement import Placement
from bsp.storage import atomic, manifests, parts

FORMAT_VERSION = 2
KEPT = 2
NAME = re.compile(r"run-(\d+)-step-(\d+)-[0-9a-f]{8}")
MANIFEST = "checkpoint.json"
FILE = re.compile(rf"\d{{5,}}\.part|{re.escape(MANIFEST)}")

Identity = dict[str, Any]


def _difference(theirs: Identity, ours: Identity) -> str:
    if theirs["program"] != ours["program"]:
        return f"another program, {theirs['program']}"
    if theirs["graph"] != ours["graph"]:
        return "another input"
    for name in theirs["parameters"] | ours["parameters"]:
        was, now = (identity["parameters"].get(name, ["unset"]) for identity in (theirs, ours))
        if was != now:
            return f"other parameters: {name} was {was[0]}, and is now {now[0]}"
    return "another version of the program's code, or one run by another Python"


class Checkpoints:
    """`whole` names those that are known to be good, the oldest first."""

    def __init__(self, folder: Folder, graph: GraphData, identity: Identity, pickles: bool) -> None:
        self.folder, self.comm, self.graph, self.identity = folder, graph.comm, graph, identity
        # A run that this process has completed is only asked for again.
        self.run = 1 + [*folder.finished, identity].index(identity)
        self.names = [n for n in folder.names(NAME) if int(n.split("-")[1]) == self.run]
        self.intact: list[str] = []
        if pickles:
            folder.require_private(self.names)

    def newest(self) -> Resume | None:
        """Roll back to the newest whole checkpoint, if there is one."""
        readable = {name: found for name in self.names if (found := self._manifest(name))}
        for manifest in readable.values():
            if manifest["identity"] != self.identity:
                difference, ranks = (
                    _difference(manifest["identity"], self.identity),
                    len(manifest["parts"]),
                )
                if self.run > 1 and ranks != self.comm.size:
                    difference += (
                        f" (if the script computes with floats, resume it with -n {ranks})"
                    )
                raise self.folder.refusal(difference)
        self.intact = list(readable)
        while self.intact:
            name, comm = self.intact[-1], self.comm
            manifest, path = readable[name], self.folder.path / name
            mine = list(enumerate(manifest["parts"]))[comm.rank :: comm.size]
            try:
                with parts.together(comm):
                    read = [states.read(path / f"{n:05}.part", crc, manifest) for n, crc in mine]
            except parts.Damaged as error:
                self._pass_over(self.intact.pop(), error)
                continue
            were = len(manifest["parts"]), Placement.from_json(manifest["ranges"])
            state = states.rehome(self.graph, read, were == (comm.size, self.graph.ids.placement))
            state.scalars = manifest["scalars"]
            comm.note(f"resuming from superstep {manifest['supersteps']:,} in {self.folder.shown}")
            self._report(manifest["supersteps"])
            return Resume(manifest["supersteps"], manifest["active"], state)
        return None

    def _manifest(self, name: str) -> dict[str, Any] | None:
        if self.comm.once(_own_files, path := self.folder.path / name):
            try:
                return manifests.read(self.comm, path / MANIFEST, FORMAT_VERSION)
            except parts.Damaged as error:
                self._pass_over(name, error)
        return None

    def _pass_over(self, name: str, cause: object) -> None:
        self.comm.warn(f"passing over the damaged checkpoint {self.folder.shown / name}: {cause}")

    def write(self, supersteps: int, active: int, state: State) -> None:
        comm = self.comm
        name = f"run-{self.run:04}-step-{supersteps:012}-{comm.broadcast(secrets.token_hex(4))}"
        with atomic.staging(comm, self.folder.path / name, 0o700) as stage:
            comm.once((staged := stage / "checkpoint").mkdir, 0o700)
            with comm.together():
                checksum = states.write(staged / f"{comm.rank:05}.part", self.graph.keys, state)
            manifest = {
                "version": FORMAT_VERSION,
                "identity": self.identity,
                "supersteps": supersteps,
                "active": active,
                "scalars": state.scalars,
                "arrays": list(state.arrays),
                "tables": list(state.tables),
                "ranges": self.graph.ids.placement.cuts,
                "parts": comm.gather(checksum),
            }
            manifests.write(comm, staged / MANIFEST, manifest)
            self.folder.require_held()
            atomic.commit(comm, {staged: self.folder.path / name})
        self.intact = [*self.intact, name][-KEPT:]
        for old in self.names if comm.rank == 0 else ():
            if old not in self.intact:
                _remove(self.folder.path / old)
        self.names = list(self.intact)
        self._report(supersteps)

    def _report(self, supersteps: int) -> None:
        status.report(self.comm.rank == 0, progress=f"run {self.run} superstep {supersteps}")

    def finish(self) -> None:
        if self.identity not in self.folder.finished:
            self.folder.finished.append(self.identity)


def _own_files(checkpoint: Path) -> list[Path]:
    try:
        return [path for path in checkpoint.iterdir() if FILE.fullmatch(path.name)]
    except NotADirectoryError:
        return []


def _remove(checkpoint: Path) -> None:
    """Anything else that a user has put into it stays."""
    with contextlib.suppress(OSError):
        for path in _own_files(checkpoint):
            path.unlink()
        checkpoint.rmdir()
