"""Users' ids, and the 64-bit keys that stand for them inside.

Keys are in the same order as ids, so a tie broken by key is broken by id.
"""

from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from bsp.kernels.types import Array, Keys
from bsp.partition.exchange.dictionary import Dictionary
from bsp.partition.exchange.placement import Placement
from bsp.tables import spellings

TOP_BIT = np.uint64(1 << 63)
INTEGER = r"^(0|-?[1-9][0-9]*)$"  # the one spelling that an integer id prints as


@dataclass(frozen=True)
class IdSpace:
    """A signed id is its own key, an unsigned one is shifted down, and a string is coded.

    In equal spaces an id has one key and one owner.
    """

    unsigned: bool = False
    names: Dictionary | None = None
    placement: Placement = field(default_factory=Placement)

    def hashed(self) -> "IdSpace":
        return replace(self, placement=Placement())

    @property
    def dtype(self) -> pl.DataType:
        if self.names is not None:
            return pl.String()
        return pl.UInt64() if self.unsigned else pl.Int64()

    def describe(self) -> str:
        if self.names is not None:
            return "string"
        return "unsigned integer" if self.unsigned else "integer"

    def to_ids(self, keys: pl.Series) -> pl.Series:
        """Collective. Nulls stay null."""
        if self.dtype == pl.Int64:
            return keys
        if self.names is not None:
            return self.names.decode(keys.fill_null(-1).to_numpy()).alias(keys.name)
        return keys.reinterpret(signed=False) ^ pl.Series([TOP_BIT], dtype=pl.UInt64)

    def id_of(self, key: int) -> int | str:
        """Collective, with the same key on every rank."""
        return self.to_ids(pl.Series([key], dtype=pl.Int64)).item()  # type: ignore[no-any-return]

    def to_keys(self, ids: pl.Series) -> tuple[Keys, Array]:
        """Collective. The keys of ids of any type, and flags for those that have one."""
        ids = spellings.stored(ids.alias(""))
        if self.names is not None:
            if ids.dtype == pl.Binary:
                ids = spellings.spelling_of_bytes([ids], self.names.comm.total)(ids)
            texts = ids.cast(pl.String)
            if ids.dtype.is_float() or ids.dtype.is_decimal():  # 2.0 is read as 2, and so as "2"
                texts = spellings.integers(ids).cast(pl.String).fill_null(texts)
            keys = self.names.encode(texts)
            return keys, keys >= 0
        if ids.dtype == self.dtype and not ids.has_nulls():
            return self.integer_keys(ids), np.ones(len(ids), bool)
        if not ids.dtype.is_numeric() and ids.dtype != pl.String:
            return np.zeros(len(ids), np.int64), np.zeros(len(ids), bool)
        numbers = spellings.integers(ids).cast(self.dtype, strict=False)
        return self.integer_keys(numbers.fill_null(0)), numbers.is_not_null().to_numpy()

    def integer_keys(self, ids: pl.Series) -> Keys:
        numbers = ids.cast(self.dtype).to_numpy()
        return (numbers ^ TOP_BIT).view(np.int64) if self.unsigned else numbers


def integer_type(low: int, high: int) -> pl.DataType | None:
    """The 64-bit type that holds the range, if there is one."""
    if low >= -(2**63) and high < 2**63:
        return pl.Int64()
    return pl.UInt64() if low >= 0 and high < 2**64 else None
