"""The op table. The IRDL definition, the builder, the printer and both back ends read it.

Besides these ops a module holds only upstream structure: `func.func`, `func.call`, `affine.for`,
`scf.for`, `scf.while`, `scf.if` and, for a stage, `scf.execute_region`.

*Exact* ops take integers and fixed-point values of any types, and work on their true values.
Whoever builds one promises that its result type holds every value that it can produce, so only a
cast ever rounds or overflows. On floats, operands and result have one type and follow IEEE 754.
"""

from __future__ import annotations

from dataclasses import dataclass
from enum import Enum, StrEnum, auto


class Effect(Enum):
    """What an op does besides giving a result. Upstream passes cannot see this of IRDL ops."""

    NONE = auto()
    FAULT = auto()  # none, but some operands stop the simulation with an error
    DECLARE = auto()  # makes a buffer or a stream
    READ = auto()
    WRITE = auto()
    TRANSFER = auto()  # moves a word into or out of a stream
    OUTPUT = auto()  # seen from outside, in program order
    CONTROL = auto()  # leaves a loop or the kernel


@dataclass(frozen=True, eq=False)
class Op:
    """One row of the table.

    `signature` reads `operands -> results`, each as `name:type`. A type is `bool`, `index`,
    `buffer` or `stream` (of elements `T`), or a capital that stands for one type wherever it
    appears. A suffix `*` or `?` makes the operand variadic or optional.
    """

    name: str
    signature: str
    attributes: tuple[str, ...] = ()
    effect: Effect = Effect.NONE
    symbol: str | None = None  # its operator in C++, and in the printed loop nest
    function: str | None = None  # or its function in the C library, for `double`


class Predicate(StrEnum):
    """A comparison. With a NaN only `NE` holds."""

    LT = "<"
    LE = "<="
    GT = ">"
    GE = ">="
    EQ = "=="
    NE = "!="


_MIXED = "lhs:A rhs:B -> result:R"
_SAME = "lhs:T rhs:T -> result:T"
_UNARY = "input:T -> result:T"
_SHIFT = "input:T amount:N -> result:T"

# `value` is a float, or the raw integer: as hexadecimal text if it does not fit 64 bits.
CONSTANT = Op("hcl.constant", "-> result:T", ("value",))

# The only conversion. Into a float it rounds to nearest, once. Into any other type it applies
# `rounding`, then `overflow`, and NaN or infinity is a fault. Between a float and an integer, an
# optional `exponent` first scales the value by `2**exponent`, exactly.
CAST = Op("hcl.cast", "input:A -> result:R", ("rounding", "overflow"), Effect.FAULT)
BITCAST = Op("hcl.bitcast", "input:A -> result:R")  # equal widths

# Exact. A sum has the larger of its operands' fraction bits, and a product has both.
ADD = Op("hcl.add", _MIXED, symbol="+")
SUB = Op("hcl.sub", _MIXED, symbol="-")
MUL = Op("hcl.mul", _MIXED, symbol="*")
NEG = Op("hcl.neg", "input:A -> result:R", symbol="-")

# Exact, and a fault if the divisor is zero, unless it is a float.
DIV = Op("hcl.div", _MIXED, effect=Effect.FAULT, symbol="/")  # toward zero, at the result's fracs
FLOORDIV = Op("hcl.floordiv", _MIXED, effect=Effect.FAULT)  # integers only
REM = Op("hcl.rem", _MIXED, effect=Effect.FAULT, symbol="%", function="fmod")  # not fixed point

# Exact, on integers in two's complement of unbounded width; or all on conditions.
AND = Op("hcl.and", _MIXED, symbol="&")
OR = Op("hcl.or", _MIXED, symbol="|")
XOR = Op("hcl.xor", _MIXED, symbol="^")
NOT = Op("hcl.not", _UNARY, symbol="~")  # flips the bits of its type

# The amount is any integer: a fault if negative, and past the width it leaves 0 or the sign.
SHL = Op("hcl.shl", _SHIFT, effect=Effect.FAULT, symbol="<<")  # drops high bits
SHR = Op("hcl.shr", _SHIFT, effect=Effect.FAULT, symbol=">>")  # floors

CMP = Op("hcl.cmp", "lhs:A rhs:B -> result:bool", ("predicate",))  # exact
SELECT = Op("hcl.select", "condition:bool on_true:T on_false:T -> result:T")
MIN = Op("hcl.min", _SAME)  # `lhs < rhs ? lhs : rhs`
MAX = Op("hcl.max", _SAME)  # `lhs > rhs ? lhs : rhs`

# On integers. The field is unsigned and starts at bit `low`; a fault if it leaves the input.
GET_BITS = Op("hcl.get_bits", "input:T low:N -> field:F", effect=Effect.FAULT)
SET_BITS = Op("hcl.set_bits", "input:T low:N field:F -> result:T", effect=Effect.FAULT)
REVERSE = Op("hcl.reverse", _UNARY)
POPCOUNT = Op("hcl.popcount", "input:A -> result:R")  # of an unsigned integer

# On floats, as the C library; `f16` is computed in `float` and rounded.
MATH = {
    name: Op(f"hcl.{name}", _UNARY, function=name)
    for name in (
        *("exp", "log", "log2", "log10", "sqrt", "sin", "cos", "tan", "tanh", "erf"),
        *("floor", "ceil", "rint", "fabs"),
    )
}
POW = Op("hcl.pow", _SAME, function="pow")

# Affine forms. `map` is an affine map over the trailing operands.
INDEX = Op("hcl.index", "indices:index* -> result:index", ("map",))  # several results: see `Loop`
INDEX_CMP = Op("hcl.index_cmp", "indices:index* -> result:bool", ("map", "predicate"))

# Buffers. No two overlap. A local lives to the end of its block, and starts with unspecified
# contents. `data` is in the layout of `storage`; a state's is its contents after a reset.
ALLOC = Op("hcl.alloc", "-> buffer:buffer", effect=Effect.DECLARE)
ROM = Op("hcl.rom", "-> buffer:buffer", ("data",), Effect.DECLARE)
STATE = Op("hcl.state", "-> buffer:buffer", ("data",), Effect.DECLARE)

# A subscript outside its dimension is a fault.
LOAD = Op("hcl.load", "buffer:buffer indices:index* -> value:T", ("map",), Effect.READ)
STORE = Op("hcl.store", "value:T buffer:buffer indices:index* ->", ("map",), Effect.WRITE)

# Streams, in lowered modules only. A push or a pop moves one word, as one value for each lane.
# Hardware holds `depth` words. At most `words` pass while the FIFO lives, and none is left over.
FIFO = Op("hcl.fifo", "-> stream:stream", ("depth", "words"), Effect.DECLARE)
PUSH = Op("hcl.push", "stream:stream values:T* ->", effect=Effect.TRANSFER)
POP = Op("hcl.pop", "stream:stream -> values:T*", effect=Effect.TRANSFER)

# Without an operand, `format` is plain text. With one, it is a single `printf` conversion without
# a length, such as `%5d`: one of `diuxXoc` for an integer of any width (never negative for `uxXo`),
# or of `fFeEgG` for an `f64`. With the attribute `message` the text goes to the next `hcl.fail`.
PRINT = Op("hcl.print", "value:T? ->", ("format",), Effect.OUTPUT)

FAIL = Op("hcl.fail", "->", ("kind",), Effect.CONTROL)  # stops the kernel; see `Failure`
BREAK = Op("hcl.break", "->", effect=Effect.CONTROL)  # leaves the innermost loop


class Failure(StrEnum):
    """What the caller sees of an `hcl.fail`, with the message that was printed for it."""

    ASSERT = "assert"  # an `AssertError`
    REPORT = "report"  # the message is printed, and the call returns
    BOUNDS = "bounds"  # a `BoundsError`
    ERROR = "error"  # a `SimulationError`


OPS: dict[str, Op] = {
    op.name: op for op in (*globals().values(), *MATH.values()) if isinstance(op, Op)
}
