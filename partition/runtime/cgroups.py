"""The limits that a batch system or a container puts on this process. Imports nothing heavy."""

from collections.abc import Iterator
from pathlib import Path

ROOT, MEMBERSHIP = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")


def files(controller: str, name: str) -> Iterator[Path]:
    """The files of this name in the process's group and in those above. Version 2 has no named
    controllers, so there `controller` is empty."""
    lines = MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else []
    for _, controllers, path in (line.split(":", 2) for line in lines):
        if controller in controllers.split(","):
            own = ROOT / controllers / path.lstrip("/")
            yield from filter(Path.exists, (folder / name for folder in (own, *own.parents)))
