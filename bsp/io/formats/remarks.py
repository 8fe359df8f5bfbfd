"""What the comments above an edge list state, as KONECT, SNAP and people write them."""

import re
from collections.abc import Sequence

from bsp.io.schema.layout import Description

KONECT = re.compile(r"%\s*(sym|asym|bip)\s+(\w+)\s*")
SNAP = re.compile(r"(?i)#\s*(un)?directed graph\s*($|[:(])")
KIND_WORDS = {"directed", "undirected", "weighted", "unweighted", "and", "graph", "network"}


def stated(comments: Sequence[str]) -> Description:
    for comment in comments:
        if konect := KONECT.fullmatch(comment):
            sets = ("left", "right") if konect[1] == "bip" else ()
            return Description(keys=(0, 1), weight=2, directed=konect[1] == "asym", sets=sets)
        if snap := SNAP.match(comment):
            return Description(directed=not snap[1])
        words = set(re.findall(r"\w+", comment.lower()))
        if words <= KIND_WORDS and len(words & {"directed", "undirected"}) == 1:
            return Description(directed="directed" in words)
    return Description()
