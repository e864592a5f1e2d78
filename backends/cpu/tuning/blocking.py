"""Register blocking: several rows of outputs at once, which share the vectors that they load."""

from __future__ import annotations

import math
from functools import partial

from mlir import ir

from hcl.backends.cpu.codegen.plan import LANES
from hcl.backends.cpu.jit import Processor
from hcl.backends.cpu.tuning.base import Tuning
from hcl.backends.cpu.tuning.lanes import LaneView
from hcl.backends.cpu.tuning.loops import can_cut, cut, is_free, loops_within
from hcl.dialect import ops, views
from hcl.dialect.affine import Affine, variables_of
from hcl.dialect.builder import Builder
from hcl.dialect.rewrite import Copier
from hcl.dialect.views import Access, Loop

_MAX_ROWS = 8
_MAX_OPS = 800  # in the loop, after it has been unrolled
_MIN_ROUNDS = 20_000  # of the sums; fewer do not repay the time to compile


def block_registers(tuning: Tuning) -> None:
    """Unroll a free loop around a vector of sums, and jam the copies into one set of loops."""
    choices = (_choose(nest, tuning) for nest in loops_within(tuning.module.op))
    if chosen := [choice for choice in choices if choice is not None]:
        for loop, rows in chosen:
            cut(loop, rows, partial(_write_rows, loop))
        tuning.rewritten(by="block_registers")


def _choose(nest: Loop, tuning: Tuning) -> tuple[Loop, int] | None:
    """The loop around the first vector of `nest` in which most of its loads are invariant."""
    vectors = (op for op in views.walk(nest.op, *views.FOR_OPS) if LANES in op.attributes)
    if (vector := next(vectors, None)) is None:
        return None
    view = LaneView(Loop(vector), tuning.plan)
    sums = [Loop(op) for op in view.ops if op.name in views.FOR_OPS]
    around = [Loop(op) for op in views.ancestors(vector) if op.name in views.FOR_OPS]
    rounds = math.prod(tuning.plan.ranges.trips(loop).high for loop in around + sums)
    if not sums or not view.private or rounds < _MIN_ROUNDS:
        return None
    loads = [Access(op) for op in views.walk(sums[0].op, ops.LOAD.name) if view.varies(op)]
    subscripts = [variables_of(load.indices) for load in loads if load.buffer not in view.private]

    def shared(loop: Loop) -> int:
        return sum(loop.counter not in variables for variables in subscripts)

    for loop in sorted(filter(shared, around), key=shared, reverse=True):
        trips = loop.trip_count or 0
        most = min(_room(view, tuning.processor), _MAX_OPS // len(views.walk(loop.op)), trips)
        if most > 1 and can_cut(loop) and is_free(loop, tuning):
            return loop, next((n for n in range(most, most // 2, -1) if trips % n == 0), most)
    return None


def _room(view: LaneView, processor: Processor) -> int:
    """How many copies of the accumulators fit in half of the registers."""
    lanes, bits = view.loop.trip_count or 1, processor.vector_bits
    registers = sum(
        math.prod(buffer.shape) * math.ceil(lanes * view.plan.element(buffer).bits / bits)
        for buffer in view.private
    )
    return min(processor.vector_registers // 2 // max(registers, 1), _MAX_ROWS)


def _write_rows(loop: Loop, builder: Builder, first: Affine, count: int) -> None:
    _jam(builder, loop.body, [Copier(builder, {loop.counter: first + row}) for row in range(count)])


def _jam(builder: Builder, source: ir.Block, rows: list[Copier]) -> None:
    """Copy each op of `source` for each row, except for loops that are the same in all rows."""
    for op in views.operations(source):
        if op.name == views.STAGE_OP:
            _jam(builder, views.blocks(op)[0], rows)
        elif op.name in views.FOR_OPS and (bounds := _common_bounds(Loop(op), rows)):
            copy = builder.loop(Loop(op).name, *bounds, views.hcl_attributes(op))
            for row in rows:
                row.bind(Loop(op).counter, copy.counter)
            with builder.inside(copy.body):
                _jam(builder, Loop(op).body, rows)
        else:
            for row in rows:
                row.copy(op)


def _common_bounds(loop: Loop, rows: list[Copier]) -> tuple[list[Affine], list[Affine]] | None:
    first, *others = (
        (list(map(row.affine, loop.lower)), list(map(row.affine, loop.upper))) for row in rows
    )
    same = all(bounds == first for bounds in others)
    return first if same and not views.walk(loop.op, ops.BREAK.name) else None
