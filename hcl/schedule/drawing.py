"""A schedule's stages and the tensors between them, drawn as SVG in the page's own text colour."""

from __future__ import annotations

from html import escape
from itertools import pairwise

from hcl.dialect import views
from hcl.dialect.directives import Route
from hcl.dialect.module import Module
from hcl.schedule.graph import DataflowGraph
from hcl.schedule.layers import Slot, arrange

_MOST_NODES = 80
_MOST_LETTERS = 18
_LETTER, _HEIGHT, _GAP_X, _GAP_Y, _MARGIN, _ARROW = 8, 26, 18, 36, 20, 7
_CHANNEL = "#3b82d6"


def graph_svg(module: Module) -> str:
    """Data flows downward. Streams and ping-pong buffers are coloured. Empty if too large."""
    stages = {views.name_of(op) for op in views.walk(module.op, views.STAGE_OP)}
    nodes = DataflowGraph(module).node_map if 0 < len(stages) <= _MOST_NODES else {}
    if not 0 < len(nodes) <= _MOST_NODES:
        return ""
    letters = max(min(max(map(len, nodes)), _MOST_LETTERS), 8)
    slots, edges = arrange(nodes, stages, _LETTER * (letters + 2), _GAP_X)
    routes: dict[tuple[str | None, str | None], str] = {
        (each.after or each.tensor, each.consumer): each.kind
        for each in Route.all_on(module.top.op)
    }
    shapes = [
        *(_edge(way, routes.get((way[0].name, way[-1].name))) for way in edges),
        *(_box(slot, slot.name, slot.name in stages) for slot in slots if slot.name is not None),
    ]
    width = round(max(slot.x + slot.width / 2 for slot in slots)) + 2 * _MARGIN
    height = max(map(_top, slots)) + _HEIGHT + 2 * _MARGIN
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="{-_MARGIN} {-_MARGIN} {width} {height}" role="img" aria-label="dataflow graph" '
        f'font-family="monospace" font-size="12">{"".join(shapes)}</svg>'
    )


def _top(slot: Slot) -> int:
    return slot.row * (_HEIGHT + _GAP_Y)


def _box(slot: Slot, name: str, is_stage: bool) -> str:
    label = name if len(name) <= _MOST_LETTERS else name[: _MOST_LETTERS - 1] + "…"
    look = 'rx="4" fill-opacity="0.18"' if is_stage else 'rx="13" fill-opacity="0"'
    return (
        f'<g><title>{escape(name)}</title><rect x="{slot.x - slot.width / 2:.0f}" y="{_top(slot)}" '
        f'width="{slot.width}" height="{_HEIGHT}" fill="grey" stroke="grey" {look}/>'
        f'<text x="{slot.x:.0f}" y="{_top(slot) + 17}" text-anchor="middle" '
        f'fill="currentColor">{escape(label)}</text></g>'
    )


def _socket(slot: Slot, other: Slot, all_others: list[Slot]) -> int:
    """Where the edge to `other` meets a slot, whose edges are spread along its side."""
    place = sorted(all_others, key=lambda each: each.x).index(other) + 1
    return round(slot.x + slot.width * (place / (len(all_others) + 1) - 0.5))


def _edge(way: list[Slot], channel: str | None) -> str:
    colour, thickness = (_CHANNEL, 2.5) if channel else ("grey", 1.2)
    steps = []
    for upper, lower in pairwise(way):
        start, end = _socket(upper, lower, upper.below), _socket(lower, upper, lower.above)
        top, bottom = _top(upper) + _HEIGHT, _top(lower) - _ARROW
        middle = (top + bottom) // 2
        steps.append(f"{start} {top} C{start} {middle} {end} {middle} {end} {bottom}")
    drawn = (
        f'<path d="M{" L".join(steps)}" fill="none" stroke="{colour}" stroke-width="{thickness}"/>'
        f'<path d="M{end} {bottom + _ARROW} l-4 -8 h8 z" fill="{colour}"/>'
    )
    if channel:  # its name stands by the arrowhead, on the outer side
        x, anchor = (end + 7, "start") if end >= round(way[-1].x) else (end - 7, "end")
        drawn += (
            f'<text x="{x}" y="{bottom + 3}" text-anchor="{anchor}" font-size="10" '
            f'fill="{colour}">{channel}</text>'
        )
    return drawn
