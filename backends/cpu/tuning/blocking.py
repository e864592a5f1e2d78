"""Register blocking: several rows of outputs at once, which share the vectors that they load."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from mlir import ir

from hcl.backends.cpu.codegen.plan import LANES, Plan
from hcl.backends.cpu.jit import Processor
from hcl.backends.cpu.tuning.lanes import LaneView
from hcl.backends.cpu.tuning.loops import can_cut, cut, is_free, loops_within
from hcl.backends.cpu.tuning.widths import plan_widths
from hcl.dialect import ops, views
from hcl.dialect.affine import Affine, variables_of
from hcl.dialect.builder import Builder
from hcl.dialect.module import Module
from hcl.dialect.rewrite import Copier
from hcl.dialect.views import Access, Loop
from hcl.passes.lowering.base import Pass

_MAX_ROWS = 8
_MAX_OPS = 800  # in the loop, after it has been unrolled
_MIN_ROUNDS = 100_000  # of the sums; fewer do not repay the time to compile


@dataclass(frozen=True)
class BlockRegisters(Pass):
    """Unrolls a free loop around a vector of sums, and jams the copies into one set of loops."""

    name: ClassVar[str] = "block-registers"
    processor: Processor

    def apply(self, module: Module) -> None:
        if not any(LANES in op.attributes for op in views.walk(module.op, *views.FOR_OPS)):
            return
        plan = plan_widths(module)
        choices = [self._choose(nest, module, plan) for nest in loops_within(module.op)]
        for loop, rows in filter(None, choices):
            cut(loop, rows, partial(_write_rows, loop))

    def _choose(self, nest: Loop, module: Module, plan: Plan) -> tuple[Loop, int] | None:
        """The loop around the first vector of `nest` in which most of its loads are invariant."""
        vectors = (op for op in views.walk(nest.op, *views.FOR_OPS) if LANES in op.attributes)
        if (vector := next(vectors, None)) is None:
            return None
        view = LaneView(Loop(vector), plan)
        sums = [op for op in view.ops if op.name in views.FOR_OPS]
        around = [Loop(op) for op in views.ancestors(vector) if op.name in views.FOR_OPS]
        rounds = math.prod(plan.ranges.trips(loop).high for loop in [*around, *map(Loop, sums)])
        if not sums or not view.private or rounds < _MIN_ROUNDS:
            return None
        loads = [Access(op) for op in views.walk(sums[0], ops.LOAD.name) if view.varies(op)]
        subscripts = [variables_of(a.indices) for a in loads if a.buffer not in view.private]

        def shared(loop: Loop) -> int:
            return sum(loop.counter not in variables for variables in subscripts)

        for loop in sorted(filter(shared, around), key=shared, reverse=True):
            most = min(self._room(view), _MAX_OPS // len(views.walk(loop.op)), loop.trip_count or 0)
            if most > 1 and can_cut(loop) and is_free(loop, module, plan.ranges):
                even = (
                    rows for rows in range(most, most // 2, -1) if not (loop.trip_count or 0) % rows
                )
                return loop, next(even, most)
        return None

    def _room(self, view: LaneView) -> int:
        """How many copies of the accumulators fit in half of the registers."""
        lanes, bits = view.loop.trip_count or 1, self.processor.vector_bits
        registers = sum(
            math.prod(buffer.shape) * math.ceil(lanes * view.plan.element(buffer).bits / bits)
            for buffer in view.private
        )
        return min(self.processor.vector_registers // 2 // max(registers, 1), _MAX_ROWS)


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
