"""The language's types, conversions and operators, exactly. Nothing here comes from `hcl`.

A float is a Python float that its type holds, a struct is its packed word, and any other value is
an integer or a `Fraction`.
"""

import math
import operator
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from tests.dialect.exact import ROUNDINGS

OVERFLOWS = ("wrap", "sat", "sat_zero", "sat_sym", "wrap_sm")
COMPARISONS = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
}
RING = {"+": operator.add, "-": operator.sub, "*": operator.mul}
DIVISIONS = ("/", "//", "%")
BITWISE = {"&": operator.and_, "|": operator.or_, "^": operator.xor}
SHIFTS = ("<<", ">>")
MATH = {"sqrt": np.sqrt, "floor": np.floor, "ceil": np.ceil, "rint": np.rint, "fabs": np.fabs}


class Fault(Exception):
    """The simulator must raise here."""


class Undefined(Exception):
    """The language refuses this program, or does not say what it gives."""


@dataclass(frozen=True)
class Type:
    kind: str  # "int", "fixed", "index", "float" or "struct"
    bits: int
    signed: bool = True
    fracs: int = 0
    rounding: str | None = None
    overflow: str | None = None
    fields: tuple["Type", ...] = ()

    @property
    def whole(self):
        """The integer bits that the type rules count."""
        return 33 if self.kind == "index" else self.bits - self.fracs

    @property
    def limits(self):
        """The least and the greatest raw value."""
        low = -(1 << self.bits - 1) if self.signed else 0
        return low, low + (1 << self.bits) - 1

    def __str__(self):
        if self.kind == "struct":
            fields = ", ".join(f'"f{n}": {field}' for n, field in enumerate(self.fields))
            return f"hcl.Struct({{{fields}}})"
        if self.kind in ("index", "float"):
            return "hcl.Index()" if self.kind == "index" else f"hcl.Float({self.bits})"
        name = "hcl." + "U" * (not self.signed) + self.kind.title()
        if self.kind == "int":
            return f"{name}({self.bits})"
        modes = {"rounding": self.rounding, "overflow": self.overflow}
        given = "".join(f', {key}="{mode}"' for key, mode in modes.items() if mode)
        return f"{name}({self.bits}, {self.fracs}{given})"


INDEX = Type("index", 64)
DOUBLE = Type("float", 64)


def unsigned(bits):
    return Type("int", bits, signed=False)


BIT = unsigned(1)


def literal_type(value):
    if isinstance(value, bool):
        return BIT
    if isinstance(value, float):
        return DOUBLE
    return Type("int", max(32, (~value if value < 0 else value).bit_length() + 1))


def scaled(value, power):
    """`value * 2**power`."""
    if power == 0:
        return value
    return value * (1 << power) if power > 0 else Fraction(value, 1 << -power)


def wrap(raw, dtype):
    low, _ = dtype.limits
    return (raw - low) % (1 << dtype.bits) + low


def to_bits(value, dtype):
    if dtype.kind != "float":
        return to_raw(value, dtype) % (1 << dtype.bits)
    if math.isnan(value):
        raise Undefined("the bits of a NaN")
    return int(np.array(value, f"f{dtype.bits // 8}").view(f"u{dtype.bits // 8}"))


def from_bits(raw, dtype):
    if dtype.kind == "float":
        return float(np.array(raw, f"u{dtype.bits // 8}").view(f"f{dtype.bits // 8}"))
    return scaled(wrap(raw, dtype), -dtype.fracs)


def convert(value, dtype):
    if dtype.kind == "float":
        return _nearest(value, np.finfo(f"f{dtype.bits // 8}"))
    rounding = dtype.rounding or ("trn_zero" if isinstance(value, float) else "trn")
    if isinstance(value, float):
        if not math.isfinite(value):
            raise Fault(f"{value} to {dtype}")
        value = Fraction(value)
    exact = scaled(value, dtype.fracs)
    return scaled(_fit(ROUNDINGS[rounding](exact), math.floor(exact), dtype), -dtype.fracs)


def _fit(raw, floor, dtype):
    low, high = dtype.limits
    if dtype.overflow == "sat_sym" and dtype.signed and dtype.bits > 1:
        low = -high
    if low <= raw <= high:
        return raw
    if dtype.overflow in ("sat", "sat_sym"):
        return max(low, min(raw, high))
    if dtype.overflow == "sat_zero":
        return 0
    kept = wrap(raw, dtype)
    mirrored = dtype.overflow == "wrap_sm" and (kept < 0) != (floor >> dtype.bits & 1)
    return ~kept if mirrored else kept


def _nearest(value, info):
    """One rounding, to nearest even, of the exact value."""
    if value == 0 or (isinstance(value, float) and not math.isfinite(value)):
        return float(value)
    size = abs(Fraction(value))
    exponent = size.numerator.bit_length() - size.denominator.bit_length()
    last = max(exponent, info.minexp) - info.nmant
    rounded = scaled(round(scaled(size, -last)), last)
    result = math.inf if rounded >= 1 << info.maxexp else float(rounded)
    return -result if value < 0 else result


def _number(a, b, signed, whole, fracs):
    if a.kind == b.kind == "index":
        return INDEX
    return Type("fixed" if "fixed" in (a.kind, b.kind) else "int", whole + fracs, signed, fracs)


def common(a, b):
    if floats := [each for each in (a, b) if each.kind == "float"]:
        return max(floats, key=lambda each: each.bits)
    signed = a.signed or b.signed
    whole = max(each.whole + (signed and not each.signed) for each in (a, b))
    return _number(a, b, signed, whole, max(a.fracs, b.fracs))


def result_type(op, a, b):
    kinds = {a.kind, b.kind}
    if op in SHIFTS:
        require(a.kind != "float" and b.kind in ("int", "index"))
        return a
    if op in COMPARISONS:
        return BIT
    both = common(a, b)
    require(op not in BITWISE or kinds <= {"int", "index"})
    if "float" in kinds or op in BITWISE or op == "%":
        return both
    if op in "+-":
        return _number(a, b, both.signed or op == "-", both.whole + 1, both.fracs)
    if op == "*":
        return _number(a, b, both.signed, a.whole + b.whole, a.fracs + b.fracs)
    whole = a.whole + b.fracs + b.signed
    whole = max(whole, 1) if op == "//" else whole  # room for the floor of a tiny negative
    if "fixed" not in kinds:
        return _number(a, b, both.signed, whole, 0)
    fracs = a.fracs + b.whole if a.kind == "fixed" else a.whole - b.fracs
    return _number(a, b, both.signed, whole, max(fracs, 0))


def require(condition):
    if not condition:
        raise Undefined("the operand types do not suit")


def binary(op, x, a, y, b):
    """`x op y`, for `x` of type `a` and `y` of type `b`."""
    result, working = result_type(op, a, b), common(a, b)
    if op in SHIFTS:
        if y < 0:
            raise Fault("a negative shift")
        raw, amount = to_raw(x, a), min(y, a.bits)
        return from_bits(raw << amount if op == "<<" else raw >> amount, a)
    if working.kind == "float":
        x, y = convert(x, working), convert(y, working)
    if op in COMPARISONS:
        return int(COMPARISONS[op](x, y))
    if working.kind == "float":
        divisions = {"/": np.divide, "//": lambda x, y: np.floor(x / y), "%": np.fmod}
        return in_float((RING | divisions)[op], working, x, y)
    return held(_exact(op, x, y, result.fracs), result)


def held(value, dtype):
    """An exact result. Only an `Index` wraps."""
    return wrap(value, dtype) if dtype.kind == "index" else value


def to_raw(value, dtype):
    raw = int(scaled(value, dtype.fracs))
    if raw != wrap(raw, dtype):
        raise Undefined(f"the bits of a {dtype} that was sized for an Index of 33 bits")
    return raw


def _exact(op, x, y, fracs):
    if op not in DIVISIONS:
        return RING[op](x, y) if op in RING else BITWISE[op](int(x), int(y))
    if y == 0:
        raise Fault("division by zero")
    quotient = Fraction(x) / y
    if op == "%":
        return x - y * math.trunc(quotient)
    if op == "//":
        return math.floor(quotient)
    return scaled(math.trunc(scaled(quotient, fracs)), -fracs)


def in_float(function, dtype, *values):
    scalar = np.dtype(f"f{dtype.bits // 8}").type
    with np.errstate(all="ignore"):
        return float(function(*map(scalar, values)))
