"""AMD's modes as its manual words them, on fractions. It shares no code with the compiler."""

import math
from fractions import Fraction

HALF = Fraction(1, 2)
ROUNDINGS = {
    "trn": math.floor,
    "trn_zero": math.trunc,
    "rnd": lambda x: math.floor(x + HALF),
    "rnd_min_inf": lambda x: math.ceil(x - HALF),
    "rnd_zero": lambda x: math.ceil(x - HALF) if x > 0 else math.floor(x + HALF),
    "rnd_inf": lambda x: math.floor(x + HALF) if x > 0 else math.ceil(x - HALF),
    "rnd_conv": round,
}
OVERFLOWS = ["wrap", "sat", "sat_zero", "sat_sym", "wrap_sm"]
MODE_PAIRS = [(rounding, overflow) for rounding in ROUNDINGS for overflow in OVERFLOWS]


def convert(x, bits, signed, rounding, overflow):
    """The integer of `bits` bits that the fraction `x` becomes."""
    rounded = ROUNDINGS[rounding](x)
    least = -(2 ** (bits - 1)) if signed else 0
    most = least + 2**bits - 1
    wrapped = (rounded - least) % 2**bits + least
    if overflow == "sat_sym" and signed and bits > 1:
        least = -most
    if least <= rounded <= most:
        return rounded
    if overflow == "wrap_sm":
        bit = math.floor(x / 2**bits) % 2
        return wrapped if (wrapped < 0) == bit else -1 - wrapped
    return {"wrap": wrapped, "sat_zero": 0}.get(overflow, least if rounded < 0 else most)
