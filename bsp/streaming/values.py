"""The values of a `Vertex` class, kept in the store so that a stream can go on from them.

Each snapshot adds the values that may have changed, and now and then all of them replace what is
there. A manifest lists the files, and one rename replaces it. Every method is collective.
"""

import io
import secrets
from pathlib import Path
from typing import Any

import polars as pl

from bsp.errors import InputError
from bsp.partition.exchange.shuffle import homes, shuffle
from bsp.partition.runtime.comm import Comm
from bsp.storage import atomic, manifests, parts, store
from bsp.vertex.incremental import Earlier, IncrementalVertex
from bsp.vertex.references import References

VALUES, MANIFEST = "_values", "manifest.json"
MOST_ADDITIONS = 256  # snapshots in a row that only add files


class SavedValues:
    """Another code, other parameters or another weight make another folder."""

    def __init__(self, comm: Comm, root: Path, program: IncrementalVertex) -> None:
        self.comm, self.root, self.program = comm, root, program
        declaration = program.declaration
        weighs = program.weighs_by_default if program.weight is None else bool(program.weight)
        identity = [declaration.digest(), sorted(declaration.parameters.items()), weighs]
        name = comm.broadcast(f"{program.name}-{References(None, identity).digest[:16]}")
        self.folder = root / VALUES / name
        self._files: list[Any] = []  # each one's name and checksum, the oldest first
        self._rows = self._additions = 0  # since all were written

    def load(self, snapshot: int) -> None:
        """Hand them to the program, whose graph was just built for this snapshot."""
        comm, self._files = self.comm, []
        if not comm.once(self._open):
            return
        manifest = manifests.read(comm, self.folder / MANIFEST, store.FORMAT_VERSION)
        with parts.together(comm):
            tables = [
                pl.read_parquet(io.BytesIO(parts.read(self.folder / name, checksum))).with_columns(
                    _file=number
                )
                for number, (name, checksum) in enumerate(manifest["files"])
                if number % comm.size == comm.rank
            ]
        table = pl.concat(
            [comm.broadcast(tables[0].clear() if tables else pl.DataFrame()), *tables]
        )
        table = shuffle(comm, table, homes(comm, [table["id"]])).sort("_file").drop("_file")
        table = table.filter(pl.col("id").is_last_distinct() & pl.col("_is_alive"))
        weighted = "weight" in self.program.graph.stored.columns
        changed = store.changed_ends(comm, self.root, manifest["snapshot"], snapshot, weighted)
        self.program.earlier = Earlier(table, changed, manifest["snapshot"] == snapshot)

    def _open(self) -> bool:
        """Whether any are saved. On rank 0 only."""
        name, is_pickled = self.program.name, not self.program.declaration.is_typed
        if not self.folder.exists():
            if any(self.folder.parent.glob(f"{name}-*")):
                self.comm.warn(
                    f"{name} has other code or parameters than before, so its values start afresh"
                )
            self.folder.mkdir(0o700 if is_pickled else 0o777, parents=True)
        if is_pickled and not atomic.is_private(self.folder):
            raise InputError(
                f"others can write to {self.folder}, and the values there are pickled, so they "
                "could run their code. Delete it to start afresh, or if you trust it, chmod go-w"
            )
        return (self.folder / MANIFEST).exists()

    def save(self, snapshot: int) -> None:
        comm, program = self.comm, self.program
        is_due = self._rows > program.graph.num_vertices or self._additions >= MOST_ADDITIONS
        table = program.changed_values(everything := is_due or not self._files)
        name = f"{snapshot:09}-{comm.rank}-{secrets.token_hex(6)}"
        with (
            comm.together(),
            parts.writing(self.folder / f"{name}.parquet", is_summed=True) as file,
        ):
            table.write_parquet(file, compression="snappy", statistics=False)
        self._files = ([] if everything else self._files) + comm.gather(
            (f"{name}.parquet", file.crc32)
        )
        self._rows = 0 if everything else self._rows + comm.total(table.height)
        self._additions = 0 if everything else self._additions + 1
        manifest = {"version": store.FORMAT_VERSION, "snapshot": snapshot, "files": self._files}
        manifests.write(comm, staged := self.folder / f"{name}.json", manifest)
        comm.once(self._commit, staged, everything)

    def _commit(self, staged: Path, tidies: bool) -> None:
        atomic.sync(self.folder)
        staged.replace(self.folder / MANIFEST)
        atomic.sync(self.folder)
        listed = {MANIFEST, *(name for name, _ in self._files)}
        for path in list(self.folder.iterdir()) if tidies else ():
            if path.name not in listed:
                path.unlink()
