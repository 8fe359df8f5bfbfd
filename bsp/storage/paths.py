"""Every path that a job reads or will write, so that it never writes over its own input.

Readers call `reads` and writers `check`. The command also calls `plan` for its outputs, so that a
clash shows before any work is done. Nothing here is collective: rank 0 keeps the lists.
Imports nothing heavy.
"""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from bsp.errors import InputError

PathLike = str | os.PathLike[str]
Inode = tuple[int, int]  # the same through any link, mount or spelling

DESCRIPTOR = re.compile(r"/dev/(std(in|out|err)|fd/\d+)|/proc/\w+/fd/\d+")
ASIDE = (".", "_")  # how the names start that are no part of a folder of input

_inputs: dict[Inode, Path] = {}
_planned: list[Path] = []
_written: dict[Path, tuple[int, int, int]] = {}  # the job's outputs: inode, and time of change


def reads(paths: Iterable[PathLike]) -> None:
    """Note files, and folders that are read whole. A path that does not exist is passed over."""
    given = (Path(path).expanduser().absolute() for path in paths if path)
    new = {inode: x for x in given if (inode := _inode(x)) and _inputs.get(inode) != x}
    _inputs.update(new)
    for output in _planned if new else ():
        check(output)


def plan(*outputs: PathLike) -> None:
    """Note what the job will write later, each path once."""
    for output in (Path(output).expanduser() for output in outputs):
        check(output)
        if any(output.resolve() == other.resolve() for other in _planned):
            raise InputError(f"will not write over {output}: this job would write it twice")
        _planned.append(output)


def keeps(*folders: PathLike) -> None:
    """Refuse a folder of checkpoints or snapshots that an output would replace."""
    for folder in (Path(folder).expanduser() for folder in folders):
        check_outside(folder)
        if output := next((x for x in _planned if folder.resolve().is_relative_to(x.resolve())), 0):
            raise InputError(f"will not write over {output}: this job keeps {folder} there")


def check(output: Path) -> None:
    """Refuse an output that is an input, holds one, or would become part of one."""
    if DESCRIPTOR.fullmatch(str(output)):  # a link, perhaps to the job's log
        raise InputError(f"will not write over {output}: name a file, or for a table give -")
    for path in (output, *output.rglob("*")) if output.is_dir() else (output,):
        if _is_input(path):
            what = "it" if path == output else path
            raise InputError(
                f"will not write over {output}: this job reads {what}. Choose another name"
            )
    if not (output.exists() and _is_own(output)):
        check_outside(output)


def check_outside(output: Path) -> None:
    """Refuse a place in a folder of input, where the next job would take it for a part."""
    place = output.resolve()
    for entry in (place, *place.parents):
        if entry.name.startswith(ASIDE):
            return
        if _is_input(folder := entry.parent):
            raise InputError(
                f"will not write {'over ' * output.exists()}{output}: this job reads the whole "
                f"folder {folder.name}. Choose a place outside it"
            )


def check_working_folder(folder: Path) -> None:
    """Refuse a folder for the job's own files that is a folder of input, or lies in one."""
    if folder.is_dir() and _is_input(folder):
        raise InputError(f"will not write into {folder}: this job reads it. Choose another folder")
    check_outside(folder)


def wrote(output: Path) -> None:
    """A job may read its own output back, and then write it anew."""
    status = output.stat()
    _written[output.absolute()] = status.st_dev, status.st_ino, status.st_mtime_ns


def _inode(path: Path) -> Inode | None:
    try:
        status = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    return status.st_dev, status.st_ino


def _is_input(path: Path) -> bool:
    inode = _inode(path)
    if inode not in _inputs or _inode(_inputs[inode]) != inode:  # a deleted file's is used again
        return False
    path = path.resolve()
    return not any(map(_is_own, (path, *path.parents)))


def _is_own(path: Path) -> bool:
    status = path.stat()
    return (status.st_dev, status.st_ino, status.st_mtime_ns) in _written.values()
