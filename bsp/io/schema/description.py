"""What a file states about its graph. Options overrule it, and it overrules any guess."""

from dataclasses import dataclass, replace

MATRIX_SETS = ("row", "column")


@dataclass(frozen=True, kw_only=True)
class Description:
    """Columns go by their place, from 0. Whatever is left empty, the file does not state."""

    keys: tuple[int, ...] = ()  # the source and the target, or the id
    weight: int | None = None  # from then on called `weight`
    passed_over: tuple[int, ...] = ()  # no columns of the graph, such as row numbers
    directed: bool | None = None
    is_symmetric: bool = False  # a matrix of which each edge stands for two entries
    sets: tuple[str, ...] = ()  # for each key, the set that its ids belong to
    ids: tuple[range, ...] = ()  # for each key, all the ids of its set, with or without edges
    label: str = ""  # of every row

    def over(self, other: "Description") -> "Description":
        """What this states, and in the rest what the other does."""
        return replace(
            other, **{x: y for x, y in vars(self).items() if y != getattr(Description, x)}
        )
