"""Cases that compilers of static, signless programs get wrong, in the simulator and in C++."""

import numpy as np
import pytest

import hcl
from tests.onnx.models import model_of, run

TARGETS = pytest.mark.parametrize("target", [None, "csim"])


@TARGETS
def test_compress_counts_past_one_bit_and_returns_its_true_length(target):
    model = model_of("(int32[300] x, bool[300] m) => (int32[?] y) { y = Compress (x, m) }")
    f = hcl.build(hcl.from_onnx(model), target)
    assert "y_length" in hcl.build(hcl.from_onnx(model), "vhls")
    x = np.arange(300) - 150
    for mask in x % 3 == 0, x < -200, x < 200:
        assert f(x, mask).asnumpy().tolist() == x[mask].tolist()


def test_compress_cuts_the_axis_that_it_is_given():
    model = model_of(
        "(float[2, 3] x, bool[2] m) => (float[2, ?] y) { y = Compress <axis = 1> (x, m) }"
    )
    assert run(model, [[1, 2, 3], [4, 5, 6]], [0, 1]).tolist() == [[2], [5]]


def test_nothing_may_read_a_result_of_unknown_length():
    model = model_of("(float[3] x, bool[3] m) => (float[?] y) { c = Compress (x, m)  y = Neg (c) }")
    (problem,) = hcl.onnx.support(model)
    assert str(problem) == "Neg `y`: `c` has a length that depends on data, so it must be an output"


@TARGETS
def test_scatter_adds_at_repeated_positions_and_mod_has_both_signs(target):
    model = model_of(
        """(int32[4] x, int64[5] at, int32[5] a, int32[5] b)
            => (int32[4] y, int32[5] floored, int32[5] truncated) {
            y = ScatterElements <reduction = "add"> (x, at, a)
            floored = Mod (a, b)
            truncated = Mod <fmod = 1> (a, b)
        }"""
    )
    a, b = np.array([7, -7, 7, -7, -(2**31)]), np.array([3, 3, -3, -3, -1])
    y, floored, truncated = hcl.build(hcl.from_onnx(model), target)(
        [1, 2, 3, 4], [1, 3, 1, -1, 0], a, b
    )
    assert y.asnumpy().tolist() == [1 - 2**31, 16, 3, -10]
    assert floored.asnumpy().tolist() == [1, 2, -2, -1, 0]
    assert truncated.asnumpy().tolist() == [1, -1, 1, -1, 0]


@TARGETS
def test_the_shape_of_a_scalar_is_empty_and_a_computed_shape_reshapes(target):
    model = model_of(
        """(float s, float[2, 3, 4] x) => (int64[0] none, float[8, 3] y) {
            none = Shape (s)
            shape = Shape (x)
            outer = Gather (shape, ends)
            rows = ReduceProd (outer)
            wanted = Concat <axis = 0> (rows, none, rest)
            y = Reshape (x, wanted)
        }""",
        ends=[0, -1],
        rest=[-1],
    )
    x = np.arange(24.0).reshape(2, 3, 4)
    none, y = hcl.build(hcl.from_onnx(model), target)(1.5, x)
    assert none.asnumpy().shape == (0,)
    assert np.array_equal(y.asnumpy(), x.reshape(8, 3))


def test_a_position_out_of_bounds_stops_the_simulation():
    model = model_of("(float[3] x, int64[1] at) => (float[1] y) { y = Gather (x, at) }")
    with pytest.raises(hcl.BoundsError):
        run(model, [1, 2, 3], [3])


def test_an_output_may_be_an_input_an_initializer_or_another_output():
    model = model_of(
        """(float[2] x) => (float[2] x, float[2] w, float[2] a, float[2] b) {
            a = Neg (x)
            b = Identity (a)
        }""",
        w=[3.0, 4.0],
    )
    assert np.array(run(model, [1, 2])).tolist() == [[1, 2], [3, 4], [-1, -2], [-1, -2]]
