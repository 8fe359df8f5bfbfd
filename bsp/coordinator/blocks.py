"""The finished blocks of a result that is too large for a checkpoint's state to hold."""

import hashlib
import io
import json
from pathlib import Path
from typing import Self

import numpy as np

from bsp.coordinator import folder
from bsp.coordinator.identity import identity
from bsp.engine.program import Program
from bsp.errors import InputError
from bsp.kernels.types import Keys, Offsets
from bsp.partition.runtime.comm import Comm
from bsp.storage import parts
from bsp.storage.paths import PathLike


class StoredBlocks:
    """A file in the checkpoint folder for each range of rows. The state holds their checksums."""

    def __init__(self, comm: Comm, path: Path) -> None:
        self.comm, self.path = comm, path

    @classmethod
    def of(cls, program: Program, checkpoint: PathLike | None) -> Self | None:
        """Collective. None if the job takes no checkpoints."""
        comm = program.graph.comm
        if (held := folder.leased(comm, checkpoint)) is None:
            return None
        described = json.dumps(identity(program, program.graph, None), sort_keys=True)
        path = held.path / f"blocks-{hashlib.sha256(described.encode()).hexdigest()[:16]}"
        comm.once(path.mkdir, 0o700, exist_ok=True)
        return cls(comm, path)

    def _file(self, rows: range) -> Path:
        return self.path / f"{rows.start}-{rows.stop}.part"

    def write(self, rows: range, block: tuple[Keys, Offsets]) -> list[int]:
        """Collective. The checksums of the ranks that had rows."""
        checksums = []
        with self.comm.together():
            if rows:
                self._file(rows).unlink(missing_ok=True)  # from after the last checkpoint
                with parts.writing(self._file(rows), is_summed=True) as file:
                    for array in block:
                        np.save(file, array)
                checksums.append(file.crc32)
        return self.comm.gather_items(checksums)

    def read(self, rows: range, checksum: int) -> tuple[Keys, Offsets] | None:
        """None if no sound file has just these rows."""
        try:
            stream = io.BytesIO(parts.read(self._file(rows), checksum))
        except InputError:
            return None
        return np.load(stream), np.load(stream)
