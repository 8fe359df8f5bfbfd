"""The tables of the LDBC Social Network Benchmark, each of which numbers its own entities."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from bsp.io.assembly.batch import Batch, Faults
from bsp.io.formats.numbered import unfold_each
from bsp.io.schema.layout import PASSED_OVER, Description, Layout

NAMES = ("Person", "Forum", "Post", "Comment", "Place", "Organisation", "Tag", "TagClass")
ENTITIES = {name.lower(): name for name in NAMES}
# Newer data sets name an end by its subtype.
ENTITIES |= dict.fromkeys(("city", "country", "continent"), "Place")
ENTITIES |= dict.fromkeys(("company", "university"), "Organisation")
COLUMN = re.compile(r"([A-Z][A-Za-z]+)[12]?\.id(\.1)?")
# Where edges are merged into the tables of entities: their labels, the sets at their other ends,
# and what the generator's versions call their columns.
LINKS = (
    ("hasCreator", "Person", ("creator", "CreatorPersonId")),
    ("hasModerator", "Person", ("moderator", "ModeratorPersonId")),
    ("containerOf", "Forum", ("forum", "Forum.id", "ContainerForumId")),
    ("replyOf", "Post", ("replyOfPost", "ParentPostId")),
    ("replyOf", "Comment", ("replyOfComment", "ParentCommentId")),
    ("isLocatedIn", "Place", ("place", "city", "country")),
    ("isLocatedIn", "Place", ("LocationPlaceId", "LocationCityId", "LocationCountryId")),
    ("isPartOf", "Place", ("isPartOf", "PartOfPlaceId")),
    ("hasType", "TagClass", ("hasType", "TypeTagClassId")),
    ("isSubclassOf", "TagClass", ("isSubclassOf", "SubclassOfTagClassId")),
)


def stated(header: Sequence[str]) -> Description:
    """By a header such as `Person.id|Organisation.id`."""
    named = ((place, COLUMN.fullmatch(field)) for place, field in enumerate(header))
    ends = {place: ENTITIES[m[1].lower()] for place, m in named if m and m[1].lower() in ENTITIES}
    if len(ends) != 2:
        return Description()
    return Description(keys=tuple(ends), sets=tuple(ends.values()))


def tables(paths: Sequence[Path]) -> dict[Path, Description]:
    """What their names state, if the files are such a data set: one set for a table of vertices,
    and two for a table of edges. Files that are neither are left out."""
    found = {path: table for path in paths if (table := _table(path))}
    listed = {table.sets[0] for table in found.values() if len(table.sets) == 1}
    has_edges = any(len(table.sets) == 2 and listed & {*table.sets} for table in found.values())
    return found if has_edges else {}


def _table(path: Path) -> Description | None:
    """Of `person_knows_person_0_0.csv`, or of `Person_knows_Person/part-00000.csv`."""
    name = path.parent.name if path.name.startswith("part") else path.name.partition(".")[0]
    parts = re.sub(r"(_\d+)+$", "", name).split("_")
    sets = tuple(ENTITIES.get(part.lower(), "") for part in parts[::2])
    if len(parts) not in (1, 3) or not all(sets):
        return None
    return Description(sets=sets, label=parts[1] if len(parts) == 3 else sets[0])


def merged_edges(entities: Layout) -> Iterator[Layout]:
    """The table of entities again, as a table of edges, for each column that refers to others."""
    for label, other, names in LINKS if entities.stated.label and entities.stated.sets else ():
        for column in (name for name in names if name in entities.names):
            step = -1 if label == "containerOf" else 1  # it starts at the forum
            ends = dict(zip(("id", column)[::step], ("source", "target"), strict=True))
            yield replace(
                entities,
                names=tuple(ends.get(x, f"{PASSED_OVER}{x}") for x in entities.names),
                stated=Description(sets=(entities.stated.sets[0], other)[::step], label=label),
                declared={},
                unfold=partial(unfold_each, _with_both_ends),
            )


def _with_both_ends(batch: Batch, layout: Layout, faults: Faults) -> list[Batch]:
    source, target = batch.table["source"], batch.table["target"]
    batch.keep((source.is_not_null() & target.is_not_null()).to_numpy())
    return [batch]
