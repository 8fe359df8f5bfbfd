"""Machine code on disk, under a digest of all that it was made from.

One rank of each kind of processor reads or compiles it, and hands it to the others.
"""

import contextlib
import functools
import hashlib
import os
import pickle
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numba.core import serialize
from numba.core.compiler import CompileResult
from numba.core.registry import cpu_target
from numba.core.runtime import rtsys

from bsp.errors import CompileError
from bsp.partition.runtime.comm import Comm
from bsp.storage.atomic import is_private
from bsp.vertex.compiled.frame import CodeSpec
from bsp.vertex.references import References

MOST_FILES = 500  # the oldest go
_loaded: dict[str, Any] = {}


def folder() -> Path:
    if chosen := os.environ.get("BSP_CACHE_DIR"):
        return Path(chosen).expanduser()
    return Path(os.environ.get("XDG_CACHE_HOME") or "~/.cache").expanduser() / "bsp"


@functools.cache
def _own_digest() -> str:
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


def _digest(spec: CodeSpec) -> str:
    declaration, machine = spec.declaration, cpu_target.target_context.codegen().magic_tuple()
    reductions = [declaration.combiner, *(r for _, r in declaration.aggregators.values())]
    parts = (
        *(_own_digest(), sys.version, numba.__version__, np.__version__, repr(machine)),
        *(
            declaration.references.digest,
            repr(declaration.references.places),
            list(declaration.aggregators),
        ),
        [reduction and (reduction.name, reduction.function) for reduction in reductions],
        *(repr(spec.frame), spec.constants, spec.flavor, spec.names),
        *(spec.new_ids, spec.reads, spec.unwraps, declaration.phase, declaration.has_envelopes),
        *(spec.spreads, spec.shares, spec.fold),
    )
    return References(None, parts).digest[:40]


def machine_code(comm: Comm, spec: CodeSpec) -> Callable[[int], None]:
    """Collective. The entry point for a class."""
    digest = _digest(spec)
    digests = comm.gather(digest)
    if not comm.total(digest not in _loaded):
        return _loaded[digest].entry_point  # type: ignore[no-any-return]
    code, refusal = None, None
    if digests.index(digest) == comm.rank:
        try:
            code = _read(digest) or _compile(spec, digest)
        except CompileError as error:
            refusal = str(error)
    if refusals := [text for text in comm.gather(refusal) if text]:
        raise CompileError(refusals[0])
    arrived = comm.exchange_objects([code if theirs == digest else None for theirs in digests])
    if digest not in _loaded and arrived:
        rtsys.initialize(cpu_target.target_context)
        _loaded[digest] = CompileResult._rebuild(
            cpu_target.target_context, *pickle.loads(arrived[0])
        )
    elif digest not in _loaded:
        _compile(spec, digest)
    return _loaded[digest].entry_point  # type: ignore[no-any-return]


def _compile(spec: CodeSpec, digest: str) -> bytes | None:
    from bsp.vertex.compiled.build import Build  # slow to import

    result = Build(spec, digest).compile()
    _loaded.setdefault(digest, result)
    if result.library.has_dynamic_globals:  # it holds addresses of this process's arrays
        return None
    code: bytes = serialize.dumps(result._reduce())
    with contextlib.suppress(OSError):  # the job does not need the cache
        _write(digest, code)
    return code


def _read(digest: str) -> bytes | None:
    path = folder() / f"{digest}.code"
    with contextlib.suppress(OSError):
        if is_private(path.parent) and is_private(path):
            stored = path.read_bytes()
            if hashlib.sha256(stored[32:]).digest() == stored[:32]:
                return stored[32:]
    return None


def _write(digest: str, code: bytes) -> None:
    folder().mkdir(0o700, parents=True, exist_ok=True)
    if not is_private(folder()):
        return
    with tempfile.NamedTemporaryFile(dir=folder(), suffix=".tmp", delete=False) as file:
        file.write(hashlib.sha256(code).digest() + code)
    Path(file.name).replace(folder() / f"{digest}.code")
    ours = sorted(folder().glob("[0-9a-f]" * 40 + ".code"), key=lambda path: path.stat().st_mtime)
    for path in ours[:-MOST_FILES]:
        path.unlink()
