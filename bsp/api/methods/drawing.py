"""The method of a graph that draws it."""

import inspect
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any

import polars as pl

from bsp import algorithms
from bsp.api import arguments
from bsp.api.methods.base import Graph, GraphBase
from bsp.engine.result import Result
from bsp.engine.table import Table
from bsp.errors import InputError, require, unknown
from bsp.graph import frames
from bsp.io.in_memory import collected
from bsp.names import NOT_BY_VERTEX
from bsp.operators import parallel_edges
from bsp.operators.summarize import summarize
from bsp.pictures import sketch
from bsp.pictures.picture import Picture, check
from bsp.storage.paths import PathLike
from bsp.tables.columns import position as column_position
from bsp.words import option

# The vertices that are drawn by default, and at most. The layout's time grows with their square.
LAID_OUT, PLACED, GROUPS = (5_000, 20_000), (300_000, 1_000_000), (40, 1_000)
VAGUE = ("label", "score", "value")  # in a legend, the algorithm's name says more
Shown = str | Table | pl.Expr | Mapping[Any, Any]


class Drawing(GraphBase[Graph]):
    _is_summary = False

    def plot(
        self,
        path: PathLike | None = None,
        *,
        color: Shown | None = None,
        size: Shown | None = None,
        label: Shown | bool = True,
        position: Sequence[str] | None = None,
        communities: bool = False,
        max_vertices: int | None = None,
        title: str | None = None,
        seed: int = 0,
    ) -> Picture:
        """Draw the graph for a slide, with a legend and labels.

        `color`, `size` and `label` each take the name of a vertex column, the name of an algorithm
        to run with its defaults, a result, a Polars expression, or a dict from ids to values.
        Without `position`, this needs the extra `[plot]`.

        Args:
            path: A `.png` or `.svg` file to write. In a notebook you can leave it out.
            color: Text, communities and a few distinct integers get a colour for each of the 12
                largest groups. Other numbers get a scale of colours.
            size: Numbers for the areas of the vertices; by default their degrees.
            label: What to write beside the largest vertices; by default their ids. False writes
                nothing.
            position: Two vertex columns, such as `("lon", "lat")`, in place of a layout.
            communities: Draw one disc for each group of `color`, by default for each of
                Louvain's communities. Its area follows its members, or the sum of their `size`.
            max_vertices: A larger graph is drawn by a sample, which the caption states. By default
                5,000; with `position` 300,000; and of communities or a summary's groups, 40.
            title: A heading.
            seed: Another seed gives another layout.

        Returns:
            The picture, which a notebook shows.

        Example:
            >>> graph = bsp.from_edges([(1, 2), (2, 3), (1, 3), (3, 4), (4, 5)])
            >>> graph.plot("graph.png", color="louvain", size="pagerank")
            <bsp.Picture: 5 vertices and 5 edges.>
        """
        data, is_grouped = self.data, communities or self._is_summary
        default, limit = GROUPS if is_grouped else LAID_OUT if position is None else PLACED
        most = default if max_vertices is None else max_vertices
        is_count = isinstance(most, Integral) and 1 <= most <= limit
        require(is_count, option("max_vertices"), f"from 1 to {limit:,} here", most)
        require(isinstance(seed, Integral), option("seed"), "a whole number", seed)
        if communities and not isinstance(label, bool):
            raise InputError(f"communities go by their own names, so leave {option('label')} out")
        check(data.comm, path, needs_layout=position is None)
        given = {"color": "louvain" if communities and color is None else color, "size": size}
        given["label"] = None if isinstance(label, bool) else label
        if position is not None:
            is_pair = isinstance(position, Sequence) and not isinstance(position, str)
            require(is_pair and len(position) == 2, option("position"), "two columns", position)
            given |= dict(zip("xy", position, strict=True))
        roles = {role: self._values(role, x) for role, x in given.items() if x is not None}
        if label is False or (label is True and not is_grouped):
            ids = data.vertex_column("id")
            roles["label"] = ids if label else ids.clear(len(ids))
        if communities:
            drawn = self._communities(roles, int(most), int(seed))
        elif self._is_summary:
            drawn = sketch.of_summary(data, roles, int(most), int(seed), "group")
        else:
            drawn = sketch.of_graph(data, roles, int(most), int(seed))
        picture = Picture(data.comm, drawn, title, int(seed))
        if path is not None:
            picture.write(path)
        return picture

    def _values(self, role: str, given: Shown) -> pl.Series:
        """One for each own vertex, under the name that the legend shows."""
        name, given = None, collected(given)
        columns = frames.vertices(self.data).names
        if isinstance(given, str) and column_position(given, columns) is None:
            by_vertex = (x for x in algorithms.__all__ if x not in NOT_BY_VERTEX)
            known = {x.replace("_", "-"): getattr(algorithms, x) for x in by_vertex}
            known["degree"] = algorithms.degrees
            if (algorithm := known.get(given.replace("_", "-"))) is None:
                raise unknown("vertex column or algorithm", given, [*columns, *known])
            _, *others = inspect.signature(algorithm).parameters.values()
            if needed := [x for x in others if x.default is x.empty and x.kind != x.VAR_KEYWORD]:
                raise InputError(f"{given} needs a {needed[0].name}: run it, and draw its result")
            name, given = given, algorithm(self)
        if isinstance(given, str):
            values = self.data.vertex_column(given)
        else:
            values = arguments.vertex_values(self.data, given)
        is_grouping = values.name in sketch.GROUPINGS
        if isinstance(given, Result) and values.name in VAGUE:
            name = name or given.stats["job"]
        name = name or values.name
        if role == "color" and is_grouping and values.dtype.is_integer():
            values = values.cast(pl.String)
        if role in ("size", "x", "y"):
            if not values.dtype.is_numeric():
                which = option("size" if role == "size" else "position")
                raise InputError(f"{which} needs numbers, and {name!r} holds {values.dtype}")
            values = values.cast(pl.Float64)
        return values.alias(name)

    def _communities(self, roles: sketch.Roles, most: int, seed: int) -> sketch.Sketch:
        if not sketch.are_groups(self.data, roles["color"]):
            raise InputError(f"communities need groups, and {roles['color'].name!r} holds amounts")
        measures = {role: f"{'sum' if role == 'size' else 'mean'}:{role}" for role in roles}
        measures = {role: measures[role] for role in ("size", "x", "y") if role in roles}
        members = self.data.with_properties(pl.DataFrame(roles))
        summary, _ = summarize(members, "color", None, list(measures.values()), None)
        summary = parallel_edges.drop_loops(summary)
        table = summary.vertex_properties
        own = {
            role: x.alias(roles[role].name) for role, x in zip(measures, table[:, 2:], strict=True)
        }
        own.setdefault("size", table["count"].cast(pl.Float64).alias("vertices"))
        if "label" in roles:
            own["label"] = table["color"].clear(table.height)
        own["color"] = sketch.as_text(table["color"]).alias(roles["color"].name)
        return sketch.of_summary(summary, own, most, seed, "community")
