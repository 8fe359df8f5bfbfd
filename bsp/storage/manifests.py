"""The JSON file that describes a stored folder, with a version and a checksum of its own.

Both functions are collective.
"""

import json
import zlib
from pathlib import Path
from typing import Any

from bsp.errors import InputError
from bsp.partition.runtime.comm import Comm
from bsp.storage import parts


def _checksum(manifest: dict[str, Any]) -> int:
    return zlib.crc32(json.dumps(manifest, sort_keys=True).encode())


def write(comm: Comm, path: Path, manifest: dict[str, Any]) -> None:
    """Write rank 0's manifest."""
    with comm.together():
        if comm.rank == 0:
            manifest = json.loads(json.dumps(manifest, default=lambda number: number.item()))
            with parts.writing(path) as file:
                file.write(json.dumps(manifest | {"crc32": _checksum(manifest)}).encode())


def read(comm: Comm, path: Path, newest_version: int) -> dict[str, Any]:
    with parts.together(comm):
        manifest = _parsed(path) if comm.rank == 0 else {}
    manifest = comm.broadcast(manifest)
    if (version := manifest["version"]) > newest_version:
        raise InputError(f"{path.parent} has format version {version}; open it with a newer bsp")
    return manifest


def _parsed(path: Path) -> dict[str, Any]:
    with parts.reading(path) as file:
        content = file.read()
    try:
        manifest: dict[str, Any] = json.loads(content)
        if manifest.pop("crc32") == _checksum(manifest):
            return manifest
    except (ValueError, KeyError, TypeError, AttributeError):
        pass
    raise parts.Damaged(f"{path} is damaged")
