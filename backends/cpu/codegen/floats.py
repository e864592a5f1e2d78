"""Ops on floats. Each is one IEEE 754 operation, or one call of the C library."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from hcl.backends.cpu.codegen.code import DOUBLE, I32, SINGLE, Code, Form, LLVMValue
from hcl.backends.cpu.codegen.conversions import float_to_float
from hcl.dialect import ops
from hcl.dialect.interval import Interval
from hcl.dialect.ops import Op, Predicate

# These have one right answer, so LLVM may fold them and use the CPU's instructions.
EXACT_FUNCTIONS = ("sqrt", "floor", "ceil", "rint", "fabs")


def _instruction(opcode: str, code: Code, lhs: LLVMValue, rhs: LLVMValue) -> LLVMValue:
    return code.binary(opcode, lhs, rhs)


def _negate(code: Code, operand: LLVMValue) -> LLVMValue:
    return code.let(operand.form, f"fneg {operand}")


def _first_if(predicate: Predicate, code: Code, lhs: LLVMValue, rhs: LLVMValue) -> LLVMValue:
    """LLVM's own minimum and maximum treat NaN and signed zeros otherwise than the dialect."""
    return code.select(code.compare(predicate, lhs, rhs), lhs, rhs)


def _library_call(function: str, code: Code, *operands: LLVMValue) -> LLVMValue:
    form = operands[0].form
    if form.bits == 16:
        singles = [float_to_float(code, operand, SINGLE) for operand in operands]
        return float_to_float(code, _library_call(function, code, *singles), form)
    if function in EXACT_FUNCTIONS:
        return code.intrinsic(function, *operands)
    name = f"{function}f" if form.bits == 32 else function
    # `nobuiltin` keeps LLVM from folding a call, or trading it for one that rounds differently.
    code.unit.functions[name] = (
        f"declare {form} @{name}({', '.join(str(form) for _ in operands)}) "
        "nobuiltin nounwind willreturn memory(none)"
    )
    return code.call(name, form, list(operands))


RULES: dict[Op, Callable[..., LLVMValue]] = {
    ops.ADD: partial(_instruction, "fadd"),
    ops.SUB: partial(_instruction, "fsub"),
    ops.MUL: partial(_instruction, "fmul"),
    ops.DIV: partial(_instruction, "fdiv"),
    ops.NEG: _negate,
    ops.MIN: partial(_first_if, Predicate.LT),
    ops.MAX: partial(_first_if, Predicate.GT),
    **{row: partial(_library_call, row.function) for row in ops.OPS.values() if row.function},
}
"""A rule takes the code that is being written, and then the operands."""


def form_for_quotient(dividend: Interval, divisor: Interval) -> Form | None:
    """The float in which the quotient of two integers never rounds up to the next integer."""
    bits = max(dividend.magnitude, divisor.magnitude).bit_length()
    return SINGLE if bits < 24 else DOUBLE if bits < 32 else None


def divide(code: Code, lhs: LLVMValue, rhs: LLVMValue, form: Form) -> tuple[LLVMValue, LLVMValue]:
    """The quotient toward zero and the remainder of integers. No CPU divides a vector of those."""
    sides = (code.convert("sitofp", code.resize(side, I32), form) for side in (lhs, rhs))
    quotient = code.resize(code.convert("fptosi", code.binary("fdiv", *sides), I32), lhs.form)
    return quotient, code.binary("sub", lhs, code.binary("mul", quotient, rhs))
