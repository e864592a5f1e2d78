"""The ranges within a short loop that updates several variables, from running it on intervals."""

from __future__ import annotations

import math
from collections.abc import Iterable

from hcl.backends.cpu.tuning.base import Tuning
from hcl.backends.cpu.tuning.loops import accesses_in, can_fault_or_print, is_counted
from hcl.backends.cpu.tuning.ranges import TightRanges, set_value_range
from hcl.dialect import ops, views
from hcl.dialect.encoding import Value
from hcl.dialect.interval import Interval
from hcl.dialect.types import Float, is_integer
from hcl.dialect.views import Access, Buffer, BufferKind, Loop, Operation
from hcl.passes.analysis.calls import is_passed

_MAX_TRIPS = 64
_MAX_RUN = 2000  # the ops of all the iterations


def bound_short_loops(tuning: Tuning) -> None:
    loops = map(Loop, views.walk(tuning.module.op, *views.FOR_OPS))
    tighter = {op: span for loop in loops for op, span in _value_ranges(loop, tuning).items()}
    for op, span in tighter.items():
        set_value_range(op, span)
    if tighter:
        tuning.rewritten(by="bound_short_loops")


def _value_ranges(loop: Loop, tuning: Tuning) -> dict[Operation, Interval]:
    """The ops of `loop` that have tighter ranges if it is run on intervals, and those ranges."""
    ranges = tuning.ranges
    trips = loop.trip_count or 0
    if not 1 < trips <= _MAX_TRIPS or len(views.walk(loop.op, *views.FOR_OPS, views.WHILE_OP)) > 1:
        return {}
    stores = [access for access in accesses_in(loop.op) if access.is_store]
    # A lone sum is left to wrap once at its end, and to be taken in any order.
    if len(stores) < 2 or not is_counted(loop) or trips * len(views.walk(loop.op)) > _MAX_RUN:
        return {}
    variables = {store.buffer for store in stores if _is_variable(store.buffer)}
    carried = [v for v in variables if views.owner(v.value).block == loop.op.block]
    if not carried:
        return {}
    run = _IntervalRun(ranges, variables)
    for variable in carried:
        if (first := _stored_before(variable, loop)) is not None:
            run.held[variable] = ranges.of(first)
    if not run.held or can_fault_or_print(loop.op, tuning):
        return {}  # speculation goes on past a fault with values that no run has
    for iteration in range(trips):
        run.ranges.assume(loop.counter, ranges.span(loop.lower[0] + iteration))
        run.execute(views.operations(loop.body))
    known = {op: ranges.of(op.result) for op in run.seen}
    return {op: span for op, span in run.seen.items() if span.bits < known[op].bits}


def _is_variable(buffer: Buffer) -> bool:
    is_scalar = buffer.kind is BufferKind.LOCAL and math.prod(buffer.shape) == 1
    return is_scalar and is_integer(buffer.element) and not is_passed(buffer.value)


def _stored_before(variable: Buffer, loop: Loop) -> Value | None:
    """What a variable that is declared beside `loop` starts it with, if only one store can tell."""
    stores = (op for op in views.users(variable.value) if op.name == ops.STORE.name)
    outside = [op for op in stores if loop.op not in views.ancestors(op)]
    if len(outside) != 1:
        return None
    statement = outside[0]
    while statement.block != loop.op.block:
        statement = statement.parent.operation
        if statement.name != views.STAGE_OP:
            return None
    is_first = views.in_program_order([statement, loop.op])[0] == statement
    return Access(outside[0]).value if is_first else None


class _IntervalRun:
    """Runs statements on intervals. `held` has the range that each of some variables has now."""

    def __init__(self, ranges: TightRanges, variables: set[Buffer]) -> None:
        self.ranges = ranges.scratch()
        self.held: dict[Buffer, Interval] = {}
        self.seen: dict[Operation, Interval] = {}  # all that each op has given
        self._variables = variables

    def execute(self, statements: Iterable[Operation]) -> None:
        for op in statements:
            if op.name == views.IF_OP:
                self._branch(op)
            elif op.name == views.STAGE_OP:
                self.execute(views.operations(views.blocks(op)[0]))
            elif op.name == ops.STORE.name:
                if (store := Access(op)).buffer in self._variables:
                    self.held[store.buffer] = self.ranges.of(store.value)
            elif op.name in ops.OPS and len(op.results) == 1 and views.is_number(op.result):
                self._compute(op)

    def _compute(self, op: Operation) -> None:
        dtype = views.type_of(op.result)
        if isinstance(dtype, Float):
            return
        if op.name == ops.LOAD.name and (buffer := Access(op).buffer) in self._variables:
            self.ranges.assume(op.result, self.held.get(buffer) or Interval.of(dtype))
        else:
            self.ranges.derive_again(op)
        if is_integer(dtype):
            span = self.ranges.of(op.result)
            self.seen[op] = span.union(self.seen.get(op, span))

    def _branch(self, op: Operation) -> None:
        """Run both sides, whatever the condition is. A vector does so too."""
        before = self.held
        ends = []
        for side in views.blocks(op):
            self.held = dict(before)
            self.execute(views.operations(side))
            ends.append(self.held)
        one, other = [*ends, before][:2]
        self.held = {
            variable: one[variable].union(other[variable]) for variable in one.keys() & other
        }
