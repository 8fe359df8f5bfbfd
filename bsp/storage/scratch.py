"""Hidden folders that a later job can clear away if their maker is killed.

A folder's name tells its machine and process, and its maker touches it every second. Nothing here
is collective. Imports nothing heavy.
"""

import os
import re
import secrets
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bsp.storage import lease

NAME = re.compile(r"\.(?P<label>.*)\.(?P<machine>[0-9a-f]{8})-(?P<pid>\d+)-[0-9a-f]{8}\.tmp", re.S)
LABEL_BYTES = 150  # a file's name has at most 255


def label_of(folder: Path) -> str:
    return folder.name[1:].rsplit(".", 2)[0]


def labelled(parent: Path, label: re.Pattern[str]) -> list[Path]:
    """All with such a label, dead or alive, whichever version of bsp made them."""
    return [folder for folder in parent.glob(".*.*.tmp") if label.fullmatch(label_of(folder))]


def _machine() -> str:
    return f"{zlib.crc32(repr(lease.machine()).encode()):08x}"


def new_name(label: str) -> str:
    label = os.fsencode(label)[:LABEL_BYTES].decode(errors="ignore")
    return f".{label}.{_machine()}-{os.getpid()}-{secrets.token_hex(4)}.tmp"


@contextmanager
def alive(folder: Path) -> Iterator[None]:
    """Show other hosts that the folder is in use."""
    released = lease.keep_touching(folder)
    try:
        yield
    finally:
        released.set()


def is_abandoned(other: Path, own: Path) -> bool:
    """`own` is a living folder beside it, whose time is the file server's. Hosts' clocks differ."""
    found = NAME.fullmatch(other.name)
    if found and found["machine"] == _machine():
        return not lease.is_running(int(found["pid"]))
    try:
        return lease.touched(own) - lease.touched(other) > lease.LEASE_SECONDS
    except FileNotFoundError:
        return True
    except PermissionError:  # another user's
        return False


def abandoned(own: Path) -> list[Path]:
    """The folders beside this one that dead jobs made.

    A job on another host may only be suspended, so it is left alone unless it has the same label.
    """
    try:
        names = [NAME.fullmatch(name) for name in os.listdir(own.parent)]  # noqa: PTH208
    except PermissionError:  # a folder may take files, and yet not be listed
        return []
    label, machine = label_of(own), _machine()
    others = (x[0] for x in names if x and (x["label"] == label or x["machine"] == machine))
    return [x for x in map(own.with_name, others) if x != own and is_abandoned(x, own)]
