"""A graph that the program changes: the requests of its vertices, as changes of a dynamic graph.

A change costs the degrees of the vertices that it touches. Methods are collective.
"""

from dataclasses import replace
from typing import Any

import numpy as np
import polars as pl

from bsp.graph import build, weights
from bsp.graph.build import ENDS
from bsp.graph.data import ORIGIN, GraphData, Schema
from bsp.graph.dynamic import DynamicGraph, DynamicView
from bsp.kernels import threads
from bsp.kernels.primitives import arrays
from bsp.kernels.primitives.counting import row_numbers
from bsp.kernels.primitives.ids import MISSING
from bsp.kernels.types import Array, Keys, Locals
from bsp.partition.adjacency.dynamic import Columns, taken, tally
from bsp.partition.exchange.shuffle import as_array, gathered_rows, is_plain, shuffle
from bsp.partition.exchange.sorting import sort_order
from bsp.tables import columns
from bsp.tables.columns import without
from bsp.vertex import lists
from bsp.vertex.declaration import Declaration
from bsp.vertex.exports import exported
from bsp.vertex.ids import Ids
from bsp.vertex.topology import Dynamic, Storages, blank

# Columns of a checkpoint's tables. A mirror is an undirected edge's way back.
KEY, OTHER, WEIGHT, MIRROR, ALIVE = "\0key", "\0other", "\0weight", "\0mirror", "\0alive"
HELD = {"weight": WEIGHT, "is_reversed": MIRROR}  # by their names in a view
BATCH, MOST_BATCHES = 1 << 20, 16  # a change to an edge takes some 300 bytes while it is made


def _joined(first: pl.Series, second: pl.Series) -> pl.Series:
    """In NumPy's memory if it can be, since Polars is slow to give any back."""
    if is_plain(first) and is_plain(second):
        return pl.Series(first.name, np.concatenate([as_array(first), as_array(second)]))
    return pl.concat([first, second])


class Mutable(Dynamic):
    """`born` lists the vertices that were added, and `unset` those of them without a value.

    `_row` is an element's row among the `first` graph's properties, where row 0 holds nulls.
    """

    def __init__(
        self, graph: GraphData, weight: str | None, declaration: Declaration, storage: Storages
    ) -> None:
        super().__init__(graph, weight, declaration, storage)
        self.first = graph
        self.born: list[Locals] = []
        self.unset: list[Locals] = []
        self.load(self._first_tables())

    def _first_tables(self) -> dict[str, pl.DataFrame]:
        graph, name = self.first, self.weight
        lengths = weights.checked(graph, name, signed=True) if name else None
        out = without(graph.edge_keys(), ORIGIN).rename({"source": KEY, "target": OTHER})
        if name and name not in self._edge_names().values():
            out = without(out, name)  # `to_graph` writes it anew
        out = out.with_columns(
            pl.Series(WEIGHT, np.ones(out.height) if lengths is None else lengths, pl.Float64),
            pl.Series(MIRROR, np.zeros(out.height, bool)),
        )
        back = out.with_columns(out[OTHER].alias(KEY), out[KEY].alias(OTHER), ~out[MIRROR])
        back = back if graph.schema.directed else back.filter(back[KEY] != back[OTHER])
        back = shuffle(self.comm, back, graph.owners(back[KEY].to_numpy()))
        parts = (
            [out, back] if graph.schema.directed else [pl.DataFrame(list(map(_joined, out, back)))]
        )
        by = [KEY, OTHER, WEIGHT, *self._edge_names().values(), MIRROR]
        ordered = (gathered_rows(x, sort_order([x[name] for name in by])) for x in parts)
        tables = dict(zip(("out", "in"), ordered, strict=False))
        members = graph.vertex_keys().rename({"id": KEY})
        return tables | {"members": members.with_columns(pl.lit(True).alias(ALIVE))}

    def _edge_names(self) -> dict[str, str]:
        known, wanted = self.first.edge_properties.columns, self.declaration.edge_properties
        return {f".{name}": columns.find(x, known, "edge column") for name, x in wanted.items()}

    def load(self, tables: dict[str, pl.DataFrame]) -> None:
        """Take over what `tables` returned."""
        first, members, wanted = self.first, tables["members"], self.declaration.vertex_properties
        self.graph = graph = DynamicGraph(self.comm, first.ids, Schema(first.schema.directed), {})
        self.views = {direction: graph.view(direction) for direction in ("out", "in")}
        self._properties: dict[str, pl.DataFrame] = {}
        self._defaults: dict[str, Columns] = {}
        ends = [tables[d][end].to_numpy() for d in graph.views for end in (KEY, OTHER)]
        _, *slots = graph.slots_for(keys := members[KEY].to_numpy(), *ends)
        graph.is_alive[: len(keys)] = members[ALIVE].to_numpy()  # they have the first numbers
        graph.num_vertices = self.comm.total(int(members[ALIVE].sum()))
        known = first.vertex_properties.columns
        names = {name: columns.find(x, known, "vertex column") for name, x in wanted.items()}
        self.columns = {"value": blank(keys, self.value_storage), "_awake": graph.is_alive.copy()}
        self.columns |= self._read("members", without(members, KEY, ALIVE), names)
        for direction, view in graph.views.items():
            table, (rows, fars, *slots) = tables[direction], slots
            own = {"slot": fars} | {name: table[x].to_numpy() for name, x in HELD.items()}
            properties = without(table, KEY, OTHER, WEIGHT, MIRROR)
            own |= self._read(direction, properties, self._edge_names())
            view.columns = {name: column[:0] for name, column in own.items()}
            view.append(rows, own)
            if direction == "out" and self.edge_storage is not None:
                view.columns["value"] = self._blank_values(view)
        graph.settle()
        self.new_keys, self._bound = [graph.plan.keys], -1
        self.bind()

    def _blank_values(self, view: DynamicView) -> Array:
        """Row by row, so that the pool's spare room stays untouched."""
        storage, keys, slots = self.edge_storage, self.graph.plan.keys, view.columns["slot"]
        assert storage is not None
        values = np.zeros(len(slots), blank(keys[:0], storage).dtype)
        for rows in threads.cut_rows(arrays.starts_of(view.degrees)):
            places = view.places(row_numbers(rows))
            values[places] = blank(keys[slots[places]], storage)
        return values

    def _read(self, part: str, properties: pl.DataFrame, names: dict[str, str]) -> Columns:
        """The columns that the program reads, and `_row`."""
        declaration, adds = self.declaration, self.declaration.uses & {"add_vertex", "add_edge"}
        may_lack = bool(adds) or declaration.missing == "create"
        self._properties[part] = table = pl.concat([properties.clear(1), properties])
        read: Columns = {"_row": arrays.positions(table.height)} if table.width else {}
        kinds = declaration.vertex_kinds if part == "members" else declaration.edge_kinds
        for name, column in names.items():
            source = table if may_lack else properties
            read[name] = self.visible(source[column], kinds.get(name.lstrip(".")))
        self._defaults[part] = {name: column[:1] for name, column in read.items()}
        return {name: x[len(x) - properties.height :] for name, x in read.items()}

    def _shown(self, direction: str) -> Columns:
        held = self.graph.views[direction].columns
        return {x.lstrip("."): held[x] for x in held if x in ("weight", "value") or x[0] == "."}

    def _written_entries(self) -> Any:
        return self.edges["out"].entries(arrays.positions(self.count))[0]

    def tables(self) -> dict[str, pl.DataFrame]:
        """The graph as it stands, without values. Removed vertices keep their place."""
        own, keys = arrays.positions(self.graph.plan.own), self.keys

        def table(part: str, held: Columns, places: Locals, first: Columns) -> pl.DataFrame:
            properties = self._properties[part][held["_row"][places]] if "_row" in held else ()
            return pl.DataFrame([*map(pl.Series, first, first.values()), *properties])

        first = {KEY: keys[own], ALIVE: self.graph.is_alive[own]}
        tables = {"members": table("members", self.columns, own, first)}
        for direction, view in self.graph.views.items():
            places, rows = view.entries(own)
            first = {KEY: arrays.take(keys, rows), OTHER: arrays.take(keys, view.targets[places])}
            first |= {x: arrays.take(view.columns[name], places) for name, x in HELD.items()}
            tables[direction] = table(direction, view.columns, places, first)
        return tables

    def to_graph(self, ids: Ids) -> GraphData:
        tables, schema = self.tables(), self.first.schema
        vertices = without(tables["members"].filter(ALIVE), ALIVE).rename({KEY: "id"})
        edges = tables["out"].remove(MIRROR).rename({KEY: "source", OTHER: "target"})
        if self.weight or self.comm.total(bool((edges[WEIGHT] != 1).any())):
            name = self.weight or columns.unused("weight", edges.columns)
            edges = edges.with_columns(edges[WEIGHT].alias(name))
            schema = replace(schema, edge_columns=(*dict.fromkeys([*schema.edge_columns, name]),))
        names = dict.fromkeys([*ENDS, *self.first.edge_properties.columns, *edges.columns])
        edges = pl.DataFrame(
            [edges[name] for name in names if name not in (WEIGHT, MIRROR, ORIGIN)]
        )
        if not ids.new_names:
            return build.from_keys(self.comm, self.first.ids, schema, [edges], vertices)
        named = {end: ids.to_series(edges[end].to_numpy()) for end in ENDS}
        vertices = build.unlisted(vertices).with_columns(
            id=ids.to_series(vertices["id"].to_numpy())
        )
        return build.from_ids(self.comm, schema, [edges.with_columns(**named)], vertices)

    def apply(self, requests: list[Columns]) -> None:
        """Remove edges, remove vertices, add vertices, then add edges. Uses up the requests."""
        counts = self.comm.totals([len(some["source"]) for some in requests])
        changes = self._remove_edges, self._remove_vertices, self._add_vertices, self._add_edges
        for change, count, some in zip(changes, counts, requests, strict=True):
            if count:
                change(some)
                some.clear()
        self.bind()

    def _batches(self, count: int) -> list[slice]:
        """Of changes to edges. Each may visit every row, so there are only a few."""
        size = max(BATCH, (self.graph.stored.size + count) // MOST_BATCHES)
        starts = range(0, size * max(self.comm.gather(-(-count // size))), size)
        return [slice(start, start + size) for start in starts]

    def _remove_edges(self, requests: Columns) -> None:
        for batch in self._batches(len(requests["source"])):
            pairs = {end: requests[end][batch] for end in ENDS}
            self.graph.update(None, pairs | {"weight": np.full(len(pairs["source"]), np.nan)})
        for view in self.graph.views.values():
            view.shrink()
        self.graph.settle()

    def _gathered(self, requests: Columns, keys: Keys, *names: str) -> Columns:
        """On the keys' owners, with the smallest asker first. Uses up the requests."""
        route, asked = self.graph.route(keys), {}
        order = sort_order([pl.Series(route.send(requests.pop("by")))])
        for name in ("source", *names):
            asked[name] = arrays.take(lists.sent(route, requests.pop(name), self.heap), order)
        return asked

    def _remove_vertices(self, requests: Columns) -> None:
        asked = self._gathered(requests | {"asker": requests["by"]}, requests["source"], "asker")
        vertices, firsts = np.unique(self.locate(asked["source"]), return_index=True)
        self._removals = vertices, asked["asker"][firsts]
        self.graph.remove_vertices(vertices := vertices[vertices != MISSING])
        self.columns["_awake"][vertices] = False

    def removers(self, vertices: Locals) -> Keys:
        """Who asked for these, which the last `apply` removed. Not collective."""
        if not len(vertices):
            return self.keys[:0]
        return self._removals[1][self._removals[0].searchsorted(vertices)]

    def _add_vertices(self, requests: Columns) -> None:
        asked = self._gathered(requests, requests["source"], "given", "value")
        asked = taken(asked, arrays.where(self.locate(asked["source"]) == MISSING))
        keys, firsts = np.unique(asked["source"], return_index=True)
        vertices, given = self._create(keys), asked["given"][firsts]
        self.columns["value"][vertices[given]] = asked["value"][firsts[given]]
        self.unset.append(vertices[~given])

    def _create(self, keys: Keys) -> Locals:
        """Bring distinct own keys to life."""
        self.graph.num_vertices += self.comm.total(len(keys))
        (vertices,) = self.graph.slots_for(keys)
        self.bind()
        self.graph.is_alive[vertices] = True
        fresh = {"_awake": True, "value": blank(keys, self.value_storage)}
        for name, value in (fresh | self._defaults["members"]).items() if len(keys) else ():
            self.columns[name][vertices] = value
        self.born.append(vertices)
        self.new_keys.append(keys)
        return vertices

    def _recipients(self, keys: Keys) -> Locals:
        if self.declaration.missing == "create":
            self.unset.append(self._create(np.unique(keys[self.locate(keys) == MISSING])))
        return self.locate(keys)

    def _add_edges(self, requests: Columns) -> None:
        graph, ends = self.graph, []
        for end in ENDS:
            doing = "added an edge at {}, which is no vertex"
            route, vertices = self.resolve(requests[end], requests["by"], doing)
            ends.append(arrays.compress(vertices, vertices != MISSING))
            if self.declaration.missing == "drop":
                requests |= taken(requests, arrays.where(route.reply(vertices != MISSING)))
        rows = dict(
            zip(graph.views, ends if len(graph.views) > 1 else [np.concatenate(ends)], strict=True)
        )
        touched = {direction: graph.views[direction].reserve(x)[0] for direction, x in rows.items()}
        del ends, rows, vertices
        graph.settle()
        self.bind()
        # All parallel edges go through one rank, so that they arrive in one order on any ranks.
        names = ["target", "weight", *(["given", "edge_value"] if self.edge_storage else [])]
        asked = self._gathered(requests, np.minimum(requests["source"], requests["target"]), *names)
        for batch in self._batches(len(asked["source"])):
            new = self._completed({name: column[batch] for name, column in asked.items()})
            for added, *_ in graph.update(new, None).values():
                slots, _ = tally(graph.plan.slots, added.fars)
                self.new_keys.append(arrays.take(graph.plan.keys, slots))
        for direction, vertices in touched.items():
            graph.views[direction].sort_by_keys(vertices)

    def _completed(self, new: Columns) -> Columns:
        """New edges, with all the columns of a view."""
        new |= {name: x.repeat(len(new["source"])) for name, x in self._defaults["out"].items()}
        if self.edge_storage:
            given, values = new.pop("given"), new.pop("edge_value")
            for name, (near_end, far_end) in (("value", ENDS), ("back_value", ENDS[::-1])):
                new[name] = blank(new[far_end], self.edge_storage)
                new[name][given] = values[given]
                if lists.has_lists(values.dtype):  # its items go ahead, to the rank of its row
                    ranks = self.graph.owners(new[near_end])
                    new[name] = exported(self.comm, new[name], ranks, self.heap)
        return new
