"""The narrowest native arithmetic, from the values that can occur and the bits that are read."""

from __future__ import annotations

import math
from dataclasses import dataclass, field

from hcl.backends.cpu.codegen.code import integer, native_bits
from hcl.backends.cpu.codegen.plan import Plan
from hcl.dialect import ops, views
from hcl.dialect.encoding import Value
from hcl.dialect.interval import Interval
from hcl.dialect.module import Module
from hcl.dialect.types import is_integer
from hcl.dialect.views import Buffer, Operation
from hcl.passes.analysis.ranges import Ranges

_ALL = 1 << 62
_MAX_ACCUMULATORS = 64  # in one buffer

# The low bits of the result come from the low bits of the operands alone.
_MODULAR = {
    op.name for op in (ops.ADD, ops.SUB, ops.MUL, ops.NEG, ops.AND, ops.OR, ops.XOR, ops.NOT)
}
_CASTS = (ops.CAST.name, ops.BITCAST.name)


def plan_widths(module: Module) -> Plan:
    """A form for each integer. A wrapping sum in a local buffer is wrapped once, at the end."""
    plan = Plan(Ranges(module.op))
    sums = {
        op.result: found
        for op in views.walk(module.op, ops.ALLOC.name)
        if (found := _sum_in(Buffer(op.result))) is not None
    }
    demands: dict[Value, int] = {}
    for op in reversed(views.walk(module.op)):  # every use before its definition
        for result in op.results:
            if not views.is_buffer(result) and is_integer(views.type_of(result)):
                _narrow(plan, result, demands.get(result, 1))
        if op.name == ops.STORE.name and op.operands[1] in sums:
            wanted = [views.type_of(op.operands[0]).bits]
        else:
            wanted = _demands_of(op, plan)
        for at, operand in enumerate(op.operands):
            demands[operand] = max(
                demands.get(operand, 1), wanted[at] if at < len(wanted) else _ALL
            )
    for buffer, found in sums.items():
        _widen(plan, Buffer(buffer), found)
    return plan


def _narrow(plan: Plan, value: Value, demanded: int) -> None:
    span = plan.ranges.of(value)
    plan.forms[value] = integer(native_bits(min(span.bits, demanded)), span.low < 0)
    if demanded <= span.bits:
        plan.demanded[value] = demanded


def _demands_of(op: Operation, plan: Plan) -> list[int]:
    """The low bits that `op` reads of its first operands. It reads all bits of the others."""
    name = op.name
    if name == "scf.yield":
        return [plan.demanded.get(result, _ALL) for result in op.parent.results]
    if len(op.results) != 1 or op.result not in plan.forms:
        return []
    partial = plan.demanded.get(op.result)
    computed = partial or plan.forms[op.result].bits
    if name in _MODULAR:
        return [computed, computed]
    if name == ops.SELECT.name:
        return [_ALL, computed, computed]
    if name == ops.SHL.name:
        return [computed]
    if name == ops.SHR.name and partial:
        return [partial + max(plan.ranges.of(op.operands[1]).high, 0)]
    if name in _CASTS and is_integer(views.type_of(op.operands[0])):
        dtype = views.type_of(op.result)
        keeps_value = plan.ranges.of(op.operands[0]).within(Interval.of(dtype))
        return [partial or (_ALL if keeps_value else dtype.bits)]
    return []


@dataclass
class _Sum:
    """The additions that lead to the stores of a buffer, and what they add."""

    steps: list[Value] = field(default_factory=list)
    terms: list[Operation] = field(default_factory=list)


def _sum_in(buffer: Buffer) -> _Sum | None:
    """The sum that `buffer` accumulates, if it is small and no other function sees it."""
    users = views.users(buffer.value)
    if (
        not is_integer(buffer.element)
        or math.prod(buffer.shape) > _MAX_ACCUMULATORS
        or any(user.name == views.CALL_OP for user in users)
    ):
        return None
    found, seen = _Sum(), set()
    pending = [user.operands[0] for user in users if user.name == ops.STORE.name]
    while pending:
        source = views.definition(value := pending.pop())
        if source is None or value in seen or not is_integer(views.type_of(value)):
            continue
        seen.add(value)
        if source.name in (ops.ADD.name, ops.SUB.name, ops.CAST.name):
            found.steps.append(value)
            pending += source.operands
        else:
            found.terms.append(source)
    return found if found.steps and not set(users).isdisjoint(found.terms) else None


def _widen(plan: Plan, buffer: Buffer, found: _Sum) -> None:
    """Add in the width in which the terms are computed, for narrowing a vector costs a shuffle."""
    shifted = [plan.form(term.operands[0]) for term in found.terms if term.name == ops.SHR.name]
    least = native_bits(buffer.element.bits)
    bits = max([least, *(form.bits for form in shifted if form.bits <= 64)])
    plan.unwrapped[buffer.value] = integer(bits, buffer.element.signed)
    for step in found.steps:
        if step in plan.demanded and plan.forms[step].bits < bits:
            plan.forms[step] = integer(bits, plan.forms[step].signed)
