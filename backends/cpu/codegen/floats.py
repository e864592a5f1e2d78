"""Ops on floats. Each is one IEEE 754 operation, or one call of the C library."""

from __future__ import annotations

from hcl.backends.cpu.codegen.code import SINGLE, Code, Held
from hcl.backends.cpu.codegen.conversions import float_to_float
from hcl.dialect import ops
from hcl.dialect.ops import Op

_OPCODES = {ops.ADD: "fadd", ops.SUB: "fsub", ops.MUL: "fmul", ops.DIV: "fdiv"}

# These have one right answer, so LLVM may fold them and use the CPU's instructions.
EXACT_FUNCTIONS = ("sqrt", "floor", "ceil", "rint", "fabs")


def apply(code: Code, row: Op, operands: list[Held]) -> Held:
    if row in _OPCODES:
        return code.binary(_OPCODES[row], *operands)
    form = operands[0].form
    if row is ops.NEG:
        return code.let(form, f"fneg {operands[0]}")
    assert row.function is not None
    if form.bits == 16:
        singles = [float_to_float(code, operand, SINGLE) for operand in operands]
        return float_to_float(code, apply(code, row, singles), form)
    if row.function in EXACT_FUNCTIONS:
        return code.intrinsic(row.function, *operands)
    name = row.function + ("f" if form.bits == 32 else "")
    # `nobuiltin` keeps LLVM from folding a call, or trading it for one that rounds differently.
    code.unit.functions[name] = (
        f"declare {form} @{name}({', '.join(str(form) for _ in operands)}) "
        "nobuiltin nounwind willreturn memory(none)"
    )
    return code.call(name, form, operands)
