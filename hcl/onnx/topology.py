"""Who reads what in a list of nodes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence

import onnx

_QUANTISERS = frozenset({"QuantizeLinear", "Quant", "IntQuant", "BipolarQuant"})


class Topology:
    """The nodes that `results` depend on. The others are never imported."""

    def __init__(self, nodes: Sequence[onnx.NodeProto], results: Collection[str]) -> None:
        self.results = results
        self.needed = set(results) - {""}
        self.nodes: list[onnx.NodeProto] = []
        self._readers: defaultdict[str, list[onnx.NodeProto]] = defaultdict(list)
        self._unquantised = set(results)  # what reaches a result without passing a quantiser
        for node in reversed(nodes):
            if self.needed.isdisjoint(node.output):
                continue
            self.nodes.append(node)
            escapes = not self._unquantised.isdisjoint(node.output)
            for name in _read_by(node):
                self.needed.add(name)
                self._readers[name].append(node)
                if escapes and node.op_type not in _QUANTISERS:
                    self._unquantised.add(name)
        self.nodes.reverse()

    def only_reader(self, name: str) -> onnx.NodeProto | None:
        """The node that reads `name` as its first input, if nothing else needs it."""
        readers = self._readers[name]
        is_sole = len(readers) == 1 and name not in self.results and readers[0].input[:1] == [name]
        return readers[0] if is_sole else None

    def quantiser_of(self, name: str) -> onnx.NodeProto | None:
        reader = self.only_reader(name)
        return reader if reader and reader.op_type in _QUANTISERS else None

    def ends_in_quantisers(self, name: str) -> bool:
        return name not in self._unquantised


def _read_by(node: onnx.NodeProto) -> Iterator[str]:
    yield from filter(None, node.input)
    for attribute in node.attribute:
        for inner in attribute.g.node:
            yield from _read_by(inner)
        yield from (each.name for each in attribute.g.output)
