"""Pickles in checkpoints, which must outlive the moves of bsp's own modules."""

import io
import pickle
import sys
from typing import Any

# Where the public classes were when the first digests were stored.
FIRST_HOMES = {
    **dict.fromkeys(["Aggregator", "Vertex"], "bsp.engine.vertex.base"),
    **dict.fromkeys(["Output", "Program", "State"], "bsp.engine.program"),
    "Combiner": "bsp.kernels.combiners",
    "Id": "bsp.engine.vertex.ids",
    "Spreader": "bsp.engine.spread",
}


def loads(data: bytes) -> Any:
    return _Unpickler(io.BytesIO(data)).load() if b"bsp." in data else pickle.loads(data)


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module.startswith("bsp.") and name in FIRST_HOMES:
            return getattr(sys.modules["bsp"], name)
        if (module, name) == ("bsp.engine.vertex.letters", "Sealed"):
            return _SealedMessage
        return super().find_class(module, name)


class _SealedMessage:
    """Version 1 had a class for a pickled message."""

    def __new__(cls, data: bytes) -> Any:
        return bytearray(pickle.dumps(loads(data)))


def for_digest(thing: Any) -> bytes:
    """A pickle that names bsp's classes by their first homes. It is not to be loaded."""
    if b"bsp" not in (data := pickle.dumps(thing)):
        return data
    _DigestPickler(file := io.BytesIO()).dump(thing)
    return file.getvalue()


class _DigestPickler(pickle._Pickler):
    def save_global(self: Any, thing: Any, name: str | None = None) -> None:
        own = getattr(thing, "__name__", "")
        if own not in FIRST_HOMES or thing is not getattr(sys.modules["bsp"], own):
            super().save_global(thing, name)  # type: ignore[misc]
            return
        self.save(FIRST_HOMES[own])
        self.save(own)
        self.write(pickle.STACK_GLOBAL)
        self.memoize(thing)
