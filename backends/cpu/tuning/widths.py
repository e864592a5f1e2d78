"""The narrowest native arithmetic, from the values that can occur and the bits that are read."""

from __future__ import annotations

import math
from collections.abc import Container

from hcl.backends.cpu.codegen.code import holding, integer, native_bits
from hcl.backends.cpu.codegen.instructions import byte_dots_of, byte_shuffles_of
from hcl.backends.cpu.codegen.plan import Plan, has_dynamic_shapes
from hcl.backends.cpu.codegen.products import I16, fits
from hcl.backends.cpu.jit import Processor
from hcl.backends.cpu.tuning.ranges import SAME_FORM, element_range
from hcl.dialect import ops, views
from hcl.dialect.encoding import Value
from hcl.dialect.interval import Interval
from hcl.dialect.module import Module
from hcl.dialect.types import is_integer
from hcl.dialect.views import Buffer, Operation
from hcl.passes.analysis.calls import is_passed
from hcl.passes.analysis.demanded import DemandedBits
from hcl.passes.analysis.ranges import Ranges
from hcl.passes.analysis.updates import Sums, sums_into

_MAX_VARIABLE_ELEMENTS = 64
_MAX_PADDED_BITS = 32  # no value is made wider than this only to match its neighbours


def plan_widths(module: Module, ranges: Ranges, processor: Processor) -> Plan:
    """A form for each integer. A wrapping sum in a local buffer is wrapped once, at the end."""
    plan = Plan(
        ranges,
        register_bits=processor.vector_bits,
        is_x86=processor.is_x86,
        byte_dots=byte_dots_of(processor),
        byte_shuffles=byte_shuffles_of(processor),
        has_dynamic_shapes=has_dynamic_shapes(module),
    )
    program = views.walk(module.op)
    buffers = [Buffer(op.result) for op in program if op.name == ops.ALLOC.name]
    for buffer in buffers:
        _hold_narrow(plan, buffer)
    variables = [buffer for buffer in buffers if _is_variable(buffer)]
    wrapping = (buffer for buffer in variables if _may_wrap(buffer, ranges))
    sums = {buffer.value: found for buffer in wrapping if (found := sums_into(buffer))}
    source_bits = _source_bits(program, ranges)
    for buffer in variables:
        if buffer.value not in sums:
            _hold_wide(plan, buffer, source_bits)
    _choose_forms(plan, program, source_bits, accumulators=sums.keys())
    for buffer, found in sums.items():
        _leave_unwrapped(plan, Buffer(buffer), found)
    return plan


def _source_bits(program: list[Operation], ranges: Ranges) -> dict[Value, int]:
    """For each integer, the native width that it or the arithmetic that leads to it needs."""
    widths: dict[Value, int] = {}
    for op in program:
        for result in op.results:
            if not views.is_buffer(result) and is_integer(views.type_of(result)):
                sources = () if op.name == ops.LOAD.name else op.operands
                own = native_bits(ranges.of(result).bits)
                widths[result] = max([own, *(widths.get(source, 0) for source in sources)])
    return widths


def _hold_narrow(plan: Plan, local: Buffer) -> None:
    """Let a local take no more bytes than the range that is recorded for it needs."""
    span = element_range(local.value)
    if span is not None and SAME_FORM not in views.attributes(local.value):
        form = holding(span)
        if form.bits < plan.element(local).bits:
            plan.held[local.value] = form


def _hold_wide(plan: Plan, variable: Buffer, source_bits: dict[Value, int]) -> None:
    """Let a variable that feeds its own update stay as wide as that update."""
    users = views.users(variable.value)
    loads = [user for user in users if user.name == ops.LOAD.name]
    stores = [user for user in users if user.name == ops.STORE.name]
    read_in = {load.block for load in loads}
    updates = [source_bits.get(store.operands[0], 0) for store in stores if store.block in read_in]
    bits = min(max(updates, default=0), _MAX_PADDED_BITS)
    least = plan.element(variable)
    if math.prod(variable.shape) == 1 and bits > least.bits:
        plan.held[variable.value] = integer(bits, least.signed)
        source_bits.update({load.result: bits for load in loads})


def _choose_forms(
    plan: Plan,
    program: list[Operation],
    source_bits: dict[Value, int],
    accumulators: Container[Value],
) -> None:
    """Give each integer its form, once those of all its users are known."""
    demands = DemandedBits(plan.ranges)
    user_bits: dict[Value, int] = {}  # the widest form in which any user works on a value
    for op in reversed(program):
        bits = 0
        for result in op.results:
            if result in source_bits:
                least = _least_bits(op, source_bits[result], user_bits.get(result, 0))
                bits = max(native_bits(demands.width(result)), least)
                plan.forms[result] = integer(bits, plan.ranges.of(result).low < 0)
                if partial := demands.partial(result):
                    plan.demanded[result] = partial
        target = op.operands[1] if op.name == ops.STORE.name else None
        if target is not None and target in accumulators:  # its loads will do the wrapping
            demands.note(op, [views.type_of(op.operands[0]).bits])
        else:
            demands.visit(op, held_in=bits)
        if target is not None and target in plan.held:
            bits = plan.held[target].bits
        elif op.name == ops.SHR.name and _is_halved(op, plan):
            plan.halved.add(op.result)
        for operand in op.operands:
            user_bits[operand] = max(user_bits.get(operand, 0), bits)


def _least_bits(op: Operation, source_bits: int, user_bits: int) -> int:
    """A value between wider ops stays wide, since to narrow a vector and widen it costs more."""
    if op.name == ops.MUL.name and user_bits in (32, 64):
        return user_bits  # to widen a product costs more than to widen its factors
    return min(source_bits, user_bits, _MAX_PADDED_BITS)


def _is_halved(shift: Operation, plan: Plan) -> bool:
    """Whether x86 can compute a shifted product from its halves, in 16-bit lanes alone."""
    product = views.owner(shift.operands[0])
    amount = plan.ranges.of(shift.operands[1])
    return (
        plan.is_x86
        and product.name == ops.MUL.name
        and amount.is_point
        and 0 < amount.low <= I16.bits
        and shift.result in plan.demanded
        and plan.forms[shift.result].bits == I16.bits
        and not fits(plan.ranges.of(product.result), I16)
        and all(fits(plan.ranges.of(factor), I16) for factor in product.operands)
    )


def _is_variable(buffer: Buffer) -> bool:
    """Whether a local is small, holds integers, and is seen by no other function."""
    return is_integer(buffer.element) and is_small(buffer) and not is_passed(buffer.value)


def is_small(buffer: Buffer) -> bool:
    return math.prod(buffer.shape) <= _MAX_VARIABLE_ELEMENTS


def _may_wrap(variable: Buffer, ranges: Ranges) -> bool:
    """Whether a value that is stored in `variable` may be any of its type, as after it wraps."""
    stores = (op for op in views.users(variable.value) if op.name == ops.STORE.name)
    whole = Interval.of(variable.element)
    if element_range(variable.value) not in (None, whole):
        return False
    return any(ranges.of(store.operands[0]) == whole for store in stores)


def _leave_unwrapped(plan: Plan, buffer: Buffer, found: Sums) -> None:
    """Add in the width in which the terms are computed, for narrowing a vector costs a shuffle."""
    shifts = [term for term in found.terms if term.name == ops.SHR.name]
    shifted = [plan.form(shift.operands[0]) for shift in shifts if shift.result not in plan.halved]
    least = native_bits(buffer.element.bits)
    bits = max([least, *(form.bits for form in shifted if form.bits <= 64)])
    plan.unwrapped[buffer.value] = integer(bits, buffer.element.signed)
    for step in found.steps:
        if step in plan.demanded and plan.forms[step].bits < bits:
            plan.forms[step] = integer(bits, plan.forms[step].signed)
