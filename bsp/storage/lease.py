"""One live job a folder, on any hosts and without file locks. Nothing here is collective.

Leases are numbered files, made exclusively, and the highest holds. Its holder touches it every
second. A lease is dead if its process is, or, on another host, once the touching has stopped.
"""

import contextlib
import json
import os
import re
import threading
import time
from pathlib import Path
from typing import Any

from bsp.errors import InputError
from bsp.partition.runtime.launch import CONTROL

NAME = re.compile(r"claim-(\d+)\.json")
TOUCH_SECONDS = 1.0
LEASE_SECONDS = 20.0


def machine() -> list[str]:
    """What must be equal for a process id to mean the same."""
    parts = [os.uname().nodename]
    with contextlib.suppress(OSError):
        parts.append(Path("/proc/sys/kernel/random/boot_id").read_text().strip())
        parts.append(str(Path("/proc/self/ns/pid").readlink()))
    return parts


def _claims(folder: Path) -> dict[int, Path]:
    return {int(m[1]): path for path in folder.iterdir() if (m := NAME.fullmatch(path.name))}


def touched(path: Path) -> float:
    descriptor = os.open(path, os.O_RDONLY)  # opening makes NFS ask the server
    try:
        return os.fstat(descriptor).st_mtime
    finally:
        os.close(descriptor)


def keep_touching(path: Path) -> threading.Event:
    """Until the event is set."""

    def touch() -> None:
        while not released.wait(TOUCH_SECONDS):
            with contextlib.suppress(OSError):
                os.utime(path)

    released = threading.Event()
    threading.Thread(target=touch, daemon=True).start()
    return released


class Lease:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.holder = {"machine": machine(), "pid": os.getpid(), "age": _start_of(os.getpid())}
        self.holder["job"] = os.environ.get(CONTROL)
        while True:
            earlier = _claims(folder)
            self.number = max(earlier, default=0) + 1
            self.path = folder / f"claim-{self.number}.json"
            with contextlib.suppress(FileExistsError, FileNotFoundError):
                if earlier:
                    self._refuse_if_live(earlier[self.number - 1])
                self._create()
                break
        for path in earlier.values():
            path.unlink(missing_ok=True)
        self._released = keep_touching(self.path)

    def _create(self) -> None:
        file = self.path.open("x")
        try:
            with file:
                json.dump(self.holder, file)
        except OSError as error:
            self.path.unlink()
            raise OSError(error.errno, error.strerror, str(self.folder)) from None

    def _refuse_if_live(self, path: Path) -> None:
        try:
            other: dict[str, Any] = dict(json.loads(path.read_text()))
        except (ValueError, TypeError):  # not yet written, or never
            other = {}
        if other.get("job") and other["job"] == self.holder["job"]:
            return  # an attempt that this job's supervisor has ended
        if other.get("machine") == self.holder["machine"]:
            is_live = is_running(other["pid"], other["age"])
        else:
            is_live = self._is_touched(path)
        if is_live:
            where = f" (process {other['pid']} on {other['machine'][0]})" if "pid" in other else ""
            raise InputError(
                f"{self.folder} is in use by another job{where}: give each job a folder of its own"
            )

    def _is_touched(self, path: Path) -> bool:
        os.utime(self.folder)  # the file server's clock: hosts' clocks may differ
        before = touched(path)
        wait = LEASE_SECONDS - max(self.folder.stat().st_mtime - before, 0)
        deadline = time.monotonic() + max(wait, 2 * TOUCH_SECONDS + 0.5)
        while time.monotonic() < deadline:
            time.sleep(0.1)
            if touched(path) != before:
                return True
        return False

    @property
    def holds(self) -> bool:
        """False if the folder was deleted, or taken while this job was stopped or cut off."""
        try:
            is_mine: bool = json.loads(self.path.read_text()) == self.holder
            return is_mine and max(_claims(self.folder)) == self.number
        except (FileNotFoundError, ValueError):
            return False

    def release(self) -> None:
        self._released.set()
        with contextlib.suppress(OSError):  # the next job will find that this one has died
            if self.holds and self.holder["pid"] == os.getpid():
                self.path.unlink()


def _start_of(pid: int) -> int | None:
    """Seconds after boot, which a change of the clock does not move. None if it has ended."""
    import psutil

    with contextlib.suppress(psutil.NoSuchProcess):
        if (process := psutil.Process(pid)).status() != psutil.STATUS_ZOMBIE:
            return round(process.create_time() - psutil.boot_time())
    return None


def is_running(pid: int, start: int | None = None) -> bool:
    found = _start_of(pid)
    return found is not None and (start is None or abs(found - start) <= 2)
