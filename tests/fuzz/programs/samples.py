"""Random types and values, drawn toward the edges where arithmetic goes wrong."""

import math

from tests.fuzz.programs import arithmetic
from tests.fuzz.programs.arithmetic import OVERFLOWS, ROUNDINGS, Type

_WIDTHS = {
    (1, 1): 40,
    (2, 8): 220,
    (9, 30): 80,
    (31, 33): 60,
    (34, 62): 20,
    (63, 65): 50,
    (127, 129): 20,
    (130, 400): 8,
    (2047, 2047): 1,
}
_FLOATS = (0.0, 0.5, 0.25, 1.0, 1.5, 2.0, 2.5, 0.75, 0.1, 0.3, 3.0, 0.125, 100.0, 1 / 3, 2.0**-20)
_FAR_FLOATS = (65504.0, 65520.0, 2.0**31, 2.0**63, 2.0**64, 1e30, 1e300, 6e-8, 1e-45, 5e-324)


def width(rng):
    return rng.randint(*rng.choices(list(_WIDTHS), list(_WIDTHS.values()))[0])


def number_type(rng, kind=None, bits=None):
    kind = kind or rng.choices(("int", "fixed", "float"), (9, 8, 3))[0]
    if kind == "float" and bits in (None, 16, 32, 64):
        return Type("float", bits or rng.choice((16, 32, 64)))
    bits, signed = bits or width(rng), rng.random() < 0.6
    if kind != "fixed":
        return Type("int", bits, signed)
    fracs = min(255, rng.randint(0, bits if rng.random() < 0.85 else bits + 12))
    rounding = rng.choice((None, None, *ROUNDINGS))
    overflow = rng.choice((None, None, *OVERFLOWS[: 4 + signed]))
    return Type("fixed", bits, signed, fracs, rounding, overflow)


def struct_type(rng):
    fields = [number_type(rng, bits=min(width(rng), 200)) for _ in range(rng.randint(1, 3))]
    return Type("struct", sum(each.bits for each in fields), False, fields=tuple(fields))


def integer(rng):
    if rng.random() < 0.75:
        return rng.choice((-3, -2, -1, 0, 1, 1, 2, 2, 3, 4, 5, 7, 8, 10, 16, 255))
    return rng.choice((1, -1)) * (1 << rng.choice((7, 15, 31, 32, 53, 63, 64, 100))) - rng.randint(
        0, 1
    )


def real(rng):
    size = rng.choice(_FAR_FLOATS if rng.random() < 0.12 else _FLOATS)
    return rng.choice((1, 1, -1)) * (size if rng.random() < 0.85 else rng.uniform(0, 40))


def value(rng, dtype):
    """A value that a tensor of `dtype` can hold."""
    if dtype.kind == "float":
        special = rng.random() < 0.02
        chosen = rng.choice((math.inf, -math.inf, math.nan)) if special else real(rng)
        return arithmetic.convert(chosen, dtype)
    low, high = dtype.limits
    power = 1 << rng.randrange(dtype.bits)
    edges = (low, low + 1, high, high - 1, power, -power, power - 1, 3 * power, power + 1)
    raw = rng.choice((rng.choice(edges), rng.randint(-4, 6), *(rng.randint(low, high),) * 2))
    return arithmetic.convert(arithmetic.from_bits(raw, dtype), dtype)
