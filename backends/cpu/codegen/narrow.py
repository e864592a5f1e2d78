"""Sums and differences that need one bit more than their operands, without wider lanes.

The wide sum is written too. LLVM drops it if nothing else reads it.
"""

from __future__ import annotations

from hcl.backends.cpu.codegen.code import Form, LLVMValue, holding
from hcl.backends.cpu.codegen.scope import FunctionScope
from hcl.dialect import ops, views
from hcl.dialect.encoding import Value
from hcl.dialect.interval import Interval
from hcl.dialect.types import is_integer
from hcl.dialect.views import Operation

_SATURATING = {ops.ADD.name: "add.sat", ops.SUB.name: "sub.sat"}
_MAX_SATURATED_BITS = 16  # x86 saturates no wider lanes


def shifted_difference(scope: FunctionScope, shift: Operation) -> LLVMValue | None:
    """`(a - b) >> n` in the form of `a` and `b`. LLVM does the same for a sum."""
    code = scope.code
    ranges = scope.plan.ranges
    difference = _source(scope, shift.operands[0])
    amount = ranges.of(shift.operands[1])
    if difference is None or difference.name != ops.SUB.name or not amount.is_point:
        return None
    form = _common_form(scope, list(difference.operands))
    if form is None or form.bits >= scope.plan.form(difference.result).bits:
        return None
    if not 0 < amount.low <= form.bits:
        return None
    a, b = (code.resize(scope.get(operand), form) for operand in difference.operands)
    # `a - b` is the bits that differ, less twice those that only `b` has.
    borrows = code.binary("and", code.binary("xor", a, -1), b)
    half = code.binary("sub", code.shift_right(code.binary("xor", a, b), 1), borrows)
    return code.shift_right(half.read_as(signed=True), amount.low - 1)


def absolute_difference(scope: FunctionScope, maximum: Operation) -> LLVMValue | None:
    """`max(d, -d)`, where `d` is `a - b`, in the form of `a` and `b`."""
    code = scope.code
    sources = [_source(scope, operand) for operand in maximum.operands]
    by_name = {source.name: source for source in sources if source is not None}
    if by_name.keys() != {ops.SUB.name, ops.NEG.name}:
        return None
    difference = by_name[ops.SUB.name]
    if _source(scope, by_name[ops.NEG.name].operands[0]) != difference:
        return None
    form = _common_form(scope, list(difference.operands))
    if form is None or form.bits != scope.plan.form(maximum.result).bits:
        return None  # its users would widen it
    a, b = (code.resize(scope.get(operand), form) for operand in difference.operands)
    size = code.binary("sub", code.extreme("max", a, b), code.extreme("min", a, b))
    return size.read_as(signed=False)


def saturated_operands(scope: FunctionScope, extreme: Operation) -> list[LLVMValue] | None:
    """The operands of a minimum or a maximum, saturated to a form that holds its result.

    To saturate keeps the order of two numbers, so it may come before the choice between them.
    """
    code = scope.code
    sums = {}
    for operand in extreme.operands:
        source = _source(scope, operand)
        if source is not None and source.name in _SATURATING:
            sums[operand] = source
    leaves = [operand for operand in extreme.operands if operand not in sums]
    leaves += [term for total in sums.values() for term in total.operands]
    form = _common_form(scope, leaves, scope.plan.ranges.of(extreme.result)) if sums else None
    wide = holding(*map(scope.plan.ranges.of, extreme.operands))
    if form is None or form.bits > _MAX_SATURATED_BITS or form.bits >= wide.bits:
        return None

    def saturated(operand: Value) -> LLVMValue:
        if operand not in sums:
            return code.resize(scope.get(operand), form)
        terms = (code.resize(scope.get(term), form) for term in sums[operand].operands)
        name = ("s" if form.signed else "u") + _SATURATING[sums[operand].name]
        return code.intrinsic(name, *code.alike(*terms))

    return list(map(saturated, extreme.operands))


def _source(scope: FunctionScope, value: Value) -> Operation | None:
    """The op that gives the vector `value`, before any casts that keep it."""
    op = views.definition(value)
    if op is None or not scope.varies(value):
        return None
    if op.name != ops.CAST.name:
        return op
    (before,) = op.operands
    if not is_integer(views.type_of(before)):
        return None
    is_kept = scope.plan.ranges.of(before).within(Interval.of(views.type_of(value)))
    return _source(scope, before) if is_kept else None


def _common_form(scope: FunctionScope, values: list[Value], *spans: Interval) -> Form | None:
    """The form that holds `values` and `spans`, unless some bits of a value are not computed."""
    if any(value in scope.plan.demanded for value in values):
        return None
    return holding(*map(scope.plan.ranges.of, values), *spans)
