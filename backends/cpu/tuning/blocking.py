"""Register blocking: several rows of outputs at once, which share the vectors that they load."""

from __future__ import annotations

import math
from functools import partial

from mlir import ir

from hcl.backends.cpu.codegen.plan import FOLDS, LANES, ROLLED, padded
from hcl.backends.cpu.jit import Processor
from hcl.backends.cpu.tuning.base import Tuning
from hcl.backends.cpu.tuning.lanes import GATHER_COST, LaneView
from hcl.backends.cpu.tuning.loops import (
    accesses_in,
    are_nested,
    can_strip_mine,
    in_groups,
    is_parallel,
    is_threaded,
    loops_around,
    loops_within,
    rounds_of,
)
from hcl.dialect import ops, views
from hcl.dialect.affine import Affine, variables_of
from hcl.dialect.builder import Builder
from hcl.dialect.rewrite import Copier, erase
from hcl.dialect.views import Access, Loop, Operation
from hcl.passes.analysis.conditions import UNKNOWN, condition_of, leaves, variables_in

_MAX_ROWS = 8
_SCALAR_WORTH = 1 / 64  # what sharing a scalar is worth, beside a vector
_LONG_SUM = 8
_MAX_OPS = 800  # in the loop, after it has been unrolled
_MIN_ROUNDS = 500_000  # of the sums; fewer do not repay the time to compile
_DOT_WORTH = 16  # of a round of partial sums: it has several terms, and the rows fold together


def block_registers(tuning: Tuning) -> None:
    """Unroll a parallel loop around a vector's sums, and jam the copies into one set of loops."""
    chosen: dict[Loop, int] = {}
    for op in views.walk(tuning.module.op, *views.FOR_OPS):
        if LANES in op.attributes and (choice := _choose(Loop(op), tuning)):
            loop, rows = choice
            if not any(are_nested(loop, other) for other in chosen):
                chosen[loop] = rows
    for loop, rows in list(chosen.items()):
        builder = Builder.before(loop.op)
        in_groups(builder, loop, rows, partial(_write_rows, builder, loop))
        erase(loop.op)
    if chosen:
        tuning.rewritten(by="block_registers")


def _choose(vector: Loop, tuning: Tuning) -> tuple[Loop, int] | None:
    """The loop to unroll for the busiest sum of `vector`, and how many rows it gets."""
    view = LaneView(vector, tuning.plan)
    if (store := _busiest_sum(view, tuning)) is None:
        return None
    for loop in _loops_by_reuse(view, store, tuning):
        most = _most_rows(view, loop, tuning)
        if most > 1 and loop != vector and can_strip_mine(loop) and is_parallel(loop, tuning):
            if loop.trip_count is None:
                return loop, most
            # A few rows less are worth it if they leave no remainder.
            trips = tuning.ranges.trips(loop).high
            divisors = (rows for rows in range(most, most // 2, -1) if trips % rows == 0)
            return loop, next(divisors, most)
    return None


def _busiest_sum(view: LaneView, tuning: Tuning) -> Access | None:
    """The store to an accumulator of the lanes that runs most often, if it is often enough."""
    stores = [Access(op) for op in view.ops if op.name == ops.STORE.name and view.loops_around(op)]
    stores = [store for store in stores if store.buffer in view.private]
    busiest = max(stores, key=lambda store: rounds_of(store.op, tuning), default=None)
    if busiest is None:
        return None
    loop = view.loops_around(busiest.op)[0].op
    gathers = [access for access in accesses_in(loop) if view.stride(access) is None]
    terms = len(views.walk(loop, ops.MUL.name)) + GATHER_COST * len(gathers)
    worth = _DOT_WORTH if _keeps_partial_sums(view) else max(terms, 1)
    if worth * rounds_of(busiest.op, tuning) < _MIN_ROUNDS:
        return None
    return busiest


def _keeps_partial_sums(view: LaneView) -> bool:
    users = (user for buffer in view.shared for user in views.users(buffer.value))
    return any(FOLDS in user.parent.attributes for user in users)


def _loops_by_reuse(view: LaneView, store: Access, tuning: Tuning) -> list[Loop]:
    """The loops around a sum in which some of its loads are invariant, with the most first."""
    declaration = views.owner(store.buffer.value)
    innermost = view.loops_around(store.op)[0]
    loads = [Access(op) for op in views.walk(innermost.op, ops.LOAD.name)]
    branches = (op for op in views.ancestors(declaration) if op.name == views.IF_OP)
    guarded = {v for op in branches for v in variables_in(condition_of(op.operands[0]))}
    # LLVM unrolls a short sum, and then keeps its scalars in registers by itself.
    scalar_worth = _SCALAR_WORTH if tuning.ranges.trips(innermost).high >= _LONG_SUM else 0

    def reuse(loop: Loop) -> float:
        return sum(
            1 if view.varies(load.op) else scalar_worth
            for load in loads
            if loop.counter not in variables_of(load.indices)
            and loop not in loops_around(views.owner(load.buffer.value))
        )

    loops = [loop for loop in loops_around(declaration) if loop.counter not in guarded]
    # Partial sums gain even if they share no load, for the rows are folded together.
    useful = loops if _keeps_partial_sums(view) else filter(reuse, loops)
    return sorted(useful, key=reuse, reverse=True)


def _most_rows(view: LaneView, loop: Loop, tuning: Tuning) -> int:
    trips = tuning.ranges.trips(loop).high
    if is_threaded(loop.op):
        trips //= tuning.threads  # each thread needs a block of its own
    by_size = _MAX_OPS // len(views.walk(loop.op))
    return min(_rows_in_registers(view, loop, tuning.processor), by_size, trips)


def _rows_in_registers(view: LaneView, loop: Loop, processor: Processor) -> int:
    """How many copies of the accumulators within `loop` fit in half of the registers."""
    lanes = padded(view.loop.trip_count or 1)
    bits = processor.vector_bits
    registers = sum(
        math.prod(buffer.shape) * math.ceil(lanes * view.plan.element(buffer).bits / bits)
        for buffer in view.private
        if loop.op in views.ancestors(views.owner(buffer.value))
    )
    return min(processor.vector_registers // 2 // max(registers, 1), _MAX_ROWS)


def _write_rows(builder: Builder, loop: Loop, first: Affine, count: int) -> None:
    _jam(builder, loop.body, [Copier(builder, {loop.counter: first + row}) for row in range(count)])


def _jam(builder: Builder, source: ir.Block, rows: list[Copier]) -> None:
    """Copy each op of `source` for each row, but once the loops and guards that they share."""
    for op in views.operations(source):
        if op.name == views.STAGE_OP:
            _jam(builder, views.blocks(op)[0], rows)
        elif op.name in views.FOR_OPS and (bounds := _common_bounds(Loop(op), rows)):
            is_rolled = len(rows) > 1 and not _is_short_and_alone(Loop(op))
            attributes = {**views.hcl_attributes(op), ROLLED: is_rolled or None}
            copy = builder.loop(Loop(op).name, *bounds, attributes)
            for row in rows:
                row.bind(Loop(op).counter, copy.counter)
            with builder.inside(copy.body):
                _jam(builder, Loop(op).body, rows)
        elif op.name == views.IF_OP and _is_common_guard(op, rows):
            with builder.when(rows[0].value(op.operands[0])):
                _jam(builder, views.blocks(op)[0], rows)
        elif _is_same_in_all_rows(op, rows):
            rows[0].copy(op)
            for row in rows[1:]:
                row.bind(op.result, rows[0].value(op.result))
        else:
            for row in rows:
                row.copy(op)


def _is_short_and_alone(loop: Loop) -> bool:
    """Whether `loop` is all of a sum, and so short that its start and its jumps would show."""
    is_alone = LANES in loop.op.parent.attributes and not any(loops_within(loop.op))
    return is_alone and (loop.trip_count or _LONG_SUM) < _LONG_SUM


def _is_same_in_all_rows(op: Operation, rows: list[Copier]) -> bool:
    """Whether `op` gives all rows the same value. No row writes what another loads."""
    if op.name != ops.LOAD.name:
        return bool(op.name == ops.CONSTANT.name)
    buffer = op.operands[0]
    indices = Access(op).indices
    first, *others = ((row.value(buffer), list(map(row.affine, indices))) for row in rows)
    return all(other == first for other in others)


def _is_common_guard(branch: Operation, rows: list[Copier]) -> bool:
    """Whether `branch` is a guard on indices that is the same in all rows."""
    first, *others = (condition_of(row.value(branch.operands[0])) for row in rows)
    is_guard = len(views.blocks(branch)) == 1 and UNKNOWN not in leaves(first)
    return is_guard and all(other == first for other in others)


def _common_bounds(loop: Loop, rows: list[Copier]) -> tuple[list[Affine], list[Affine]] | None:
    """The bounds of an inner loop, if they are the same in all rows and no row leaves it early."""
    first, *others = (
        (list(map(row.affine, loop.lower)), list(map(row.affine, loop.upper))) for row in rows
    )
    same = all(bounds == first for bounds in others)
    return first if same and not views.walk(loop.op, ops.BREAK.name) else None
