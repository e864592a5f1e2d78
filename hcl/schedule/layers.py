"""Where the nodes and edges of a dataflow graph go in a drawing: in rows, with few crossings."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from itertools import pairwise
from statistics import fmean

from hcl.schedule.graph import Node

_SWEEPS = 4


@dataclass(eq=False)
class Slot:
    """A place in a row: for a node, or with no name, for an edge that passes through."""

    name: str | None
    row: int
    width: int
    x: float = 0  # of its middle
    above: list[Slot] = field(default_factory=list)
    below: list[Slot] = field(default_factory=list)


def arrange(
    nodes: Mapping[str, Node], stages: Collection[str], width: int, gap: int
) -> tuple[list[Slot], list[list[Slot]]]:
    """The slots, from x = 0 rightward, and each edge as the slots on its way down."""
    placed = {name: Slot(name, row, width) for name, row in _rows(nodes, stages).items()}
    edges = [
        [top, *(Slot(None, row, 0) for row in range(top.row + 1, bottom.row)), bottom]
        for name, node in nodes.items()
        for parent in node.parents
        if (top := placed[parent.name]).row < (bottom := placed[name]).row
    ]
    for edge in edges:
        for upper, lower in pairwise(edge):
            upper.below.append(lower)
            lower.above.append(upper)
    slots = [*placed.values(), *(slot for edge in edges for slot in edge[1:-1])]
    rows = defaultdict(list)
    for slot in slots:
        rows[slot.row].append(slot)
    for sweep in range(_SWEEPS):
        is_upward = sweep % 2 == 0
        for row in sorted(rows, reverse=is_upward):
            _line_up(rows[row], is_upward, gap)
    left = min(slot.x - slot.width / 2 for slot in slots)
    for slot in slots:
        slot.x -= left
    return slots, edges


def _rows(nodes: Mapping[str, Node], stages: Collection[str]) -> dict[str, int]:
    rows = {name: 0 for name in nodes if name not in stages}
    inputs = list(rows)
    for name, node in nodes.items():  # stages come in program order, so an edge back is left out
        rows.setdefault(
            name, 1 + max((rows.get(each.name, -1) for each in node.parents), default=-1)
        )
    for name in inputs:  # an input stands just above its first reader
        rows[name] = min((rows[each.name] for each in nodes[name].children), default=1) - 1
    return rows


def _line_up(row: list[Slot], is_upward: bool, gap: int) -> None:
    """Put a row in the order of its neighbours in the row before, and as near them as it can be."""
    wanted = {}
    for slot in row:
        neighbours = slot.below if is_upward else slot.above
        wanted[slot] = fmean(each.x for each in neighbours) if neighbours else slot.x
    row.sort(key=wanted.__getitem__)
    edge = 0.0
    for slot in row:
        slot.x, edge = edge + slot.width / 2, edge + slot.width + gap
    shift = fmean(wanted[slot] - slot.x for slot in row)
    for slot in row:
        slot.x += shift
