"""Filling only the borders of a large local, if its interior is written again before it is read.

    for i, j in (129, 129): t[i, j] = 0     ->      for j in 129: t[0, j] = 0
    for i, j in (128, 128):                         for i in 128: t[i + 1, 0] = 0
        t[i + 1, j + 1] = f(t[i, j], ...)           ...

Tables of dynamic programming are often written so.
"""

from __future__ import annotations

import math
from contextlib import ExitStack

from hcl.backends.cpu.codegen.arena import WRITTEN_FIRST, is_filled_first, users_in_block
from hcl.backends.cpu.tuning.base import Tuning
from hcl.backends.cpu.tuning.loops import accesses_in, band_around, can_fault_or_print
from hcl.dialect import ops, views
from hcl.dialect.affine import Affine
from hcl.dialect.builder import Builder
from hcl.dialect.interval import Interval
from hcl.dialect.rewrite import Copier, erase
from hcl.dialect.views import Access, Buffer, Loop
from hcl.passes.analysis.calls import calls_in, is_passed
from hcl.passes.analysis.conditions import in_shape
from hcl.passes.analysis.coverage import element_of
from hcl.passes.transform.fills import is_dead

_MIN_ELEMENTS = 4096  # fewer do not repay the proof


def trim_fills(tuning: Tuning) -> None:
    buffers = (Buffer(op.result) for op in views.walk(tuning.module.op, ops.ALLOC.name))
    chosen = []
    for local in buffers:
        fill = _fill_of(local, tuning)
        if fill is not None and (interior := _dead_interior(fill, tuning)):
            chosen.append((fill, interior))
    for fill, interior in chosen:
        # A lane that is masked off may load an element before its time, and needs a valid one.
        views.set_attributes(fill.buffer.value, {WRITTEN_FIRST: None})
        _write_borders(fill, interior)
    if chosen:
        tuning.rewritten(by="trim_fills")


def _fill_of(local: Buffer, tuning: Tuning) -> Access | None:
    """The store by which a perfect nest fills a large local, if the nest does nothing else."""
    value = local.value
    if math.prod(local.shape) < _MIN_ELEMENTS or is_passed(value) or not is_filled_first(value):
        return None
    users = users_in_block(value)
    store = Access(users[views.in_program_order(users)[0]][0])
    if store.op.parent.name not in views.FOR_OPS:
        return None
    band = _band_of(store)
    root = band[0].op
    if tuple(Affine.variable(loop.counter) for loop in band) != store.indices:
        return None
    if calls_in(root):
        return None
    is_alone = [access for access in accesses_in(root) if access.is_store] == [store]
    return store if is_alone and not can_fault_or_print(root, tuning) else None


def _band_of(fill: Access) -> list[Loop]:
    innermost = Loop(fill.op.parent.operation)
    return [*band_around(innermost), innermost]


def _dead_interior(fill: Access, tuning: Tuning) -> list[Interval] | None:
    """The largest box that a later store passes over, if the fill is needless in all of it."""
    local = fill.buffer
    users = (op for op in views.users(local.value) if op != fill.op)
    stores = [Access(op) for op in users if op.name == ops.STORE.name]
    whole = [Interval(0, extent - 1) for extent in local.shape]
    boxes = (
        list(map(Interval.clamped, map(tuning.ranges.span, store.indices), whole))
        for store in stores
    )
    box = max(boxes, key=lambda box: math.prod(map(_length, box)), default=None)
    if box is None:
        return None
    offsets = [at - side.low for at, side in zip(element_of(local), box, strict=True)]
    inside = in_shape(offsets, list(map(_length, box)))
    return box if is_dead(_band_of(fill)[0].op, inside) else None


def _length(side: Interval) -> int:
    return side.high - side.low + 1


def _write_borders(fill: Access, interior: list[Interval]) -> None:
    """Replace the nest by one for each face of the box that does not lie at an end of the local."""
    band = _band_of(fill)
    builder = Builder.before(band[0].op)
    name = band[0].name
    sides = [(0, extent) for extent in fill.buffer.shape]
    for dimension, inner in enumerate(interior):
        for start, end in ((0, inner.low), (inner.high + 1, fill.buffer.shape[dimension])):
            sides[dimension] = start, end
            if start < end:
                with ExitStack() as opened:
                    copier = Copier(builder)
                    for index, (low, high) in zip(fill.indices, sides, strict=True):
                        counter = opened.enter_context(builder.looping(name, 0, high - low))
                        copier.indices[index.as_variable()] = counter + low
                    copier.copy_all(views.operations(band[-1].body))
        sides[dimension] = inner.low, inner.high + 1
    erase(band[0].op)
