"""Every op on numbers against Python's exact integers and the C library."""

import ctypes
import ctypes.util
import itertools
import math
import operator
import random
from fractions import Fraction

import numpy as np
import pytest

from hcl.dialect import ops, storage
from hcl.dialect.interval import Interval
from hcl.dialect.modes import Overflow, Rounding, requantize, wrap
from hcl.dialect.ops import Predicate
from hcl.dialect.types import Float, number
from tests.backends.cpu.kernels import edge_values, tabulate

BIT = number(False, 1)
FLOATS = [Float(16), Float(32), Float(64)]
COMPARISONS = dict(zip(Predicate, ("lt", "le", "gt", "ge", "eq", "ne"), strict=True))


def dtype(bits):
    """Signed if `bits` is negative."""
    return number(bits < 0, abs(bits))


def toward_zero(a, b):
    return math.trunc(Fraction(a, b))


def pairs(first, second):
    return tuple(zip(*itertools.product(first, second), strict=True))


@pytest.mark.parametrize("tune", [False, True])
@pytest.mark.parametrize(
    "widths", [(1, -1), (-1, -1), (-8, -8), (7, -13), (32, 32), (-64, -64), (64, -33), (-700, 130)]
)
def test_exact_ops_equal_python_integers(widths, tune):
    rng, (left, right) = random.Random(1), map(dtype, widths)
    lhs, rhs = pairs(edge_values(left, rng), [v for v in edge_values(right, rng) if v])
    wide = dtype(-(left.bits + right.bits + 1))
    rules = {
        **{ops.ADD: operator.add, ops.SUB: operator.sub, ops.MUL: operator.mul},
        **{ops.AND: operator.and_, ops.OR: operator.or_, ops.XOR: operator.xor},
        **{ops.DIV: toward_zero, ops.FLOORDIV: operator.floordiv},
        ops.REM: lambda a, b: a - b * toward_zero(a, b),
    }

    def body(builder, a, b):
        tests = [builder.cast(builder.compare(each, a, b), BIT) for each in COMPARISONS]
        return [builder.apply(op, [a, b], wide) for op in rules] + tests

    models = [*rules.values(), *(getattr(operator, name) for name in COMPARISONS.values())]
    found = tabulate([(left, lhs), (right, rhs)], body, tune=tune)
    assert found == [list(map(model, lhs, rhs)) for model in models]


@pytest.mark.parametrize("tune", [False, True])
@pytest.mark.parametrize("width", [1, -1, 5, -16, 64, -65, 300])
def test_ops_on_bits_equal_python_integers(width, tune):
    kind, bits = dtype(width), abs(width)
    field = dtype(min(3, bits))
    mask, ones = (1 << field.bits) - 1, (1 << bits) - 1
    amounts = [0, 1, bits - 1, bits, bits + 1, 256, 2**64, 2**69]
    values, amounts = pairs(edge_values(kind, random.Random(2)), amounts)
    lows = [amount % (bits - field.bits + 1) for amount in amounts]

    def body(builder, x, amount, low):
        five = builder.constant(5 & mask, field)
        return [
            builder.apply(ops.SHL, [x, amount], kind),
            builder.apply(ops.SHR, [x, amount], kind),
            builder.apply(ops.NOT, [x], kind),
            builder.apply(ops.NEG, [x], dtype(-bits - 1)),
            builder.apply(ops.REVERSE, [x], kind),
            builder.apply(ops.POPCOUNT, [builder.bitcast(x, dtype(bits))], dtype(9)),
            builder.apply(ops.GET_BITS, [x, low], field),
            builder.apply(ops.SET_BITS, [x, low, five], kind),
            builder.apply(ops.MIN, [x, builder.constant(0, kind)], kind),
            builder.apply(ops.MAX, [x, builder.constant(0, kind)], kind),
            builder.cast(x, dtype(-3)),
            builder.cast(x, dtype(70)),
        ]

    def model(x, amount, low):
        def wrapped(raw):
            return wrap(raw, bits, kind.signed)

        return (
            *(wrapped(x << min(amount, bits)), x >> amount, wrapped(~x), -x),
            *(wrapped(int(f"{x & ones:0{bits}b}"[::-1], 2)), (x & ones).bit_count()),
            *(x >> low & mask, wrapped(x & ~(mask << low) | (5 & mask) << low)),
            *(min(x, 0), max(x, 0), wrap(x, 3, True), wrap(x, 70, False)),
        )

    found = tabulate([(kind, values), (dtype(-71), amounts), (dtype(-10), lows)], body, tune=tune)
    assert list(zip(*found, strict=True)) == list(map(model, values, amounts, lows))


def test_the_widest_values_multiply_and_divide():
    rng, half, whole = random.Random(3), dtype(-8192), dtype(-16384)
    lhs, rhs = pairs(edge_values(half, rng, 2), [-3, rng.getrandbits(5000)])

    def body(builder, a, b):
        return [builder.apply(ops.MUL, [a, b], whole), builder.apply(ops.DIV, [a, b], whole)]

    expected = [list(map(model, lhs, rhs)) for model in (operator.mul, toward_zero)]
    assert tabulate([(half, lhs), (half, rhs)], body) == expected


@pytest.mark.parametrize(
    ("source", "width", "exponent"),
    [(16, -1, 0), (64, -5, 2), (32, 7, 3), (64, -58, 20), (64, 64, 0), (64, -130, 1080)],
)
def test_floats_become_integers_by_every_pair_of_modes(source, width, exponent):
    rng, target = random.Random(4), dtype(width)
    limits = np.finfo(storage.numpy_type(Float(source)))
    sizes = [0, float(limits.max), float(limits.smallest_subnormal)]
    sizes += [math.ldexp(k / 4, -exponent) for k in range(280)]
    for power in range(target.bits - 2, target.bits + 60):
        factors = (1, 1 - 2**-53, 1 + 2**-52, 1 + rng.random())
        sizes += [math.ldexp(factor, power - exponent) for factor in factors]
    sizes = np.array([size for size in sizes if size <= float(limits.max)], limits.dtype).tolist()
    values = sizes + [-size for size in sizes]
    modes = itertools.product(Rounding, Overflow)
    modes = [pair for pair in modes if target.signed or pair[1] is not Overflow.WRAP_SM]

    def model(value, pair):
        top, bottom = value.as_integer_ratio()
        return requantize(top << exponent, bottom.bit_length() - 1, target.bits, width < 0, *pair)

    found = tabulate(
        [(Float(source), values)],
        lambda builder, x: [builder.cast(x, target, *m, {"exponent": exponent}) for m in modes],
    )
    for pair, column in zip(modes, found, strict=True):
        assert column == [model(value, pair) for value in values], pair


@pytest.mark.parametrize("width", [-1, 1, -26, 53, -64, 64, -65, 128, -1100])
def test_integers_become_floats_rounded_once(width):
    source = dtype(width)
    ties = [
        sign * ((((1 << digits) + odd) << (source.bits - digits - 2)) + nudge)
        for digits in (11, 24, 53)
        if source.bits > digits + 2
        for sign, odd, nudge in itertools.product((1, -1), (1, 3), (-1, 0, 1))
    ]
    values = edge_values(source, random.Random(5), 40)
    values += [tie for tie in ties if tie in Interval.of(source)]
    exponents = [0, -20, *(-source.bits - least for least in (20, 140, 1060))]
    targets = list(itertools.product(FLOATS, exponents))
    found = tabulate(
        [(source, values)],
        lambda builder, x: [builder.cast(x, t, attributes={"exponent": e}) for t, e in targets],
    )
    for (target, exponent), column in zip(targets, found, strict=True):
        exact = [value * Fraction(2) ** exponent for value in values]
        assert list(map(repr, column)) == [repr(storage.nearest_float(x, target)) for x in exact]


def test_a_double_becomes_a_half_rounded_once():
    values = [1 + 2**-11 + nudge for nudge in (0, 2**-40, -(2**-40))]
    values += [2**-25 + 2**-70, 65519.9999999, 65520, 1e300, -1e-300, math.inf, math.nan]
    (found,) = tabulate([(Float(64), values)], lambda builder, x: [builder.cast(x, Float(16))])
    assert list(map(repr, found)) == [repr(storage.nearest_float(x, Float(16))) for x in values]


@pytest.mark.parametrize("kind", FLOATS)
def test_float_ops_equal_the_c_library(kind):
    library, host = ctypes.CDLL(ctypes.util.find_library("m")), storage.numpy_type(kind)
    numbers = np.array([0, -0.0, 0.1, 0.5, -2.5, 3, 77.7, math.inf, math.nan], host)
    lhs, rhs = map(np.array, pairs(numbers, numbers))
    unary, binary = list(ops.MATH.values()), [ops.POW, ops.REM]
    arithmetic = [ops.ADD, ops.SUB, ops.MUL, ops.DIV, ops.MIN, ops.MAX]

    def body(builder, a, b):
        fused = builder.apply(ops.ADD, [builder.apply(ops.MUL, [a, b], kind), a], kind)
        results = [builder.apply(op, [a], kind) for op in unary]
        results += [builder.apply(op, [a, b], kind) for op in binary + arithmetic]
        tests = [builder.cast(builder.compare(each, a, b), BIT) for each in COMPARISONS]
        return [*results, fused, builder.apply(ops.NEG, [a], kind), *tests]

    def called(op, *columns):
        c_type = ctypes.c_double if kind.bits == 64 else ctypes.c_float
        function = library[op.function + ("" if kind.bits == 64 else "f")]
        function.restype, function.argtypes = c_type, [c_type] * len(columns)
        return np.array(list(map(function, *(each.tolist() for each in columns))), host)

    with np.errstate(all="ignore"):
        expected = [called(op, lhs) for op in unary] + [called(op, lhs, rhs) for op in binary]
        expected += [lhs + rhs, lhs - rhs, lhs * rhs, lhs / rhs]
        expected += [np.where(lhs < rhs, lhs, rhs), np.where(lhs > rhs, lhs, rhs)]
        expected += [lhs * rhs + lhs, -lhs]
        expected += [getattr(operator, name)(lhs, rhs) * 1 for name in COMPARISONS.values()]
    found = tabulate([(kind, lhs), (kind, rhs)], body)
    assert repr(found) == repr([column.tolist() for column in expected])
