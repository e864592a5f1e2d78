"""A float literal is a `Float(64)`, but costs such hardware only where the bits need it."""

import numpy as np
import pytest

import hcl

X = np.array([-np.inf, -1.1, -0.0, 1e-45, 0.1, 6.5, 3e38, np.nan], np.float32)


def each_element(function, dtype):
    A = hcl.placeholder(X.shape, "A", dtype)
    return hcl.create_schedule(
        [A], lambda A: hcl.compute(X.shape, lambda i: function(A[i]), "B", dtype)
    )


@pytest.mark.parametrize(
    ("function", "needs_double"),
    [
        (lambda x, select: select(x > 0.0, x, 0.0), False),
        (lambda x, select: select(x > 6.0, 6.0, select(x < 0.0, 0.1, x)), False),
        (lambda x, select: select(x >= 0.0, x, x * 0.125), False),
        (lambda x, select: select(x > 0.1, x, 0.0), True),  # as a Float(32), 0.1 is larger
        (lambda x, select: select(x >= 0.0, x, x * 0.1), True),
    ],
)
def test_choices_among_narrow_floats_stay_narrow_and_keep_their_bits(function, needs_double):
    s = each_element(lambda x: function(x, hcl.select), "float32")
    assert ("double" in hcl.build(s, "vhls")) == needs_double
    expected = function(X.astype(np.float64), np.where).astype(np.float32)
    assert hcl.build(s)(X).asnumpy().astype(np.float32).tobytes() == expected.tobytes()


def test_a_long_network_of_wide_choices_stays_linear():
    def swaps(x):
        a, b = x * 0.1, x * 0.2
        for n in range(400):
            a, b = hcl.select(x > n, a, b), hcl.select(x > n, b, a)
        return a

    assert str(each_element(swaps, "float32").module).count("hcl.select") < 1000


@pytest.mark.parametrize(
    "function",
    [lambda x: x * hcl.select(x > 0, 0.1, 0.2), lambda x: x * (hcl.cast("int8", x) + 0.1)],
)
def test_a_float_made_of_literals_is_warned_of_as_a_literal_is(function):
    with pytest.warns(hcl.DTypeWarning, match="costs floating-point hardware"):
        hcl.build(each_element(function, "fixed16_8"), "vhls")
