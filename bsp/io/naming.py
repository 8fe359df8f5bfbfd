"""Which columns are the ends of the edges, or the id of the vertices."""

import re
from collections.abc import Sequence

from bsp.errors import InputError
from bsp.io.options import ReadOptions
from bsp.tables import columns

END_WORDS = (
    ({"source", "src"}, {"target", "dst", "dest", "destination", "tgt", "trg"}),
    ({"from"}, {"to"}),
    ({"start"}, {"end"}),
    ({"origin"}, {"dest", "destination"}),
    ({"follower"}, {"followed", "followee", "following"}),
)
# Words that leave an end an end. `valid_from` and `from_date` are something else.
FILLERS = {"id", "node", "nodeid", "vertex", "edge", "e", "v", "key"}
ID_WORDS = {"id", "node", "vertex", "nodeid", "vid"}


def words(name: str) -> set[str]:
    return {word.lower() for word in re.findall(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+", name)}


def usual_ends(names: Sequence[str]) -> tuple[int, int] | None:
    """The places of columns named like source and target."""
    split = [words(name) for name in names]
    for anywhere in (True, False):
        for pair in END_WORDS:
            sources, targets = (
                [(place, w - known) for place, w in enumerate(split) if w & known] for known in pair
            )
            for source, rest in sources:
                for target, other_rest in targets:
                    # Bare `start` and `end` are as often times as they are vertices.
                    plain = rest <= FILLERS and (bool(rest) or "start" not in pair[0])
                    fits = plain if anywhere else {source, target} == {0, 1}
                    if source != target and rest == other_rest and fits:
                        return source, target
    return None


def usual_id(names: Sequence[str]) -> int | None:
    split = [words(name) for name in names]
    exact = [place for place, w in enumerate(split) if w == {"id"}]
    return next(iter(exact or [p for p, w in enumerate(split) if w and w <= ID_WORDS]), None)


def key_places(
    label: str,
    names: Sequence[str],
    is_text: Sequence[bool | None],
    edges: bool,
    options: ReadOptions,
) -> list[int]:
    """The places of the two ends, or of the id. `is_text` is None for a column of both kinds."""
    if options.is_plain:
        return []
    chosen = options.ends if edges else columns.listed(options.id)
    if chosen:
        try:
            places = [names.index(columns.find(column, names)) for column in chosen]
        except InputError as error:
            raise InputError(f"{label}: {error}") from None
        if len(set(places)) < len(places):
            raise InputError(f"{label}: --columns names {names[places[0]]!r} twice")
        return places
    if not edges:
        return [usual_id(names) or 0]
    if len(names) < 2:
        raise InputError(f"{label}: one column, where an edge needs a source and a target")
    if usual := usual_ends(names):
        return list(usual)
    if {is_text[0], is_text[1]} == {True, False}:
        doubt = "one of the first two columns holds text and the other numbers"
    elif (
        len(names) > 2 and words(names[0]) in (set(), {"id"}, {"edge", "id"}) and names[0].isascii()
    ):
        doubt = "the first column seems to number the rows"
    else:
        return [0, 1]
    raise InputError(
        f"{label}: cannot tell which columns are the ends: {doubt}. "
        f"Choose with --columns SRC,DST, by name or position ({', '.join(names)})"
    )


def final_names(names: Sequence[str], places: Sequence[int]) -> tuple[str, ...]:
    """Call the key columns by their standard names, and make the others differ from all."""
    keys = dict(zip(places, ("source", "target") if len(places) == 2 else ("id",), strict=False))
    taken, result = set(keys.values()), []
    for place, name in enumerate(names):
        name = keys.get(place) or columns.unused(name or f"column_{place + 1}", taken)
        taken.add(name)
        result.append(name)
    return tuple(result)
