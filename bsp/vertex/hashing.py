"""`bsp.hash64` in plain Python. `compiled/hashing.py` gives the same numbers."""

import struct

import numpy as np

from bsp.kernels.primitives.ids import hashed_runs

WORD = 2**64 - 1
NAN_BITS = 0x7FF8 << 48
STEP, FIRST, SECOND = 0x9E3779B97F4A7C15, 0xBF58476D1CE4E5B9, 0x94D049BB133111EB  # SplitMix64


def hash64(x: int | float | str, seed: int = 0) -> int:
    """Hash a number or an id, alike in every run, on any ranks, compiled or interpreted.

    Args:
        x: A number of at most 64 bits, or a string id. Equal numbers have equal hashes.
        seed: A whole number. Each gives another hash function.

    Returns:
        A whole number from 0 up to 2^63, whose 63 bits all look random.

    Example:
        >>> bsp.hash64(7) == bsp.hash64(7.0) != bsp.hash64(7, seed=1)
        True
        >>> 0 <= bsp.hash64("ann") < 2**63
        True
    """
    if not isinstance(seed, int | np.integer):
        raise TypeError(f"the seed of hash64 is a whole number, not {seed!r}")
    return _mixed(word_of(x) ^ _mixed(word_of(seed))) >> 1


def word_of(x: object) -> int:
    """The 64 bits that stand for a number or a string."""
    x = x.item() if isinstance(x, np.generic) else x
    if isinstance(x, str):
        text = np.frombuffer(x.encode(), np.uint8)
        return int(hashed_runs(text, np.array([len(text)], np.uint32))[0]) & WORD
    if not isinstance(x, int | float):
        raise TypeError(f"hash64 takes a number or an id, not {x!r}")
    if -(2**63) <= x < 2**64 and x == int(x):
        return int(x) & WORD
    if isinstance(x, int):
        raise OverflowError(f"hash64 takes at most 64 bits, and {x} has more")
    return NAN_BITS if x != x else int.from_bytes(struct.pack("<d", x), "little")


def _mixed(x: int) -> int:
    x = x + STEP & WORD
    x = (x ^ x >> 30) * FIRST & WORD
    x = (x ^ x >> 27) * SECOND & WORD
    return x ^ x >> 31
