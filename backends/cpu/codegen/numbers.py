"""Ops on numbers.

Sums, products and bitwise ops are computed in the form of their result, for their low bits depend
only on the low bits of their operands. The others are computed in a form that holds all they read.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

from hcl.backends.cpu.codegen import conversions, floats, narrow, products, wide
from hcl.backends.cpu.codegen.code import (
    BIT,
    DOUBLE,
    Code,
    Form,
    LLVMValue,
    constant,
    holding,
    integer,
    native_bits,
)
from hcl.backends.cpu.codegen.plan import IN_BOUNDS
from hcl.backends.cpu.codegen.scope import FunctionScope
from hcl.dialect import ops, views
from hcl.dialect.encoding import Value
from hcl.dialect.errors import InternalError
from hcl.dialect.interval import Interval
from hcl.dialect.modes import Overflow
from hcl.dialect.ops import Op, Predicate
from hcl.dialect.opview import OpView, view
from hcl.dialect.preconditions import Requirement, precondition_of
from hcl.dialect.types import BOOL, Float, Type
from hcl.dialect.views import Operation
from hcl.passes.analysis.faults import fault_of

_MODULAR = {ops.ADD: "add", ops.SUB: "sub", ops.AND: "and", ops.OR: "or", ops.XOR: "xor"}


@dataclass(frozen=True)
class _Step:
    """One op that is being translated. Its result has the type `dtype`, and is held as `form`."""

    scope: FunctionScope
    code: Code
    op: OpView
    operands: list[LLVMValue]
    dtype: Type
    form: Form

    def span(self, value: Value) -> Interval:
        return self.scope.plan.ranges.of(value)

    def operands_as(self, form: Form) -> list[LLVMValue]:
        return [self.code.resize(operand, form) for operand in self.operands]

    def wrapped(self, value: LLVMValue) -> LLVMValue:
        """`value` wrapped into the type of the result, unless no one would see the difference."""
        if self.op.op.result in self.scope.plan.demanded:
            return value
        return self.code.wrap(value, self.dtype)


def compute(scope: FunctionScope, op: Operation) -> None:
    """Write the code of an op on numbers, and record its result in `scope`."""
    named = view(op)
    operands = [scope.get(operand) for operand in op.operands]
    dtype = views.type_of(op.result)
    step = _Step(scope, scope.code, named, operands, dtype, scope.plan.form(op.result))
    if scope.lanes is None and IN_BOUNDS not in op.attributes:  # no vector can fault
        _check(step)
    value = _apply_rule(step)
    # Any other integer stays in the form it was computed in, until its users say what they need.
    scope.values[op.result] = scope.code.resize(value, BIT) if dtype == BOOL else value


def _apply_rule(step: _Step) -> LLVMValue:
    row = step.op.row
    if row in SHARED_RULES:
        return SHARED_RULES[row](step)
    if step.form.kind == "float" and row in floats.RULES:
        return floats.RULES[row](step.code, *step.operands)
    if step.form.kind != "float" and row in INTEGER_RULES:
        return INTEGER_RULES[row](step)
    raise InternalError(f"the simulator has no rule for `{row.name}` on {step.dtype}")


def _check(step: _Step) -> None:
    """Stop the kernel if an operand breaks the op's precondition, unless it never can."""
    op = step.op.op
    fault = fault_of(op, step.scope.plan.ranges)
    if fault is None:
        return
    required = precondition_of(op)
    assert required is not None
    code = step.code
    culprit = step.operands[required.position]
    match required.requirement:
        case Requirement.FINITE:
            culprit = conversions.float_to_float(code, culprit, DOUBLE)
            finite = code.compare(Predicate.LT, code.intrinsic("fabs", culprit), math.inf)
            bad = code.binary("xor", finite, 1)
        case Requirement.NOT_NEGATIVE:
            bad = code.compare(Predicate.LT, culprit, 0)
        case Requirement.NOT_ZERO:
            bad = code.compare(Predicate.EQ, culprit, 0)
        case Requirement.WITHIN:
            limits = Interval(-1, abs(required.highest))
            low = code.resize(culprit, holding(step.span(step.op.low), limits))
            below = code.compare(Predicate.LT, low, 0)
            above = code.compare(Predicate.GT, low, required.highest)
            bad = code.binary("or", below, above)
    step.scope.stop_if(bad, fault, op, [culprit])


def _modular(step: _Step) -> LLVMValue:
    return step.code.binary(_MODULAR[step.op.row], *step.operands_as(step.form))


def _sum(step: _Step) -> LLVMValue:
    return products.sum_of_products(step.scope, step.op.op) or _modular(step)


def _multiply(step: _Step) -> LLVMValue:
    if products.is_unread(step.scope, step.op.op):
        return LLVMValue("poison", step.form.across(step.scope.width))
    product = products.narrow_product(step.scope, step.op.op)
    return product or wide.multiply(step.code, *step.operands_as(step.form))


def _negate(step: _Step) -> LLVMValue:
    return step.code.binary("sub", constant(0, step.form), *step.operands_as(step.form))


def _invert(step: _Step) -> LLVMValue:
    (value,) = step.operands_as(step.form)
    ones = -1 if step.dtype.signed else (1 << step.dtype.bits) - 1
    return step.code.binary("xor", value, ones)


def _divide(step: _Step) -> LLVMValue:
    code = step.code
    dividend = step.span(step.op.lhs)
    divisor = step.span(step.op.rhs)
    form = holding(dividend, divisor, dividend.quotient(divisor))
    lhs, rhs = step.operands_as(form)
    if rhs.form.lanes > 1 and not divisor.is_point:
        # Whatever an idle lane holds must not trap. Beside the division, this costs nothing.
        rhs = code.select(code.compare(Predicate.NE, rhs, 0), rhs, 1)
    through = floats.form_for_quotient(dividend, divisor)
    if through and max(lhs.form.lanes, rhs.form.lanes) > 1 and not divisor.is_point:
        quotient, remainder = floats.divide(code, lhs, rhs, through)
    else:
        quotient, remainder = wide.divide(code, lhs, rhs)
    if step.op.row is ops.REM:
        return remainder
    if step.op.row is ops.DIV or not form.signed:
        return quotient
    # The machine rounds toward zero, which is up when the signs differ and something remains.
    opposed = code.compare(Predicate.LT, code.binary("xor", lhs, rhs), 0)
    rounded_up = code.binary("and", opposed, code.compare(Predicate.NE, remainder, 0))
    return code.binary("sub", quotient, code.resize(rounded_up, form))


def _shift_left(step: _Step) -> LLVMValue:
    shifted = _shift(step, step.form, partial(step.code.binary, "shl"), keeps_sign=False)
    most = min(max(step.span(step.op.amount).high, 0), step.dtype.bits)
    keeps_all = (step.span(step.op.input) << most).within(Interval.of(step.dtype))
    return shifted if keeps_all else step.wrapped(shifted)


def _shift_right(step: _Step) -> LLVMValue:
    plan = step.scope.plan
    if step.op.result in plan.halved:
        product = views.owner(step.op.input)
        if halves := products.shifted_product(step.scope, product, step.span(step.op.amount).low):
            return halves
    if halved := narrow.shifted_difference(step.scope, step.op.op):
        return halved
    form = plan.form(step.op.input)
    return _shift(step, form, step.code.shift_right, keeps_sign=form.signed)


def _shift(
    step: _Step, form: Form, shift: Callable[[LLVMValue, LLVMValue], LLVMValue], *, keeps_sign: bool
) -> LLVMValue:
    """A shift in `form`. LLVM leaves a shift by the width or more undefined, so that is limited.

    Such a shift gives zero, unless it `keeps_sign`: then a shift by the last bit gives the same.
    """
    code = step.code
    value, amount = step.operands
    value = code.resize(value, form)
    last = form.bits - 1
    amounts = step.span(step.op.amount)
    amount = code.resize(amount, holding(amounts, Interval.point(last)))
    if amounts.high <= last:
        return shift(value, code.resize(amount, form))
    shifted = shift(value, code.resize(code.extreme("min", amount, last), form))
    if keeps_sign:
        return shifted
    return code.select(code.compare(Predicate.LE, amount, last), shifted, 0)


def _comparable_operands(step: _Step) -> list[LLVMValue]:
    """Both operands in one form that holds all their values."""
    if step.operands[0].form.kind == "float":
        return step.operands
    return step.operands_as(holding(step.span(step.op.lhs), step.span(step.op.rhs)))


def _compare(step: _Step) -> LLVMValue:
    return step.code.compare(step.op.predicate, *_comparable_operands(step))


def _select(step: _Step) -> LLVMValue:
    condition, *sides = step.operands
    return step.code.select(condition, *(step.code.resize(side, step.form) for side in sides))


def _extreme(which: Literal["min", "max"], step: _Step) -> LLVMValue:
    if which == "max" and (size := narrow.absolute_difference(step.scope, step.op.op)):
        return size
    sides = narrow.saturated_operands(step.scope, step.op.op) or _comparable_operands(step)
    return step.code.extreme(which, *sides)


def _input_bits(step: _Step) -> LLVMValue:
    """The bits that the type of the input has, as an unsigned integer."""
    (value,) = step.operands
    return step.code.resize(value, integer(views.type_of(step.op.input).bits))


def _get_bits(step: _Step) -> LLVMValue:
    code = step.code
    value, low = step.operands
    # No bit above the highest place of the field is read, so a narrower form may do.
    reach = max(step.span(step.op.low).high, 0) + step.dtype.bits
    reach = min(reach, views.type_of(step.op.input).bits)
    value = code.resize(value, integer(native_bits(reach)))
    return step.wrapped(code.shift_right(value, code.resize(low, value.form)))


def _set_bits(step: _Step) -> LLVMValue:
    code = step.code
    form = integer(native_bits(step.dtype.bits))
    value, low, field = step.operands_as(form)
    ones = constant((1 << views.type_of(step.op.field).bits) - 1, form)
    kept = code.binary("and", value, code.binary("xor", code.binary("shl", ones, low), -1))
    placed = code.binary("shl", code.binary("and", field, ones), low)
    return step.wrapped(code.binary("or", kept, placed))


def _reverse(step: _Step) -> LLVMValue:
    return step.code.intrinsic("bitreverse", _input_bits(step)).read_as(step.dtype.signed)


def _popcount(step: _Step) -> LLVMValue:
    return step.code.intrinsic("ctpop", *step.operands_as(holding(step.span(step.op.input))))


def _bitcast(step: _Step) -> LLVMValue:
    (value,) = step.operands
    if value.form.kind == step.form.kind == "int":
        return _wrap(step)
    source = value if value.form.kind == "float" else _input_bits(step)
    return step.code.convert("bitcast", source, Form.of(step.dtype))


def _wrap(step: _Step) -> LLVMValue:
    (value,) = step.operands
    fits = step.span(step.op.input).within(Interval.of(step.dtype))
    return value if fits else step.wrapped(value)


def _cast(step: _Step) -> LLVMValue:
    code = step.code
    cast = step.op
    (value,) = step.operands
    if value.form.kind == "float" and isinstance(step.dtype, Float):
        return conversions.float_to_float(code, value, step.form)
    if value.form.kind == "float":
        modes = cast.rounding, cast.overflow
        return conversions.float_to_integer(code, value, cast.exponent, step.dtype, *modes)
    if isinstance(step.dtype, Float):
        span = step.span(cast.input)
        value = code.resize(value, holding(span))
        return conversions.integer_to_float(code, value, span.bits, cast.exponent, step.dtype)
    if cast.overflow is not Overflow.WRAP:
        raise InternalError("the simulator expects a module that has been through fixed-to-integer")
    return _wrap(step)


SHARED_RULES: dict[Op, Callable[[_Step], LLVMValue]] = {
    ops.CAST: _cast,
    ops.BITCAST: _bitcast,
    ops.CMP: _compare,
    ops.SELECT: _select,
}
"""The rules that serve integers and floats alike. `floats.RULES` has those for floats alone."""

INTEGER_RULES: dict[Op, Callable[[_Step], LLVMValue]] = {
    **dict.fromkeys((ops.ADD, ops.SUB), _sum),
    **dict.fromkeys((ops.AND, ops.OR, ops.XOR), _modular),
    ops.MUL: _multiply,
    ops.NEG: _negate,
    **dict.fromkeys((ops.DIV, ops.FLOORDIV, ops.REM), _divide),
    ops.NOT: _invert,
    ops.SHL: _shift_left,
    ops.SHR: _shift_right,
    ops.MIN: partial(_extreme, "min"),
    ops.MAX: partial(_extreme, "max"),
    ops.GET_BITS: _get_bits,
    ops.SET_BITS: _set_bits,
    ops.REVERSE: _reverse,
    ops.POPCOUNT: _popcount,
}
"""The rules for integers and conditions. An op without one must have an expansion."""
