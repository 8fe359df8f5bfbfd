"""The arrays that a graph builds once, and that a saved graph keeps."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from bsp.kernels.types import Array

Index = Sequence[Array]
# Raise this when the meaning of any index changes. A saved graph's are then built again.
LAYOUT = 1


@dataclass(frozen=True)
class Indexes:
    """Plain arrays by name. Nothing writes to them, since they may be mapped from files.

    They follow from the graph and the number of ranks, and serve any number of threads.
    """

    built: dict[str, Index] = field(default_factory=dict)
    saved: dict[str, Callable[[], Index]] = field(default_factory=dict)  # each opens one
    prefix: str = ""

    def get(self, name: str, build: Callable[[], Index]) -> Index:
        """Collective."""
        name = self.prefix + name
        if name not in self.built:
            self.built[name] = self.saved.get(name, build)()
        return self.built[name]

    def every(self) -> dict[str, Index]:
        """Collective. Those that are built, and those that are saved."""
        return {name: self.get(name, list) for name in sorted({*self.built, *self.saved})}

    def has(self, name: str) -> bool:
        """Whether `get` need not build it."""
        return self.prefix + name in self.built or self.prefix + name in self.saved

    def under(self, name: str) -> "Indexes":
        """A group of these indexes, whose names cannot clash with another group's."""
        return Indexes(self.built, self.saved, f"{self.prefix}{name}/")
