"""A schedule's stages and the tensors between them, drawn as SVG in the page's own text colour."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from html import escape

from hcl.dialect import views
from hcl.dialect.directives import Route
from hcl.dialect.module import Module
from hcl.schedule.graph import DataflowGraph

_MOST_NODES = 80
_MOST_LETTERS = 18
_WIDTH, _HEIGHT, _GAP_X, _GAP_Y, _MARGIN = 150, 28, 20, 34, 12
_CHANNEL = "#3b82d6"


@dataclass(frozen=True)
class _Box:
    name: str
    row: int
    column: int
    is_stage: bool

    @property
    def x(self) -> int:
        return _MARGIN + self.column * (_WIDTH + _GAP_X)

    @property
    def y(self) -> int:
        return _MARGIN + self.row * (_HEIGHT + _GAP_Y)


def graph_svg(module: Module) -> str:
    """Data flows downward. Streams and ping-pong buffers are coloured. Empty if too large."""
    stages = {views.name_of(op) for op in views.walk(module.op, views.STAGE_OP)}
    nodes = DataflowGraph(module).node_map if 0 < len(stages) <= _MOST_NODES else {}
    if not 0 < len(nodes) <= _MOST_NODES:
        return ""
    rows = {name: 0 for name in nodes if name not in stages}
    for name, node in nodes.items():  # stages come in program order, so an edge back is left out
        rows.setdefault(
            name, 1 + max((rows.get(each.name, -1) for each in node.parents), default=-1)
        )
    for name in nodes.keys() - stages:  # an input stands just above its first reader
        rows[name] = min((rows[each.name] for each in nodes[name].children), default=1) - 1
    taken: Counter[int] = Counter()
    boxes = {}
    for name in sorted(nodes, key=lambda name: name not in stages):
        boxes[name] = _Box(name, rows[name], taken[rows[name]], name in stages)
        taken[rows[name]] += 1
    routes = {
        (each.after or each.tensor, each.consumer): each.kind
        for each in Route.all_on(module.top.op)
    }
    edges = [
        _edge(boxes[parent.name], boxes[name], routes.get((parent.name, name)))
        for name, node in nodes.items()
        for parent in node.parents
        if rows[parent.name] < rows[name]
    ]
    shapes = "".join([*edges, *map(_box, boxes.values())])
    width = max(box.x for box in boxes.values()) + _WIDTH + 3 * _GAP_X
    height = max(box.y for box in boxes.values()) + _HEIGHT + _MARGIN
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" role="img" aria-label="dataflow graph" '
        f'font-family="monospace" font-size="12">{shapes}</svg>'
    )


def _box(box: _Box) -> str:
    label = box.name if len(box.name) <= _MOST_LETTERS else box.name[: _MOST_LETTERS - 1] + "…"
    look = 'rx="4" fill-opacity="0.18"' if box.is_stage else 'rx="14" fill-opacity="0"'
    return (
        f'<g><title>{escape(box.name)}</title><rect x="{box.x}" y="{box.y}" width="{_WIDTH}" '
        f'height="{_HEIGHT}" fill="grey" stroke="grey" {look}/>'
        f'<text x="{box.x + _WIDTH // 2}" y="{box.y + 18}" text-anchor="middle" '
        f'fill="currentColor">{escape(label)}</text></g>'
    )


def _edge(source: _Box, target: _Box, channel: str | None) -> str:
    colour, thickness = (_CHANNEL, 2.5) if channel else ("grey", 1.2)
    if target.row - source.row > 1 and source.column == target.column:  # go round what lies between
        x, top, bottom = source.x + _WIDTH, source.y + _HEIGHT // 2, target.y + _HEIGHT // 2
        path = f"M{x} {top} C{x + 45} {top} {x + 45} {bottom} {x + 7} {bottom}"
        head, label_at = f"M{x} {bottom} l8 -4 v8 z", (x + 36, (top + bottom) // 2)
    else:
        start, top = source.x + _WIDTH // 2, source.y + _HEIGHT
        end, bottom = target.x + _WIDTH // 2 + 14 * (source.column - target.column), target.y
        middle = bottom - _GAP_Y // 2
        path = f"M{start} {top} C{start} {middle} {end} {middle - 6} {end} {bottom - 7}"
        head, label_at = f"M{end} {bottom} l-4 -8 h8 z", ((start + end) // 2 + 8, middle + 2)
    label = (
        f'<text x="{label_at[0]}" y="{label_at[1]}" font-size="10" fill="{colour}">{channel}</text>'
    )
    return (
        f'<path d="{path}" fill="none" stroke="{colour}" stroke-width="{thickness}"/>'
        f'<path d="{head}" fill="{colour}"/>{label if channel else ""}'
    )
