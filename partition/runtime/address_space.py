"""Living within `ulimit -v`, which counts memory that is only reserved. Imports nothing heavy."""

import resource

M_ARENA_MAX = -8  # glibc's name for the setting
ARENAS = 2


def limit() -> int | None:
    """The bytes that this process may reserve."""
    most = resource.getrlimit(resource.RLIMIT_AS)[0]
    return None if most == resource.RLIM_INFINITY else most


def share_arenas() -> None:
    """glibc reserves 64 MiB for each thread, of which Polars starts some for each core."""
    if limit() is not None:
        import ctypes

        if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
            mallopt(M_ARENA_MAX, ARENAS)
