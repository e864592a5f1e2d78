"""Ops on numbers.

Sums, products and bitwise ops are computed in the form of their result, for their low bits depend
only on the low bits of their operands. The others are computed in a form that holds all they read.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce

from hcl.backends.cpu.codegen import conversions, floats, products, wide
from hcl.backends.cpu.codegen.code import (
    BIT,
    DOUBLE,
    Code,
    Form,
    Held,
    constant,
    integer,
    native_bits,
)
from hcl.backends.cpu.codegen.plan import IN_BOUNDS
from hcl.backends.cpu.codegen.scope import Scope
from hcl.dialect import ops, views
from hcl.dialect.errors import InternalError
from hcl.dialect.interval import Interval
from hcl.dialect.modes import Overflow
from hcl.dialect.ops import Op, Predicate
from hcl.dialect.types import BOOL, Float, Type
from hcl.dialect.views import Operation
from hcl.passes.analysis.faults import NotFinite, fault_of

_MODULAR = {ops.ADD: "add", ops.SUB: "sub", ops.AND: "and", ops.OR: "or", ops.XOR: "xor"}


def holding(*spans: Interval) -> Form:
    whole = reduce(Interval.union, spans)
    return integer(native_bits(whole.bits), whole.low < 0)


@dataclass(frozen=True)
class _Step:
    """One op, with its operands at hand."""

    scope: Scope
    code: Code
    op: Operation
    row: Op
    operands: list[Held]
    dtype: Type
    form: Form

    def span(self, at: int) -> Interval:
        return self.scope.plan.ranges.of(self.op.operands[at])

    def operands_as(self, form: Form) -> list[Held]:
        return [self.code.resize(operand, form) for operand in self.operands]

    def wrapped(self, value: Held) -> Held:
        """`value` wrapped into the type of the result, unless no one would see the difference."""
        if self.op.result in self.scope.plan.demanded:
            return value
        return self.code.wrap(value, self.dtype)


def compute(scope: Scope, op: Operation) -> None:
    row, result = ops.OPS[op.name], op.result
    operands = [scope.get(operand) for operand in op.operands]
    step = _Step(
        scope, scope.code, op, row, operands, views.type_of(result), scope.plan.form(result)
    )
    if scope.lanes is None and IN_BOUNDS not in op.attributes:  # no vector can fault
        _check(step)
    on_floats = step.form.kind == "float" and row not in _ON_ANY_NUMBER
    value = floats.apply(step.code, row, operands) if on_floats else _RULES[row](step)
    # Any other integer stays in the form it was computed in, until its users say what they need.
    scope.values[result] = step.code.resize(value, BIT) if step.dtype == BOOL else value


def _check(step: _Step) -> None:
    fault, code = fault_of(step.op, step.scope.plan.ranges), step.code
    if fault is None:
        return
    culprit = step.operands[-1 if isinstance(fault, NotFinite) else 1]
    if isinstance(fault, NotFinite):
        culprit = conversions.float_to_float(code, culprit, DOUBLE)
        finite = code.compare(Predicate.LT, code.intrinsic("fabs", culprit), math.inf)
        bad = code.binary("xor", finite, 1)
    elif step.row in (ops.SHL, ops.SHR):
        bad = code.compare(Predicate.LT, culprit, 0)
    elif step.row in (ops.GET_BITS, ops.SET_BITS):
        field = step.dtype if step.row is ops.GET_BITS else views.type_of(step.op.operands[2])
        last = views.type_of(step.op.operands[0]).bits - field.bits
        low = code.resize(culprit, holding(step.span(1), Interval(-1, abs(last))))
        bad = code.binary(
            "or", code.compare(Predicate.LT, low, 0), code.compare(Predicate.GT, low, last)
        )
    else:
        bad = code.compare(Predicate.EQ, culprit, 0)
    step.scope.stop_if(bad, fault, step.op, [culprit])


def _modular(step: _Step) -> Held:
    return step.code.binary(_MODULAR[step.row], *step.operands_as(step.form))


def _add(step: _Step) -> Held:
    return products.sum_of_products(step.scope, step.op) or _modular(step)


def _multiply(step: _Step) -> Held:
    if products.is_unread(step.scope, step.op):
        return Held("poison", step.form.across(step.scope.width))
    narrow = products.narrow_product(step.scope, step.op)
    return narrow or wide.multiply(step.code, *step.operands_as(step.form))


def _negate(step: _Step) -> Held:
    return step.code.binary("sub", constant(0, step.form), *step.operands_as(step.form))


def _invert(step: _Step) -> Held:
    ones = -1 if step.dtype.signed else (1 << step.dtype.bits) - 1
    return step.code.binary("xor", step.operands_as(step.form)[0], ones)


def _divide(step: _Step) -> Held:
    code, dividend, divisor = step.code, step.span(0), step.span(1)
    form = holding(dividend, divisor, dividend.quotient(divisor))
    lhs, rhs = step.operands_as(form)
    if rhs.form.lanes > 1 and divisor.low != divisor.high:
        # Whatever an idle lane holds must not trap. Beside the division, this costs nothing.
        rhs = code.select(code.compare(Predicate.NE, rhs, 0), rhs, 1)
    quotient, remainder = wide.divide(code, lhs, rhs)
    if step.row is ops.REM:
        return remainder
    if step.row is ops.DIV or not form.signed:
        return quotient
    opposed = code.compare(Predicate.LT, code.binary("xor", lhs, rhs), 0)
    rounded_up = code.binary("and", opposed, code.compare(Predicate.NE, remainder, 0))
    return code.binary("sub", quotient, code.resize(rounded_up, form))


def _shift(step: _Step) -> Held:
    code, (value, amount) = step.code, step.operands
    if step.op.result in step.scope.plan.halved:
        product = views.owner(step.op.operands[0])
        if halves := products.shifted_product(step.scope, product, step.span(1).low):
            return halves
    form = step.form if step.row is ops.SHL else step.scope.plan.form(step.op.operands[0])
    value = code.resize(value, form)
    last, span = value.form.bits - 1, step.span(1)
    # LLVM leaves a shift by the width or more undefined.
    amount = code.resize(amount, holding(span, Interval.point(last)))
    limited = amount if span.high <= last else code.extreme("min", amount, last)
    limited = code.resize(limited, form)
    if step.row is ops.SHL:
        shifted = code.binary("shl", value, limited)
    else:
        shifted = code.shift_right(value, limited)
    if span.high > last and (step.row is ops.SHL or not value.form.signed):
        shifted = code.select(code.compare(Predicate.LE, amount, last), shifted, 0)
    if step.row is ops.SHR:
        return shifted
    most = min(max(span.high, 0), step.dtype.bits)
    keeps_all = (step.span(0) << most).within(Interval.of(step.dtype))
    return shifted if keeps_all else step.wrapped(shifted)


def _compare(step: _Step, predicate: Predicate | None = None) -> Held:
    predicate = predicate or Predicate(views.attribute(step.op, "predicate"))
    if step.operands[0].form.kind == "float":
        return step.code.compare(predicate, *step.operands)
    return step.code.compare(predicate, *step.operands_as(holding(step.span(0), step.span(1))))


def _select(step: _Step) -> Held:
    sides = (step.code.resize(side, step.form) for side in step.operands[1:])
    return step.code.select(step.operands[0], *sides)


def _extreme(step: _Step) -> Held:
    if step.form.kind == "float":
        first = _compare(step, Predicate.LT if step.row is ops.MIN else Predicate.GT)
        return step.code.select(first, *step.operands)
    operands = step.operands_as(holding(step.span(0), step.span(1)))
    return step.code.extreme("min" if step.row is ops.MIN else "max", *operands)


def _bits(step: _Step) -> Held:
    """The bits that the type of the first operand has, as an unsigned integer."""
    return step.code.resize(step.operands[0], integer(views.type_of(step.op.operands[0]).bits))


def _get_bits(step: _Step) -> Held:
    code, (value, low) = step.code, step.operands
    reach = max(step.span(1).high, 0) + step.dtype.bits
    reach = min(reach, views.type_of(step.op.operands[0]).bits)
    value = code.resize(value, integer(native_bits(reach)))
    return step.wrapped(code.shift_right(value, code.resize(low, value.form)))


def _set_bits(step: _Step) -> Held:
    code, form = step.code, integer(native_bits(step.dtype.bits))
    value, low, field = step.operands_as(form)
    ones = constant((1 << views.type_of(step.op.operands[2]).bits) - 1, form)
    kept = code.binary("and", value, code.binary("xor", code.binary("shl", ones, low), -1))
    joined = code.binary("or", kept, code.binary("shl", code.binary("and", field, ones), low))
    return step.wrapped(joined)


def _reverse(step: _Step) -> Held:
    return step.code.intrinsic("bitreverse", _bits(step)).read_as(step.dtype.signed)


def _popcount(step: _Step) -> Held:
    return step.code.intrinsic("ctpop", *step.operands_as(holding(step.span(0))))


def _bitcast(step: _Step) -> Held:
    (value,) = step.operands
    if value.form.kind == step.form.kind == "int":
        return _wrap(step)
    source = value if value.form.kind == "float" else _bits(step)
    return step.code.convert("bitcast", source, Form.of(step.dtype))


def _wrap(step: _Step) -> Held:
    (value,) = step.operands
    return value if step.span(0).within(Interval.of(step.dtype)) else step.wrapped(value)


def _cast(step: _Step) -> Held:
    code, (value,), dtype = step.code, step.operands, step.dtype
    exponent, modes = views.attribute(step.op, "exponent", 0), views.modes_of(step.op)
    if value.form.kind == "float" and isinstance(dtype, Float):
        return conversions.float_to_float(code, value, step.form)
    if value.form.kind == "float":
        return conversions.float_to_integer(code, value, exponent, dtype, *modes)
    if isinstance(dtype, Float):
        value = code.resize(value, holding(step.span(0)))
        return conversions.integer_to_float(code, value, step.span(0).bits, exponent, dtype)
    if modes[1] is not Overflow.WRAP:
        raise InternalError("the simulator expects a module that has been through fixed-to-integer")
    return _wrap(step)


_ON_ANY_NUMBER: dict[Op, Callable[[_Step], Held]] = {
    ops.CAST: _cast,
    ops.BITCAST: _bitcast,
    ops.CMP: _compare,
    ops.SELECT: _select,
    ops.MIN: _extreme,
    ops.MAX: _extreme,
}
_RULES: dict[Op, Callable[[_Step], Held]] = {
    **_ON_ANY_NUMBER,
    **dict.fromkeys(_MODULAR, _modular),
    **dict.fromkeys((ops.DIV, ops.FLOORDIV, ops.REM), _divide),
    **dict.fromkeys((ops.SHL, ops.SHR), _shift),
    ops.ADD: _add,
    ops.MUL: _multiply,
    ops.NEG: _negate,
    ops.NOT: _invert,
    ops.GET_BITS: _get_bits,
    ops.SET_BITS: _set_bits,
    ops.REVERSE: _reverse,
    ops.POPCOUNT: _popcount,
}
