"""Speculation: running a nest that could fault as if it could not, on vectors and threads.

In the fast copy a fault only raises an alarm, and the op goes on with a harmless operand, which
keeps its result within the range that other proofs have used. If the alarm is up at the end, the
nest runs again as it was written, and stops at its first fault. The fast copy has by then stored
made-up values, so it must write neither state nor an argument that is updated in place.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import partial

from hcl.backends.cpu.codegen.plan import ALARM, IN_BOUNDS, PROVED, needs_check
from hcl.backends.cpu.codegen.work import Work
from hcl.backends.cpu.tuning.base import Tuning
from hcl.backends.cpu.tuning.loops import accesses_in, indices_in, loops_within, outlives_fault
from hcl.backends.cpu.tuning.screening import screen, tables_of_subscripts
from hcl.dialect import ops, views
from hcl.dialect.affine import Affine, variables_of
from hcl.dialect.builder import Builder
from hcl.dialect.encoding import Value
from hcl.dialect.interval import Interval
from hcl.dialect.ops import Predicate
from hcl.dialect.rewrite import Copier
from hcl.dialect.types import BOOL, BufferType, is_integer, number
from hcl.dialect.views import Access, BufferKind, Loop, Operation
from hcl.passes.analysis.faults import DivisionByZero, NotFinite, OutsideValue, fault_of
from hcl.passes.analysis.ranges import Ranges

_MIN_WORK = 1 << 17  # less does not repay the time to compile a nest twice
_MAX_OPS = 1000
_UNREPEATABLE = (views.WHILE_OP, views.CALL_OP, ops.PRINT.name, ops.FAIL.name, ops.BREAK.name)
_FLAG = number(False, 1)


def speculate_nests(tuning: Tuning) -> None:
    """Give each large nest that could fault a copy that cannot, by screening or by speculation."""
    chosen = _rewrites(tuning)
    for rewrite in chosen:
        rewrite()
    if chosen:
        tuning.rewritten(by="speculate_nests")


def _rewrites(tuning: Tuning) -> list[Callable[[], None]]:
    """One for each of the outermost loops that are worth it."""
    work = Work(tuning.module, tuning.ranges)
    pending = list(loops_within(tuning.module.op))
    chosen: list[Callable[[], None]] = []
    while pending:
        loop = pending.pop()
        within = views.walk(loop.op)
        can_fault = any(_can_fault(op, tuning.ranges) for op in within)
        if not can_fault or work.total(loop.op) < _MIN_WORK:
            continue
        is_small = len(within) <= _MAX_OPS
        if is_small and (tables := tables_of_subscripts(loop, tuning)):
            chosen.append(partial(screen, loop, tables))
        elif is_small and _can_run_twice(loop, within, tuning):
            chosen.append(partial(_speculate, loop, tuning.ranges))
        else:
            pending += loops_within(loop.op)
    return chosen


def _speculate(loop: Loop, ranges: Ranges) -> None:
    builder = Builder.before(loop.op)
    alarm = builder.alloc("alarm", BufferType((), _FLAG))
    builder.store(builder.constant(0, _FLAG), alarm, [], PROVED)
    _SpeculativeCopier(builder, ranges, alarm).copy(loop.op)
    raised = builder.load(alarm, [], PROVED)
    again = builder.branch(builder.compare(Predicate.NE, raised, builder.constant(0, _FLAG)))
    loop.op.move_before(views.terminator(views.blocks(again)[0]))


def _can_fault(op: Operation, ranges: Ranges) -> bool:
    if op.name in (ops.LOAD.name, ops.STORE.name):
        return bool(needs_check(Access(op), ranges))
    return fault_of(op, ranges) is not None


def _can_run_twice(loop: Loop, within: list[Operation], tuning: Tuning) -> bool:
    """Whether a second run does what a first would, and wrong data cannot prolong the first."""
    members = set(within)
    accesses = accesses_in(loop.op)
    stores = [access for access in accesses if access.is_store]
    # The nest's own locals are made afresh in the second run, so they do not count.
    written = {
        buffer
        for buffer in (store.buffer for store in stores)
        if buffer.kind is not BufferKind.LOCAL or views.owner(buffer.value) not in members
    }
    limits = variables_of(i for op in within if op.name in views.FOR_OPS for i in indices_in(op))
    return not (
        any(op.name in _UNREPEATABLE for op in within)
        or any(needs_check(store, tuning.ranges) for store in stores)
        or any(outlives_fault(buffer, tuning.calls) for buffer in written)
        or any(access.buffer in written for access in accesses if not access.is_store)
        or any(views.definition(variable) in members for variable in limits)
    )


class _SpeculativeCopier(Copier):
    """Copies a nest, with each check turned into an alarm and a harmless operand."""

    def __init__(self, builder: Builder, ranges: Ranges, alarm: Value) -> None:
        super().__init__(builder)
        self._ranges = ranges
        self._alarm = alarm

    def copy(self, op: Operation) -> None:
        if op.name == ops.LOAD.name or fault_of(op, self._ranges) is None:
            return super().copy(op)
        builder = self.builder
        operands = list(map(self.value, op.operands))
        builder.location = op.location
        culprit = 1 if len(operands) > 1 else 0  # the divisor, amount or position, if there is one
        is_fine, harmless = self._test(op, operands[culprit])
        with builder.when(builder.apply(ops.NOT, [is_fine], BOOL)):
            self._raise_alarm()
        operands[culprit] = builder.select(is_fine, operands[culprit], harmless)
        attributes = {**views.attributes(op), IN_BOUNDS: True}
        copy = builder.apply(ops.OPS[op.name], operands, views.type_of(op.result), attributes)
        return self.bind(op.result, copy)

    def _test(self, op: Operation, operand: Value) -> tuple[Value, Value]:
        """Whether `op` takes `operand` without a fault, and a value that it does take."""
        builder = self.builder
        dtype = views.type_of(operand)
        fault = fault_of(op, self._ranges)
        zero = builder.constant(0, dtype)
        if isinstance(fault, NotFinite):
            size = builder.apply(ops.MATH["fabs"], [operand], dtype)
            return builder.compare(Predicate.LT, size, builder.constant(math.inf, dtype)), zero
        if isinstance(fault, DivisionByZero):
            is_negative = -1 in self._ranges.of(op.operands[1]) or 1 not in Interval.of(dtype)
            unit = builder.constant(-1 if is_negative else 1, dtype)
            return builder.compare(Predicate.NE, operand, zero), unit
        tests = [builder.compare(Predicate.GE, operand, zero)]
        if isinstance(fault, OutsideValue):
            last = Interval.point(fault.width - fault.field)
            limit = builder.constant(last.low, last.narrowest())
            tests.append(builder.compare(Predicate.LE, operand, limit))
        return builder.all_of(tests), zero

    def copy_access(self, access: Access, indices: list[Affine]) -> None:
        if not (unproved := needs_check(access, self._ranges)):
            return super().copy_access(access, indices)
        builder = self.builder
        buffer = access.buffer
        tests = []
        for n in unproved:
            tests.append(builder.compare_indices(Predicate.GE, indices[n], 0))
            tests.append(builder.compare_indices(Predicate.LT, indices[n], buffer.shape[n]))
        choice = builder.branch(builder.all_of(tests), [buffer.element])
        inside, outside = views.blocks(choice)
        with builder.inside(inside):
            attributes = {**views.hcl_attributes(access.op), IN_BOUNDS: True}
            element = builder.load(self.value(buffer.value), indices, attributes)
        builder.finish(inside, [element])
        with builder.inside(outside):
            self._raise_alarm()
            harmless = builder.constant(self._harmless(access.value), buffer.element)
        builder.finish(outside, [harmless])
        return self.bind(access.value, choice.result)

    def _harmless(self, value: Value) -> int:
        """A value within the range. Zero is where the bound of a sum starts counting from."""
        if not is_integer(views.type_of(value)):
            return 0
        return Interval.point(0).clamped(self._ranges.of(value)).low

    def _raise_alarm(self) -> None:
        raised = self.builder.constant(1, _FLAG)
        self.builder.store(raised, self._alarm, [], {IN_BOUNDS: True, ALARM: True})
