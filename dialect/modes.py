"""AMD's rounding and overflow modes, defined once on exact integers."""

from __future__ import annotations

from enum import StrEnum
from typing import Any, TypeVar

# A Python integer or a NumPy array of integers: rounding uses only what both offer.
_Integers = TypeVar("_Integers", bound=Any)


class Rounding(StrEnum):
    """What happens to fraction bits that the destination lacks."""

    TRN = "trn"  # floor
    TRN_ZERO = "trn_zero"  # toward zero
    RND = "rnd"  # nearest, ties up
    RND_MIN_INF = "rnd_min_inf"  # nearest, ties down
    RND_ZERO = "rnd_zero"  # nearest, ties toward zero
    RND_INF = "rnd_inf"  # nearest, ties away from zero
    RND_CONV = "rnd_conv"  # nearest, ties to even

    @property
    def commutes_with_addition(self) -> bool:
        """Whether `round(n + x) == n + round(x)` for every whole `n`."""
        return self in (Rounding.TRN, Rounding.RND, Rounding.RND_MIN_INF)


class Overflow(StrEnum):
    """What happens to a rounded value outside the destination's range."""

    WRAP = "wrap"  # keep the low bits
    SAT = "sat"  # the nearer of min and max
    SAT_ZERO = "sat_zero"  # zero
    SAT_SYM = "sat_sym"  # clamp to [-max, max]; unsigned as SAT
    WRAP_SM = "wrap_sm"  # sign-magnitude wrap; signed only


def round_shift(raw: _Integers, shift: int, rounding: Rounding) -> _Integers:
    """`raw / 2**shift`, rounded. Every mode is a floor, after a bias has been added."""
    if shift <= 0:
        return raw << -shift  # type: ignore[no-any-return]
    half = 1 << (shift - 1)
    bias: Any
    match rounding:
        case Rounding.TRN:
            bias = 0
        case Rounding.TRN_ZERO:
            bias = (raw < 0) * (2 * half - 1)
        case Rounding.RND:
            bias = half
        case Rounding.RND_MIN_INF:
            bias = half - 1
        case Rounding.RND_ZERO:
            bias = half - 1 + (raw < 0)
        case Rounding.RND_INF:
            bias = half - (raw < 0)
        case Rounding.RND_CONV:
            bias = half - 1 + ((raw >> shift) & 1)
    return (raw + bias) >> shift  # type: ignore[no-any-return]


def wrap(raw: int, bits: int, signed: bool) -> int:
    """The low `bits` bits of `raw`, read in two's complement if `signed`."""
    offset = 1 << (bits - 1) if signed else 0
    return ((raw + offset) & ((1 << bits) - 1)) - offset


def kept_range(bits: int, signed: bool, overflow: Overflow) -> tuple[int, int]:
    """The least and greatest values that a conversion leaves alone."""
    if not signed:
        return 0, (1 << bits) - 1
    highest = (1 << (bits - 1)) - 1
    symmetric = overflow is Overflow.SAT_SYM and bits > 1  # AMD's one-bit type keeps its -1
    return (-highest if symmetric else -highest - 1), highest


def requantize(
    raw: int, shift: int, bits: int, signed: bool, rounding: Rounding, overflow: Overflow
) -> int:
    """`raw / 2**shift` as a `bits`-bit integer: round first, then handle overflow."""
    rounded = round_shift(raw, shift, rounding)
    lowest, highest = kept_range(bits, signed, overflow)
    if lowest <= rounded <= highest:
        return rounded
    match overflow:
        case Overflow.WRAP:
            return wrap(rounded, bits, signed)
        case Overflow.SAT | Overflow.SAT_SYM:
            return max(lowest, min(highest, rounded))
        case Overflow.SAT_ZERO:
            return 0
        case Overflow.WRAP_SM:
            low = wrap(rounded, bits, signed)
            sign = (round_shift(raw, shift, Rounding.TRN) >> bits) & 1
            return low if (low < 0) == bool(sign) else ~low
