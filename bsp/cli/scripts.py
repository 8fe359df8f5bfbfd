"""Running users' files: a script on every rank, or a class for `bsp run`."""

import inspect
import linecache
import os
import runpy
import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any

import bsp
from bsp.coordinator.folder import leased
from bsp.errors import InputError, unknown
from bsp.partition.runtime.world import communicator, leave_for, leave_together
from bsp.storage import paths


def launch(script: str, arguments: list[str]) -> None:
    """Collective. Like `python SCRIPT`, but only rank 0 prints, and no rank is left waiting."""
    comm = communicator()
    with comm.together():
        Path(script).open("rb").close()
        paths.reads([script])
    leased(comm, None)
    if comm.rank > 0:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    sys.argv = [script, *arguments]
    sys.path.insert(0, str(Path(script).resolve().parent))
    try:
        runpy.run_path(script, run_name="__main__")
    except SystemExit as leaving:
        code = leaving.code
        if code:
            message = None if isinstance(code, int) else str(code)
            leave_together(code if isinstance(code, int) else 1, message)
    except Exception as error:
        trace = error.__traceback__
        while trace and trace.tb_frame.f_code.co_filename != script:
            trace = trace.tb_next
        leave_for(error, trace)


def load_class(named: str) -> Any:
    """Collective. The class in `FILE.py:CLASS`, or the only one that `FILE.py` defines."""
    file, _, name = (named, "", "") if named.endswith(".py") else named.rpartition(":")
    with communicator().together():
        module = _load(Path(file))
    programs = {
        key: member
        for key, member in vars(module).items()
        if isinstance(member, type)
        and issubclass(member, bsp.Vertex | bsp.Program)
        and member not in (bsp.Vertex, bsp.Program)
    }
    if not name and len(programs) == 1:
        return next(iter(programs.values()))
    if not name:
        raise InputError(
            f"name a class, as in {file}:CLASS; there are: {', '.join(programs) or 'none'}"
        )
    if name not in programs:
        raise unknown(f"subclass of bsp.Vertex in {file} called", name, programs)
    return programs[name]


def load_function(named: str) -> Any:
    """Collective. The function in `FILE.py:FUNCTION`."""
    file, _, name = named.rpartition(":")
    with communicator().together():
        if not file:
            raise InputError(f"name a function as FILE.py:FUNCTION, not {named!r}")
        functions = {x: y for x, y in vars(_load(Path(file))).items() if inspect.isfunction(y)}
    if name not in functions:
        raise unknown(f"function in {file} called", name, functions)
    return functions[name]


def _load(path: Path) -> ModuleType:
    # From the source: a .pyc file is taken for fresh if an edit keeps the size and the second.
    source = path.read_bytes()
    module = ModuleType(f"{path.stem}_" if path.stem in sys.modules else path.stem)
    module.__file__, sys.modules[module.__name__] = str(path), module
    sys.path.insert(0, folder := str(path.resolve().parent))
    earlier = set(sys.modules)
    try:
        exec(compile(source, path, "exec"), vars(module))
    except SyntaxError as error:
        raise InputError(f"{error.filename}, line {error.lineno}: {error.msg}") from None
    except (Exception, SystemExit) as error:
        line = [
            n for f, n in traceback.walk_tb(error.__traceback__) if f.f_globals is vars(module)
        ][-1]
        text = linecache.getline(str(path), line).strip()
        raise InputError(
            f"{path}, line {line}: {type(error).__name__}: {error}\n    {text}"
        ) from None
    imported = (
        getattr(sys.modules[name], "__file__", None) for name in sys.modules.keys() - earlier
    )
    paths.reads([path, *(file for file in imported if file and file.startswith(folder))])
    return module
