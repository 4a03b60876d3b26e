"""Finds tensors and nodes wherever they sit. Nodes are decoded only when asked for."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from typing import NamedTuple

from onnxfs._base.cancellation import checkpoint
from onnxfs._base.collector import collector_paused
from onnxfs._base.limits import MAX_DEPTH, MAX_KEYS, MAX_MESSAGES, MAX_TENSORS
from onnxfs._base.locks import cached_property
from onnxfs._format.nodes import Node, constant_attributes, decode_node
from onnxfs._format.outline import Outline
from onnxfs._format.records import Record, parse_tensor
from onnxfs._format.schema import LINKS, AttributeTag, GraphTag, ModelTag, NodeTag
from onnxfs._format.wire import SPAN, VALUE, Field, text, too_deep, too_many_tensors
from onnxfs.errors import FormatError, LimitError

_LINK_TAGS = {kind: dict.fromkeys(links, SPAN) for kind, links in LINKS.items()}
_TENSOR = {AttributeTag.TENSOR: SPAN}
_OP_TYPE = {NodeTag.OP_TYPE: VALUE}
_EXTERNAL_MARK = b"location"
"""No external tensor can be written without these bytes."""

_EXTERNAL_FLAG = b"\x70\x01"
"""`data_location = EXTERNAL`, which gives away one that has lost its location."""


class Site(NamedTuple):
    """One message, and the way to it from the model."""

    kind: str
    field: str
    item: int | None
    """Its index, when the field is repeated."""
    occurrences: list[Field]
    """More than one when a singular field is given again, which protobuf merges."""
    parent: Site | None

    def lineage(self) -> list[Site]:
        """The sites from just below the model down to this one."""
        return [*self.parent.lineage(), self] if self.parent else []


class Entry(NamedTuple):
    """A tensor in its place."""

    key: str
    record: Record
    site: Site


class Catalog:
    """The tensors of one outline."""

    def __init__(self, outline: Outline) -> None:
        self.outline = outline
        self._root = Site("Model", "", None, [(0, 0, 0, outline.size, None)], None)
        self._top_level = self.fields(self._root, _LINK_TAGS["Model"])
        if not any(field[0] == ModelTag.GRAPH for field in self._top_level):
            raise FormatError("it has no graph.")
        with collector_paused():
            self._records = {
                field[1]: parse_tensor(outline, (field,))
                for field in outline.graph_fields(GraphTag.INITIALIZER, SPAN, MAX_TENSORS)
            }
        self._main = list(self._records.values())
        self.initializers = {record.name: record for record in self._main}
        """The main graph's, by name. The last of a name wins."""

    @cached_property
    def entries(self) -> list[Entry]:
        """Every tensor."""
        return self._entries(bulky_only=False)

    @cached_property
    def bulky_entries(self) -> list[Entry]:
        """At least the tensors whose values the outline lacks, without decoding other nodes."""
        return self._entries(bulky_only=True)

    @cached_property
    def constants(self) -> dict[str, Record]:
        """The tensors of the main graph's Constant nodes, by the name of each node's output."""
        return {
            name: self.record(tensor)
            for name, attribute in self.constant_attributes.items()
            if (tensor := self.outline.merged((attribute,), _TENSOR))
        }

    @cached_property
    def constant_attributes(self) -> dict[str, Field]:
        """As `constants`, the attribute that holds each value, whether or not that is a tensor."""
        return constant_attributes(self.outline)

    def record(self, occurrences: Sequence[Field]) -> Record:
        """The tensor that these occurrences of a field merge into. It is always the same object."""
        head = occurrences[0][1]
        if (record := self._records.get(head)) is None:
            record = self._records.setdefault(head, parse_tensor(self.outline, occurrences))
        return record

    def external_records(self) -> list[Record]:
        """Every tensor that names a data file."""
        spans = self.outline.graph_spans
        elsewhere = [
            *spans.get(GraphTag.NODE, ()),
            *spans.get(GraphTag.SPARSE_INITIALIZER, ()),
            *((field[2], field[3]) for field in self._top_level if field[0] != ModelTag.GRAPH),
        ]
        records = self._main
        if any(self.outline.mentions(_EXTERNAL_MARK, *span) for span in elsewhere):
            records = [entry.record for entry in self.bulky_entries]
        return [record for record in records if record.location is not None]

    def duplicates(self, *, bulky_only: bool = False) -> list[list[Entry]]:
        """The groups of initializers and Constants to which one graph gives one name."""
        is_enough = bulky_only and len(self.initializers) == len(self._main)
        groups: dict[tuple[int, str], list[Entry]] = defaultdict(list)
        for entry in self.bulky_entries if is_enough else self.entries:
            graph, name = self.definition(entry)
            if graph and name:
                groups[graph.occurrences[0][1], name].append(entry)
        return [group for group in groups.values() if len(group) > 1]

    def definition(self, entry: Entry) -> tuple[Site | None, str]:
        """The graph or function in which nodes can use a tensor, and the name they use for it."""
        *above, holder, site = entry.site.lineage()
        if site.field == "initializer":
            return holder, entry.record.name
        if (holder.field, site.field) == ("sparse_initializer", "values"):
            return holder.parent, entry.record.name
        if (holder.field, site.field) == ("attribute", "t"):
            node = self.node(above[-1])
            if node.op_type == "Constant" and node.outputs:
                return above[-1].parent, node.outputs[0]
        return None, ""

    def sites(self, *, bulky_only: bool = False, every_node: bool = True) -> Iterator[Site]:
        """Every message that can lead to a tensor, each before those inside it.

        Without `every_node`, nodes that plainly lead to none are left out.
        """
        pending = [(self._root, 0)]
        count = 0
        while pending:
            site, depth = pending.pop()
            if depth > MAX_DEPTH:
                raise too_deep()
            yield site
            if site.kind == "Tensor" or not (links := self._links(site, bulky_only=bulky_only)):
                continue
            checkpoint()
            if (count := count + len(links)) > MAX_MESSAGES:
                raise LimitError(f"it has more than {MAX_MESSAGES:,} nodes, attributes and tensors")
            # A node's attributes lie two levels down, and must not be too deep either.
            skips_nodes = not every_node and depth + 2 <= MAX_DEPTH
            children = self._children(site, links, bulky_only=bulky_only, skips_nodes=skips_nodes)
            pending += [(child, depth + 1) for child in reversed(children)]

    def fields(self, site: Site, wanted: Mapping[int, int]) -> list[Field]:
        """The wanted fields of the message at `site`."""
        return self.outline.merged(site.occurrences, wanted, MAX_MESSAGES)

    def op_type(self, site: Site) -> str:
        """Much quicker than `node`, to tell whether the rest of one is worth decoding."""
        found = self.fields(site, _OP_TYPE)
        return text(found[-1][4]) if found else ""

    def node(self, site: Site) -> Node:
        """The operator at a site of kind "Node"."""
        return decode_node(self.outline, site.occurrences[0])

    def _links(self, site: Site, *, bulky_only: bool) -> list[Field]:
        """A main graph with nothing bulky in its nodes is not split into nodes at all."""
        if not (bulky_only and site.kind == "Graph" and site.parent is self._root):
            return self.fields(site, _LINK_TAGS[site.kind])
        outline = self.outline
        return [
            field
            for tag in LINKS["Graph"]
            if any(self._is_bulky(*span) for span in outline.graph_spans.get(tag, ()))
            for field in outline.graph_fields(tag, SPAN, MAX_MESSAGES)
        ]

    def _is_bulky(self, start: int, stop: int) -> bool:
        data, base = self.outline.segment_at(start)
        start, stop = start - base, stop - base
        return (
            stop > len(data)
            or data.find(_EXTERNAL_MARK, start, stop) >= 0
            or data.find(_EXTERNAL_FLAG, start, stop) >= 0
        )

    def _children(
        self, site: Site, links: list[Field], *, bulky_only: bool, skips_nodes: bool
    ) -> list[Site]:
        by_tag: dict[int, list[Field]] = defaultdict(list)
        for field in links:
            by_tag[field[0]].append(field)
        children = []
        for tag, fields in by_tag.items():
            name, kind, repeated = LINKS[site.kind][tag]
            if not repeated:
                children.append(Site(kind, name, None, fields, site))
                continue
            if kind == "Tensor" and len(fields) > MAX_TENSORS:
                raise too_many_tensors()
            items: Iterable[tuple[int, Field]] = enumerate(fields)
            if bulky_only:
                items = (pair for pair in items if self._is_bulky(*pair[1][2:4]))
            if skips_nodes and kind == "Node":
                from onnxfs._format.plain_nodes import worth_entering

                items = worth_entering(self.outline, items)
            children += [Site(kind, name, item, [field], site) for item, field in items]
        return children

    @collector_paused()
    def _entries(self, *, bulky_only: bool) -> list[Entry]:
        found = self.sites(bulky_only=bulky_only, every_node=False)
        sites = list(islice((site for site in found if site.kind == "Tensor"), MAX_TENSORS + 1))
        if len(sites) > MAX_TENSORS:
            raise too_many_tensors()
        entries: dict[str, Entry] = {}
        paths = _Paths(self)
        for site in sites:
            record = self.record(site.occurrences)
            key = record.name
            if self.initializers.get(key) is not record:
                key = paths.of(site)[1:]
                while key in entries or key in self.initializers:
                    key += f"@{site.occurrences[0][1]}"
            entries[key] = Entry(key, record, site)
        return list(entries.values())


class _Paths:
    """Spells out places, such as `.node[3].then_branch.initializer[0]`, each message once."""

    def __init__(self, catalog: Catalog) -> None:
        self._catalog = catalog
        self._known: dict[int, str] = {}
        self._length = 0

    def of(self, site: Site) -> str:
        if site.parent is None:
            return ""
        head = site.occurrences[0][1]
        if (path := self._known.get(head)) is None:
            path = self._known[head] = self.of(site.parent) + self._step(site, site.parent)
            self._length += len(path)
            if self._length > MAX_KEYS:
                raise LimitError(f"the paths to its tensors take over {MAX_KEYS:,} characters")
        return path

    def _step(self, site: Site, parent: Site) -> str:
        """An attribute goes by its name, which also stands for the field that holds its value."""
        if site.kind == "Attribute":
            names = self._catalog.fields(site, {AttributeTag.NAME: VALUE})
            return "." + (text(names[-1][4]) if names else "")
        field = "" if site.field == "graph" or parent.kind == "Attribute" else "." + site.field
        return field if site.item is None else f"{field}[{site.item}]"
