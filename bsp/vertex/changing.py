"""A graph that the program changes.

Edges hold keys in place of slots, so no exchange plan goes stale. A changed row is written anew at
the end of its arrays: a superstep costs the degrees of the vertices that it changes.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from bsp.graph import build, weights
from bsp.graph.data import ORIGIN, GraphData
from bsp.kernels.primitives import arrays
from bsp.kernels.primitives.ids import MISSING, Numbering
from bsp.kernels.types import Array, Keys, Locals, Offsets
from bsp.partition.exchange.shuffle import Route, shuffle
from bsp.partition.exchange.sorting import sort_order
from bsp.tables import columns
from bsp.tables.columns import without
from bsp.vertex.base import ADD_EDGE, ADD_VERTEX, REMOVE_EDGE, REMOVE_VERTEX
from bsp.vertex.declaration import Declaration
from bsp.vertex.ids import Ids
from bsp.vertex.topology import Edges, Storages, Topology, blank, visible

# Columns of the tables, apart from any property's name. A mirror is an undirected edge's way back.
KEY, OTHER, WEIGHT, MIRROR, ALIVE = "\0key", "\0other", "\0weight", "\0mirror", "\0alive"
OWN_COLUMNS = {"_other": OTHER, "weight": WEIGHT, "_mirror": MIRROR}

Columns = dict[str, Array]


def _rows(table: Columns, which: Any) -> Columns:
    return {name: column[which] for name, column in table.items()}


def _sent(route: Route, table: Columns) -> Columns:
    return {name: route.send(column) for name, column in table.items()}


class Changing(Topology):
    """`born` lists the vertices that were added, and `unset` those of them without a value."""

    def __init__(
        self, graph: GraphData, weight: str | None, declaration: Declaration, storage: Storages
    ) -> None:
        super().__init__(graph, weight, declaration, storage)
        self.views = {}
        self.born: list[Locals] = []
        self.unset: list[Locals] = []
        self.new_keys: list[Keys] = []
        self.vertex_names, self.edge_names = (
            {name: columns.find(column, known, what) for name, column in wanted.items()}
            for wanted, known, what in (
                (declaration.vertex_properties, graph.vertex_properties.columns, "vertex column"),
                (declaration.edge_properties, graph.edge_properties.columns, "edge column"),
            )
        )
        self.load(self._first_tables())

    def _first_tables(self) -> dict[str, pl.DataFrame]:
        graph, name = self.graph, self.weight
        lengths = weights.checked(graph, name, signed=True) if name else None
        out = without(graph.edge_keys(), ORIGIN).rename({"source": KEY, "target": OTHER})
        out = out.with_columns(
            pl.Series(WEIGHT, np.ones(out.height) if lengths is None else lengths, pl.Float64),
            pl.Series(MIRROR, np.zeros(out.height, bool)),
        )
        back = out.with_columns(out[OTHER].alias(KEY), out[KEY].alias(OTHER), ~out[MIRROR])
        back = back if graph.schema.directed else back.filter(back[KEY] != back[OTHER])
        back = shuffle(self.comm, back, graph.owners(back[KEY].to_numpy()))
        tables = {"out": out, "in": back}
        if not graph.schema.directed:
            tables = {"out": pl.concat([out, back])}
        by = [KEY, OTHER, WEIGHT, *self.edge_names.values(), MIRROR]
        tables = {d: table[sort_order([table[c] for c in by])] for d, table in tables.items()}
        members = graph.vertex_keys().rename({"id": KEY})
        return tables | {"members": members.with_columns(pl.lit(True).alias(ALIVE))}

    def load(self, tables: dict[str, pl.DataFrame]) -> None:
        """Collective. Take over what `tables` returned."""
        members, adds = tables["members"], self.declaration.uses & {"add_vertex", "add_edge"}
        self._may_lack = bool(adds) or self.declaration.missing == "create"
        self._numbering = Numbering()
        self._properties: dict[str, pl.DataFrame] = {}
        self._defaults: dict[str, Columns] = {}
        keys = members[KEY].to_numpy().copy()
        self._numbering.add(keys)
        self.count = len(keys)
        self.columns = {"_key": keys, "_alive": members[ALIVE].to_numpy().copy()}
        self.columns |= {
            "value": blank(keys, self.value_storage),
            "_awake": np.ones(len(keys), bool),
        }
        self.columns |= self._read("members", without(members, KEY, ALIVE), self.vertex_names)
        self.num_vertices = self.comm.total(int(self.columns["_alive"].sum()))
        self.edges, self._used = {}, {}
        for direction in self._directions:
            rows = self._numbering.find(tables[direction][KEY].to_numpy())
            starts = arrays.starts_of(arrays.count(rows, self.count))
            table = tables[direction][arrays.group(arrays.positions(len(rows)), rows, starts)]
            own = {name: table[column].to_numpy().copy() for name, column in OWN_COLUMNS.items()}
            if direction == "out" and self.edge_storage is not None:
                own["value"] = blank(own["_other"], self.edge_storage)
            own |= self._read(
                direction, without(table, KEY, *OWN_COLUMNS.values()), self.edge_names
            )
            self.edges[direction] = Edges(starts[:-1].copy(), starts[1:].copy(), own)
            self._used[direction] = table.height
            self.new_keys.append(own["_other"].copy())
        self.edges.setdefault("in", self.edges["out"])
        self.new_keys.append(keys.copy())
        self.version += 1

    @property
    def _directions(self) -> list[str]:
        return ["out", "in"] if self.graph.schema.directed else ["out"]

    def _read(self, part: str, properties: pl.DataFrame, names: dict[str, str]) -> Columns:
        """The columns that the program reads, and `_row`. A last row of nulls is for additions."""
        self._properties[part] = table = pl.concat([properties, properties.clear(1)])
        read: Columns = {"_row": np.arange(table.height)} if table.width else {}
        for name, column in names.items():
            has_nulls = self._may_lack or bool(self.comm.total(properties[column].has_nulls()))
            read[name] = visible(
                table[column] if has_nulls else properties[column], self.declaration, has_nulls
            ).copy()
        self._defaults[part] = _rows(read, slice(-1, None))
        return _rows(read, slice(properties.height))

    def tables(self) -> dict[str, pl.DataFrame]:
        """The graph as it stands, without values. Removed vertices keep their place."""
        own = _rows(self.columns, slice(self.count))
        tables = {"members": self._table("members", own, {KEY: own["_key"], ALIVE: own["_alive"]})}
        for direction in self._directions:
            edges = self.edges[direction]
            entries, rows = edges.entries(arrays.positions(self.count))
            own = _rows(edges.columns, entries)
            first = {KEY: self.keys[rows]} | {column: own[n] for n, column in OWN_COLUMNS.items()}
            tables[direction] = self._table(direction, own, first)
        return tables

    def _table(self, part: str, own: Columns, first: Columns) -> pl.DataFrame:
        properties = self._properties[part][own["_row"]] if "_row" in own else ()
        return pl.DataFrame([*(pl.Series(n, c.copy()) for n, c in first.items()), *properties])

    def to_graph(self, ids: Ids) -> GraphData:
        """Collective."""
        tables, schema = self.tables(), self.graph.schema
        vertices = without(tables["members"].filter(ALIVE), ALIVE).rename({KEY: "id"})
        edges = (
            tables["out"].filter(~tables["out"][MIRROR]).rename({KEY: "source", OTHER: "target"})
        )
        if self.weight or self.comm.total(bool((edges[WEIGHT] != 1).any())):
            name = self.weight or columns.unused("weight", edges.columns)
            edges = edges.with_columns(edges[WEIGHT].alias(name))
            schema = replace(
                schema, edge_columns=tuple(dict.fromkeys([*schema.edge_columns, name]))
            )
        edges = without(edges, WEIGHT, MIRROR)
        if not ids.new_names:
            return build.from_keys(self.comm, self.graph.ids, schema, [edges], vertices)
        named = {end: ids.to_series(edges[end].to_numpy()) for end in build.ENDS}
        vertices = vertices.with_columns(
            pl.lit(None, pl.Int64).alias(ORIGIN), id=ids.to_series(vertices["id"].to_numpy())
        )
        return build.from_ids(self.comm, schema, [edges.with_columns(**named)], vertices)

    def living(self) -> Locals:
        return arrays.where(self.columns["_alive"][: self.count])

    def locate(self, keys: Keys) -> Locals:
        vertices = self._numbering.find(keys)
        known = np.flatnonzero(vertices != MISSING)
        vertices[known[~self.columns["_alive"][vertices[known]]]] = MISSING
        return vertices

    def _recipients(self, keys: Keys) -> Locals:
        if self.declaration.missing == "create":
            self.unset.append(self._create(np.unique(keys[self.locate(keys) == MISSING])))
        return self.locate(keys)

    def apply(self, requests: Columns) -> None:
        """Collective. Remove edges, remove vertices, add vertices, then add edges."""
        steps = {
            REMOVE_EDGE: self._remove_edges,
            REMOVE_VERTEX: self._remove_vertices,
            ADD_VERTEX: self._add_vertices,
            ADD_EDGE: self._add_edges,
        }
        counts = self.comm.totals(np.bincount(requests["op"], minlength=len(steps)))
        for op, step in steps.items():
            if counts[op]:
                step(_rows(requests, requests["op"] == op))

    def _remove_edges(self, requests: Columns) -> None:
        self._drop("out", requests["source"], requests["target"])
        self._drop("in", requests["target"], requests["source"])

    def _remove_vertices(self, requests: Columns) -> None:
        keys = self.graph.route(requests["source"]).send(requests["source"])
        vertices = np.unique(self.locate(keys))
        vertices = vertices[vertices != MISSING]
        self.columns["_alive"][vertices] = self.columns["_awake"][vertices] = False
        for direction in self._directions:
            edges = self.edges[direction]
            entries, places = edges.entries(vertices)
            edges.stops[vertices] = edges.starts[vertices]
            opposite = "in" if direction == "out" else "out"
            self._drop(opposite, edges.columns["_other"][entries], self.keys[vertices[places]])
        self.num_vertices -= self.comm.total(len(vertices))

    def _add_vertices(self, requests: Columns) -> None:
        wanted = {name: requests[name] for name in ("source", "by", "given", "value")}
        asked = _sent(self.graph.route(requests["source"]), wanted)
        asked = _rows(asked, self.locate(asked["source"]) == MISSING)
        asked = _rows(asked, np.argsort(asked["by"], kind="stable"))  # the smallest asker wins
        keys, firsts = np.unique(asked["source"], return_index=True)
        vertices, given = self._create(keys), asked["given"][firsts]
        self.columns["value"][vertices[given]] = asked["value"][firsts[given]]
        self.unset.append(vertices[~given])

    def _create(self, keys: Keys) -> Locals:
        """Collective. Bring distinct own keys to life."""
        self.num_vertices += self.comm.total(len(keys))
        vertices = self._numbering.add(keys)
        self.count = len(self._numbering)
        if (room := self.count - len(self.keys)) > 0:
            room += self.count
            self.columns = {n: _longer(column, room) for n, column in self.columns.items()}
            for edges in (self.edges[direction] for direction in self._directions):
                edges.starts, edges.stops = _longer(edges.starts, room), _longer(edges.stops, room)
            self.version += 1
        fresh = {"_key": keys, "_alive": True, "_awake": True, **self._defaults["members"]}
        for name, value in (fresh | {"value": blank(keys, self.value_storage)}).items():
            if len(keys):
                self.columns[name][vertices] = value
        self.born.append(vertices)
        self.new_keys.append(keys)
        return vertices

    def _add_edges(self, requests: Columns) -> None:
        for end in build.ENDS:
            route, vertices = self.resolve(requests[end], requests["by"], "added an edge at")
            requests = _rows(requests, route.reply(vertices != MISSING))
        sources, targets = requests["source"], requests["target"]
        out = {"by": requests["by"], "weight": requests["weight"]}
        back = out | {"key": targets, "_other": sources, "_mirror": np.ones(len(sources), bool)}
        out |= {"key": sources, "_other": targets, "_mirror": np.zeros(len(sources), bool)}
        for table in (out,) if self.graph.schema.directed else (out, back):
            if self.edge_storage is not None:
                table["value"] = blank(table["_other"], self.edge_storage)
                table["value"][requests["given"]] = requests["edge_value"][requests["given"]]
        self._insert("out", out)
        self._insert("in", back if self.graph.schema.directed else _rows(back, sources != targets))

    def _drop(self, direction: str, keys: Keys, others: Keys) -> None:
        asked = _sent(self.graph.route(keys), {"key": keys, "other": others})
        vertices = self.locate(asked["key"])
        exists, edges = vertices != MISSING, self.edges[direction]
        rows, asked_places = np.unique(vertices[exists], return_inverse=True)
        entries, places = edges.entries(rows)
        # Numbering the far ends packs each pair into one word.
        numbering, numbers = arrays.numbered(asked["other"][exists])
        pairs = places << 32 | numbering.find(edges.columns["_other"][entries])
        stays = arrays.numbered(asked_places << 32 | numbers)[0].find(pairs) == MISSING
        self._rewrite(direction, rows, places[stays], _rows(edges.columns, entries[stays]))

    def _insert(self, direction: str, new: Columns) -> None:
        direction = direction if direction in self._directions else "out"
        new, edges = _sent(self.graph.route(new["key"]), new), self.edges[direction]
        new = _rows(new, np.argsort(new["by"], kind="stable"))
        new |= {n: x.repeat(len(new["key"])) for n, x in self._defaults[direction].items()}
        rows, new_places = np.unique(self.locate(new["key"]), return_inverse=True)
        entries, places = edges.entries(rows)
        joined = {n: np.concatenate([c[entries], new[n]]) for n, c in edges.columns.items()}
        places = np.r_[places, new_places]
        order = np.lexsort((joined["weight"], joined["_other"], places))
        self._rewrite(direction, rows, places[order], _rows(joined, order))
        self.new_keys.append(new["_other"])

    def _rewrite(self, direction: str, rows: Locals, places: Offsets, entries: Columns) -> None:
        """Give the rows these entries, which are in the order of their `places` among the rows."""
        direction = direction if direction in self._directions else "out"
        edges, size = self.edges[direction], len(places)
        edges.stops[rows] = edges.starts[rows]
        if self._used[direction] + size > len(edges.columns["_other"]):
            everyone = arrays.positions(self.count)
            kept, kept_rows = edges.entries(everyone)
            room = len(kept) // 2 + 2 * size + self.count
            edges.columns = {n: _longer(c[kept], room) for n, c in edges.columns.items()}
            self._used[direction] = _lay_out(edges, everyone, kept_rows, 0)
            self.version += 1
        start = self._used[direction]
        self._used[direction] = _lay_out(edges, rows, places, start)
        for name, column in edges.columns.items():
            column[start : start + size] = entries[name]


def _lay_out(edges: Edges, rows: Locals, places: Offsets, start: int) -> int:
    bounds = start + arrays.starts_of(np.bincount(places, minlength=len(rows)))
    edges.starts[rows], edges.stops[rows] = bounds[:-1], bounds[1:]
    return int(bounds[-1])


def _longer(column: Array, room: int) -> Array:
    return np.concatenate([column, np.zeros(room, column.dtype)])
