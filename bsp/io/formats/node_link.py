"""Node-link JSON, as NetworkX writes it and D3 reads it."""

import json
from collections.abc import Iterator
from typing import Any

from bsp.errors import InputError
from bsp.io import files
from bsp.io.formats import json_lines, records, refused
from bsp.io.formats.records import DIRECTED, KEYS, Row
from bsp.io.options import ReadOptions

TYPES = {bool: "boolean", int: None, float: None}  # all else is text


class NodeLinkParser(records.RecordParser):
    """A record's line is its place in its list."""

    unit = "record"

    def parse(self, options: ReadOptions) -> Iterator[None]:
        if not options.format:
            refused.refuse(self.path, files.start_of(self.path))
        given = json_lines.document(self.path, options)
        if isinstance(given, dict) and "nodes" not in given:
            given = given.get("graph")  # the JSON Graph Format
        nodes = given.get("nodes") if isinstance(given, dict) else None
        edges = given.get("links", given.get("edges")) if isinstance(nodes, list) else None
        if not isinstance(nodes, list) or not isinstance(edges, list):
            raise InputError(
                f"{self.path}: JSON without a list of `nodes` and one of `links` or `edges`, which "
                "bsp does not read. From NetworkX, save node_link_data"
            )
        self.directed, self.graphs = given.get("directed") is not False, 1
        if isinstance(given.get("graph"), dict):
            self._add("graph", given["graph"], 1)
        ids = self._ids(nodes, edges)
        for number, (node, name) in enumerate(zip(nodes, ids, strict=True), 1):
            self._add("node", node | {"id": name}, number)
        for number, edge in enumerate(edges, 1):
            self._add("edge", edge, number)
        yield

    def _ids(self, nodes: list[Any], edges: list[Any]) -> list[Any]:
        """D3's links name their ends by a key of the nodes, or by place in the list."""
        for tag, some, needed in (("node", nodes, set()), ("link", edges, set(KEYS["edge"]))):
            for number, record in enumerate(some, 1):
                if not isinstance(record, dict) or not record.keys() >= needed:
                    ends = " with a source and a target" * bool(needed)
                    self.refuse(number, f"a {tag} is an object{ends}")
        used = {_text(edge[end]) for edge in edges for end in KEYS["edge"]}
        for key in ("id", "key", "name"):
            ids = [node.get(key) for node in nodes]
            if None not in ids and used <= set(map(_text, ids)):
                return ids
        if used <= set(map(str, range(len(nodes)))):
            for node in (node for node in nodes if "id" in node):
                node["original_id"] = node["id"]
            return list(range(len(nodes)))
        known = {_text(node.get("id")) for node in nodes}
        raise InputError(
            f"{self.path}: a link ends at {min(used - known, key=str)!r}, which is no node's id"
        )

    def _add(self, tag: str, values: dict[str, Any], number: int) -> None:
        row: Row = {}
        columns, types = self.named[tag], self.records[tag].types
        for key, value in values.items():
            kind = TYPES.get(type(value), "text")
            if value is None:
                continue
            column = columns.get(key) or self.column_for(tag, key, kind, number)
            if types[column] != kind and column != DIRECTED:
                types[column] = "text"
            row[column] = ("1" if value else "0") if column == DIRECTED else _text(value)
        self.records[tag].add(row, number)


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


read = NodeLinkParser.read
