from fractions import Fraction

import numpy as np
import pytest

from hcl.dialect.modes import Overflow, Rounding, requantize, round_shift
from tests.dialect.exact import MODE_PAIRS, ROUNDINGS, convert


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("trn", [2, -3, 1, -2, -2, 1]),
        ("trn_zero", [2, -2, 1, -1, -1, 1]),
        ("rnd", [3, -2, 2, -1, -1, 2]),
        ("rnd_min_inf", [2, -3, 1, -2, -1, 2]),
        ("rnd_zero", [2, -2, 1, -1, -1, 2]),
        ("rnd_inf", [3, -3, 2, -2, -1, 2]),
        ("rnd_conv", [2, -2, 2, -2, -1, 2]),
    ],
)
def test_rounding_gives_what_ap_fixed_gives(mode, expected):
    quarters = [10, -10, 6, -6, -5, 7]
    assert [round_shift(raw, 2, Rounding(mode)) for raw in quarters] == expected
    assert round_shift(np.array(quarters), 2, Rounding(mode)).tolist() == expected


@pytest.mark.parametrize(
    ("mode", "expected"),
    [
        ("wrap", [-7, 3, -8, 7, -3]),
        ("sat", [7, 7, -8, -8, -8]),
        ("sat_zero", [0, 0, -8, 0, 0]),
        ("sat_sym", [7, 7, -7, -7, -7]),
        ("wrap_sm", [6, -4, -8, -8, 2]),
    ],
)
def test_overflow_gives_what_ap_fixed_gives(mode, expected):
    values = [9, 19, -8, -9, -19]
    assert [requantize(raw, 0, 4, True, Rounding.TRN, Overflow(mode)) for raw in values] == expected


@pytest.mark.parametrize(("rounding", "overflow"), MODE_PAIRS)
def test_every_small_value_converts_as_the_exact_fraction_does(rounding, overflow):
    modes = Rounding(rounding), Overflow(overflow)
    for signed in [True] if overflow == "wrap_sm" else [True, False]:
        for shift, bits in [(-2, 4), (0, 2), (1, 1), (3, 3)]:
            for raw in range(-140, 140):
                expected = convert(raw / Fraction(2) ** shift, bits, signed, rounding, overflow)
                assert requantize(raw, shift, bits, signed, *modes) == expected


@pytest.mark.parametrize("mode", ROUNDINGS)
def test_a_mode_claims_to_commute_with_addition_only_if_it_does(mode):
    rounded, quarters = ROUNDINGS[mode], [Fraction(n, 4) for n in range(-8, 9)]
    commutes = all(rounded(n + x) == n + rounded(x) for n in range(-3, 4) for x in quarters)
    assert Rounding(mode).commutes_with_addition == commutes


def test_symmetric_saturation_leaves_a_signed_bit_its_minus_one_as_ap_fixed_does():
    got = [requantize(raw, 0, 1, True, Rounding.TRN, Overflow.SAT_SYM) for raw in (-2, -1, 0, 1)]
    assert got == [-1, -1, 0, 0]
