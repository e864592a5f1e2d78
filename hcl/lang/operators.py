"""The operators of the language. A row holds the Python method, the type rule and the IR op."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from hcl.dialect import ops, rules
from hcl.dialect.ops import Op, Predicate
from hcl.dialect.types import Type


@dataclass(frozen=True, eq=False)
class Operator:
    name: str
    rule: Callable[..., Type]
    op: Op
    predicate: Predicate | None = None

    def __reduce__(self) -> tuple[object, ...]:
        return _named, (self.name,)


def _named(name: str) -> Operator:
    return OPERATORS[name]


ADD = Operator("add", rules.add, ops.ADD)
SUB = Operator("sub", rules.subtract, ops.SUB)
MUL = Operator("mul", rules.multiply, ops.MUL)
DIV = Operator("truediv", rules.divide, ops.DIV)
FLOORDIV = Operator("floordiv", rules.floor_divide, ops.FLOORDIV)
REM = Operator("mod", rules.common_number, ops.REM)
AND = Operator("and", rules.bitwise, ops.AND)
OR = Operator("or", rules.bitwise, ops.OR)
XOR = Operator("xor", rules.bitwise, ops.XOR)
SHL = Operator("lshift", rules.shift, ops.SHL)
SHR = Operator("rshift", rules.shift, ops.SHR)
NEG = Operator("neg", rules.negate, ops.NEG)
INVERT = Operator("invert", rules.same_bits, ops.NOT)

LT = Operator("lt", rules.compare, ops.CMP, Predicate.LT)
LE = Operator("le", rules.compare, ops.CMP, Predicate.LE)
GT = Operator("gt", rules.compare, ops.CMP, Predicate.GT)
GE = Operator("ge", rules.compare, ops.CMP, Predicate.GE)
EQ = Operator("eq", rules.compare, ops.CMP, Predicate.EQ)
NE = Operator("ne", rules.compare, ops.CMP, Predicate.NE)

# These have no Python method. The first three evaluate only the operands that they need.
SELECT = Operator("select", rules.choose, ops.SELECT)
BOTH = Operator("and_", rules.compare, ops.AND)
EITHER = Operator("or_", rules.compare, ops.OR)
NOT = Operator("not_", rules.compare, ops.NOT)
MIN = Operator("min", rules.common_number, ops.MIN)
MAX = Operator("max", rules.common_number, ops.MAX)
REVERSE = Operator("reverse", rules.same_bits, ops.REVERSE)
POPCOUNT = Operator("popcount", rules.count_bits, ops.POPCOUNT)
POWER = Operator("power", rules.power, ops.POW)
MATH = {name: Operator(name, rules.real, op) for name, op in ops.MATH.items()}

OPERATORS: dict[str, Operator] = {
    row.name: row for row in (*globals().values(), *MATH.values()) if isinstance(row, Operator)
}
