"""Named groups of arrays in one file, which is mapped into memory. Nothing here is collective."""

import mmap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from bsp.partition.adjacency.indexes import Index
from bsp.storage import parts

ALIGNMENT = 64
Listing = dict[str, list[list[Any]]]  # each array's type, shape, offset and CRC-32


def write(path: Path, groups: Mapping[str, Index]) -> Listing:
    """An array that is in several groups is written once."""
    entries: dict[int, list[Any]] = {}
    with parts.writing(path, is_summed=True) as file:
        for array in (array for group in groups.values() for array in group):
            if id(array) not in entries:
                file.write(bytes(-file.size % ALIGNMENT))
                offset, file.crc32 = file.size, 0
                file.write(array.ravel().view(np.uint8))
                entries[id(array)] = [array.dtype.str, array.shape, offset, file.crc32]
    return {name: [entries[id(array)] for array in group] for name, group in groups.items()}


class ArrayFile:
    """The mapping lasts as long as any of its arrays, even if the file is replaced or removed."""

    def __init__(self, path: Path, listing: Listing, is_copied: bool = False) -> None:
        self.path, self.listing = path, listing
        with parts.reading(path) as file:
            is_mapped = not is_copied and file.peek(1)  # an empty file cannot be mapped
            content = mmap.mmap(file.fileno(), 0, prot=mmap.PROT_READ) if is_mapped else file.read()
        self.content = np.frombuffer(content, np.uint8)

    def __getitem__(self, name: str) -> Index:
        """Read-only arrays, not yet verified."""
        try:
            return [
                np.ndarray(y, x, self.content, offset) for x, y, offset, _ in self.listing[name]
            ]
        except (TypeError, ValueError):
            raise parts.Damaged(f"{self.path} is damaged: it is cut short") from None

    def verified(self, name: str) -> Index:
        for array, (*_, crc32) in zip(group := self[name], self.listing[name], strict=True):
            parts.verify_bytes(self.path, array.ravel().view(np.uint8).data, crc32)
        return group
