"""The headers of Neo4j's import files, such as `:START_ID(Actor),role,:END_ID(Movie),:TYPE`."""

import re
from collections.abc import Sequence

from bsp.io.schema.layout import Description

FIELD = re.compile(r"(.*?):(ID|(?i:START_ID|END_ID)|IGNORE|LABEL|TYPE)(?:\((.*)\))? *(\{.*\})?")
ARRAY = re.compile(r":\w+\[\]$")


def stated(header: Sequence[str]) -> Description:
    """It has two keys for a file of relationships, and one for a file of nodes."""
    marked = [(place, m) for place, field in enumerate(header) if (m := FIELD.fullmatch(field))]
    roles = {m[2].upper(): (place, m[3] or "") for place, m in reversed(marked)}
    wanted = ("START_ID", "END_ID") if {"START_ID", "END_ID"} <= roles.keys() else ("ID",)
    keys = [roles[role] for role in wanted if role in roles]
    return Description(
        keys=tuple(place for place, _ in keys),
        sets=tuple(space for _, space in keys) if any(space for _, space in keys) else (),
        passed_over=tuple(place for place, m in marked if m[2].upper() == "IGNORE"),
    )


def plain(field: str) -> str:
    """As any other typed header would have it. A relationship's type is its label."""
    if not (marked := FIELD.fullmatch(field)):
        return ARRAY.sub(":string", field)
    if marked[2].upper() in ("LABEL", "TYPE"):
        return f"{marked[1] or 'label'}:string"
    return marked[1] or marked[2].lower()
