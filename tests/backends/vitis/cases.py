"""Random uses of each op on numbers, with their values from exact fractions, NumPy and libm."""

import ctypes
import ctypes.util
import itertools
import math
import operator
from collections.abc import Callable
from dataclasses import dataclass, field
from fractions import Fraction

import numpy as np

from hcl.dialect import ops, storage
from hcl.dialect.interval import Interval
from hcl.dialect.modes import Overflow, Rounding, requantize, wrap
from hcl.dialect.types import BOOL, Float, Type, number
from tests.backends.vitis.programs import Program, run

WIDTHS = (1, 2, 3, 5, 8, 12, 16, 24, 31, 32, 33, 53, 63, 64, 65, 96, 127, 128, 129, 192, 300, 1100)
FLOATS = (Float(16), Float(32), Float(64))
BIT = number(False, 1)
COMPARISONS = dict(
    zip(ops.Predicate, map(vars(operator).get, ["lt", "le", "gt", "ge", "eq", "ne"]), strict=True)
)
LIBM = ctypes.CDLL(ctypes.util.find_library("m"))


@dataclass
class Case:
    op: ops.Op
    types: list[Type]
    result: Type
    model: Callable  # from raw operands to the raw result, or None for a fault
    attributes: dict = field(default_factory=dict)
    literal: int | None = None  # the position of an operand that is a constant

    def choose_rows(self, rng, count=200):
        columns = [samples(rng, dtype) for dtype in self.types]
        if math.prod(map(len, columns)) <= 5 * count:
            rows = list(itertools.product(*columns))
        else:
            rows = [tuple(map(rng.choice, columns)) for _ in range(count)]
        self.rows = [row for row in rows if self.model(*row) is not None]
        if self.literal is not None and self.rows:
            fixed = repr(rng.choice(self.rows)[self.literal])
            self.rows = [row for row in self.rows if repr(row[self.literal]) == fixed]
        return self

    def module(self):
        program, shape = Program(), (len(self.rows),)
        stored = [BIT if dtype == BOOL else dtype for dtype in (*self.types, self.result)]
        parameters = [(name, shape, dtype) for name, dtype in zip("ABCD", stored, strict=False)]
        with program.top(*parameters) as (build, *buffers), build.looping("i", 0, shape[0]) as i:
            operands = [
                build.constant(self.rows[0][at], dtype)
                if at == self.literal
                else build.cast(build.load(buffers[at], [i]), dtype)
                for at, dtype in enumerate(self.types)
            ]
            value = build.apply(self.op, operands, self.result, self.attributes)
            build.store(build.cast(value, stored[-1]), buffers[-1], [i])
        program.module.verify("the test")
        return program.module

    def mistakes(self, function):
        """The operands, the result and the right result wherever they differ."""
        with np.errstate(all="ignore"):
            found = run(function, *zip(*self.rows, strict=True))[-1]
        wanted = [self.model(*row) for row in self.rows]
        return [
            each
            for each in zip(self.rows, found, wanted, strict=True)
            if repr(each[1]) != repr(each[2])
        ]

    def __str__(self):
        return f"{self.op.name}{self.types} -> {self.result} {self.attributes} {self.literal}"


def samples(rng, dtype):
    """Every value of a small type; of any other, the edges and patterns that stress carries."""
    if isinstance(dtype, Float):
        info = np.finfo(storage.numpy_type(dtype))
        values = [0, 0.25, 0.5, 1, 1.5, 2.5, 65519.9, 1 + 2**-11 + 2**-40, math.inf, math.nan]
        values += [float(info.max), float(info.smallest_subnormal), float(info.smallest_normal)]
        values += [rng.randrange(64) * 2.0 ** rng.randint(-8, 4) for _ in range(40)]
        values += [rng.random() * 2.0 ** rng.randint(-70, 140) for _ in range(20)]
        values += [2.0**k - 2.0 ** (k - rng.randint(1, 30)) for k in range(-8, 34)]
        with np.errstate(over="ignore"):
            return (
                np.array([*values, *(-float(value) for value in values)])
                .astype(info.dtype)
                .tolist()
            )
    span, bits = Interval.of(dtype), dtype.bits
    if bits <= 8:
        return list(range(span.low, span.high + 1))
    values = [span.low, span.low + 1, span.high, span.high - 1, 0, 1, -1, 2, 3] * 4
    values += [rng.randrange(80) for _ in range(12)] + [32, 64, 128]
    values += [rng.getrandbits(rng.randint(1, bits)) * rng.choice((1, -1)) for _ in range(30)]
    values += [
        sum(rng.choice((1, -1)) << rng.randrange(bits) for _ in range(n % 3 + 1)) for n in range(40)
    ]
    digits = (0, 1, 2**31, 2**31 - 1, 2**32 - 1, 2**32 - 2)
    for _ in range(30):
        values.append(
            sum(rng.choice(digits) << 32 * at for at in range(rng.randint(1, bits // 32 + 1)))
        )
    return [wrap(value, bits, dtype.signed) for value in values]


def integer(rng, signed=None, widths=WIDTHS):
    return number(rng.random() < 0.6 if signed is None else signed, rng.choice(widths))


def real(rng):
    """An integer or a fixed-point type, which may have more fraction bits than bits."""
    dtype = integer(rng)
    if rng.random() < 0.3:
        return dtype
    fracs = rng.choice(
        (rng.randint(0, dtype.bits), rng.randint(0, 8), dtype.bits + rng.randint(0, 4))
    )
    return number(dtype.signed, dtype.bits, min(fracs, 255), fixed=True)


def value_of(raw, dtype):
    return Fraction(raw, 2**dtype.fracs)


def exact(op, types, function, fracs, bits):
    """A case whose result is `function` of the true values, cut toward zero at `fracs` bits."""

    def model(*raws):
        try:
            return int(function(*map(value_of, raws, types)) * 2**fracs)
        except ZeroDivisionError:
            return None

    return Case(op, types, number(True, bits, fracs), model)


def on_floats(op, dtype, function, arity):
    """A case that computes in `dtype`, or for a half in single precision."""
    inner, outer = np.float64 if dtype.bits == 64 else np.float32, storage.numpy_type(dtype).type

    def model(*values):
        with np.errstate(all="ignore"):
            return float(outer(function(*map(inner, values))))

    return Case(op, [dtype] * arity, dtype, model)


def arithmetic(rng, op):
    function = {ops.ADD: operator.add, ops.SUB: operator.sub, ops.MUL: operator.mul}.get(op)
    function = function or {ops.DIV: operator.truediv, ops.NEG: operator.neg}[op]
    arity = 1 if op is ops.NEG else 2
    if rng.random() < 0.15:
        return on_floats(op, rng.choice(FLOATS), function, arity)
    kind = rng.choice((integer, real, real))
    types = [kind(rng) for _ in range(arity)]
    fracs = (sum if op is ops.MUL else max)(dtype.fracs for dtype in types)
    if op is ops.DIV and kind is real:
        fracs = rng.choice((types[0].fracs, types[0].fracs + rng.randint(0, 40), rng.randint(0, 6)))
    return exact(op, types, function, fracs, sum(t.bits + t.fracs for t in types) + fracs + 2)


def on_integers(rng, op):
    if op is ops.REM and rng.random() < 0.15:
        return library(rng, op)
    function = {
        ops.FLOORDIV: operator.floordiv,
        ops.REM: lambda a, b: a - b * int(a / b),
        ops.AND: lambda a, b: int(a) & int(b),
        ops.OR: lambda a, b: int(a) | int(b),
        ops.XOR: lambda a, b: int(a) ^ int(b),
    }[op]
    if op.effect is ops.Effect.NONE and rng.random() < 0.1:
        return Case(op, [BOOL, BOOL], BOOL, function)
    types = [integer(rng), integer(rng)]
    return exact(op, types, function, 0, max(dtype.bits for dtype in types) + 2)


def library(rng, op):
    dtype, arity = rng.choice(FLOATS), 2 if op in (ops.POW, ops.REM) else 1
    kind, suffix = (ctypes.c_double, "") if dtype.bits == 64 else (ctypes.c_float, "f")
    function = ctypes.CFUNCTYPE(*[kind] * (arity + 1))((op.function + suffix, LIBM))
    return on_floats(op, dtype, function, arity)


def cast(rng, op, source=None, target=None, rounding=None, overflow=None):
    source = source or (rng.choice(FLOATS) if rng.random() < 0.3 else real(rng))
    target = target or (rng.choice(FLOATS) if rng.random() < 0.3 else real(rng))
    rounding = rounding or rng.choice([Rounding.TRN, *Rounding])
    overflow = overflow or rng.choice([Overflow.WRAP, *Overflow][: 5 + target.signed])
    attributes, exponent = {"rounding": rounding.value, "overflow": overflow.value}, 0
    floats = [isinstance(dtype, Float) for dtype in (source, target)]
    other = target if floats[0] else source
    if sum(floats) == 1 and other == number(other.signed, other.bits) and rng.random() < 0.6:
        exponent = rng.choice((1, 4, 20, 70, 160)) * (1 if floats[0] else -1)
        attributes["exponent"] = exponent

    def model(raw):
        if floats[0] and (floats[1] or not math.isfinite(raw)):
            return storage.nearest_float(raw, target) if floats[1] else None
        value = (Fraction(raw) if floats[0] else value_of(raw, source)) * Fraction(2) ** exponent
        if floats[1]:
            return storage.nearest_float(value, target)
        shift = value.denominator.bit_length() - 1 - target.fracs
        return requantize(value.numerator, shift, target.bits, target.signed, rounding, overflow)

    return Case(op, [source], target, model, attributes)


def bitcast(rng, op):
    first = rng.choice(FLOATS) if rng.random() < 0.3 else real(rng)
    second = number(rng.random() < 0.5, first.bits, rng.choice((0, 3)))
    source, target = rng.sample([first, second], 2)

    def model(raw):
        if isinstance(source, Float):
            if math.isnan(raw):
                return None
            raw = int(np.array(raw, f"f{source.bits // 8}").view(f"u{source.bits // 8}"))
        if isinstance(target, Float):
            size = target.bits // 8
            return float(np.array(raw % 2**target.bits, f"u{size}").view(f"f{size}"))
        return wrap(raw, target.bits, target.signed)

    return Case(op, [source], target, model)


def shift(rng, op):
    dtype = real(rng)

    def model(raw, amount):
        if amount < 0:
            return None
        amount = min(amount, dtype.bits)
        return wrap(raw << amount if op is ops.SHL else raw >> amount, dtype.bits, dtype.signed)

    return Case(op, [dtype, integer(rng, widths=(1, 3, 7, 8, 11, 32, 33, 70))], dtype, model)


def compare(rng, op):
    predicate = rng.choice(list(ops.Predicate))
    test, attributes = COMPARISONS[predicate], {"predicate": predicate.value}
    if rng.random() < 0.1:
        return Case(op, [rng.choice(FLOATS)] * 2, BOOL, lambda a, b: int(test(a, b)), attributes)
    kind = rng.choice((integer, real))
    types = [kind(rng), kind(rng)]
    return Case(op, types, BOOL, lambda *raws: int(test(*map(value_of, raws, types))), attributes)


def choose(rng, op):
    dtype = rng.choice(FLOATS) if rng.random() < 0.2 else real(rng)
    if op is ops.SELECT:
        return Case(op, [BOOL, dtype, dtype], dtype, lambda c, a, b: a if c else b)
    test = operator.lt if op is ops.MIN else operator.gt
    return Case(op, [dtype, dtype], dtype, lambda a, b: a if test(a, b) else b)


def on_bits(rng, op):
    dtype = integer(rng, False if op is ops.POPCOUNT else None)
    bits, signed = dtype.bits, dtype.signed
    if op is ops.NOT:
        return Case(op, [dtype], dtype, lambda raw: wrap(~raw, bits, signed))
    if op is ops.POPCOUNT:
        return Case(op, [dtype], number(False, bits.bit_length()), int.bit_count)
    if op is ops.REVERSE:
        return Case(
            op,
            [dtype],
            dtype,
            lambda raw: wrap(int(f"{raw % 2**bits:0{bits}b}"[::-1], 2), bits, signed),
        )
    width = rng.choice([1, rng.randint(1, bits), *(w for w in (32, 64, 65, 128) if w <= bits)])
    mask, types = 2**width - 1, [dtype, integer(rng, widths=(2, 8, 8, 32, 70))]

    def model(raw, low, new=None):
        if not 0 <= low <= bits - width:
            return None
        if new is None:
            return raw >> low & mask
        return wrap(raw & ~(mask << low) | new << low, bits, signed)

    if op is ops.GET_BITS:
        return Case(op, types, number(False, width), model)
    return Case(op, [*types, number(False, width)], dtype, model)


MAKERS = {
    ops.CAST: cast,
    ops.BITCAST: bitcast,
    **dict.fromkeys((ops.ADD, ops.SUB, ops.MUL, ops.NEG, ops.DIV), arithmetic),
    **dict.fromkeys((ops.FLOORDIV, ops.REM, ops.AND, ops.OR, ops.XOR), on_integers),
    **dict.fromkeys((ops.SHL, ops.SHR), shift),
    ops.CMP: compare,
    **dict.fromkeys((ops.SELECT, ops.MIN, ops.MAX), choose),
    **dict.fromkeys((ops.NOT, ops.GET_BITS, ops.SET_BITS, ops.REVERSE, ops.POPCOUNT), on_bits),
    **dict.fromkeys((*ops.MATH.values(), ops.POW), library),
}


def random_case(rng, op):
    """A case with rows. One in three has a constant for an operand."""
    while True:
        case = MAKERS[op](rng, op)
        if rng.random() < 1 / 3:
            case.literal = rng.randrange(len(case.types))
        if case.choose_rows(rng).rows:
            return case
