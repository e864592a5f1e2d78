from dataclasses import replace

import numpy as np
import pytest

import hcl
from tests.passes.schedule.programs import add_one, product, scheduled


def swapped(kernel, wrong, *shapes, dtype=None):
    """A schedule of `kernel` that has come to compute `wrong`, as after a faulty primitive."""
    s, _ = scheduled(kernel, *shapes, dtype=dtype)
    s._state = replace(s._state, module=scheduled(wrong, *shapes, dtype=dtype)[0].module)
    return s


@pytest.mark.parametrize("dtype", [hcl.UInt(1), hcl.Fixed(70, 60), hcl.UInt(64), hcl.Float(16)])
def test_a_legal_schedule_agrees(dtype):
    s, _ = scheduled(product, (3, 4), (4, 5), dtype=dtype)
    s["S"].reorder("k", "i")
    verdict = hcl.verify(s)
    assert verdict
    assert verdict.calls == 8


def test_the_cpp_agrees():
    s, (a,) = scheduled(add_one, (3, 5))
    s["S"].split("x", 2)
    assert hcl.verify(s, a, target="csim")


def test_the_first_differing_element_is_named():
    def wrong(A):
        return hcl.compute(A.shape, lambda y, x: A[y, x] + hcl.select(x + y < 3, 1, 2), "S")

    s = swapped(add_one, wrong, (2, 3))
    verdict = hcl.verify(s, np.full((2, 3), 5))
    assert not verdict
    assert (verdict.argument, verdict.index, verdict.expected, verdict.actual) == (
        "S",
        (1, 2),
        6,
        7,
    )
    assert repr(verdict) == "`S[1, 2]` is 7 when scheduled, and should be 6"


def test_edge_values_find_what_random_ones_miss_and_the_seed_repeats_it():
    def wrong(A):
        return hcl.compute(
            A.shape, lambda y, x: hcl.select(A[y, x] == 2**31 - 1, 0, A[y, x] + 1), "S"
        )

    s = swapped(add_one, wrong, (2, 3))
    verdict = hcl.verify(s, seed=3)
    assert (verdict.expected, verdict.actual) == (-(2**31), 0)
    assert verdict == hcl.verify(s, seed=3)
    assert not hcl.verify(s, *verdict.inputs)


def test_the_users_arrays_are_left_alone():
    def kernel(A):
        A[0] += 1

    s, (a,) = scheduled(kernel, (3,))
    given = hcl.asarray(a)
    assert hcl.verify(s, given)
    assert given.asnumpy().tolist() == a.tolist()


def test_state_is_compared_over_several_calls():
    def counter(step):
        def kernel(A):
            total = hcl.state((1,), name="total")
            A[0] = total[0]
            total[0] += step

        return kernel

    assert hcl.verify(swapped(counter(1), counter(1), (1,)))
    assert not hcl.verify(swapped(counter(1), counter(2), (1,)), [0])


def test_data_that_is_a_subscript_is_tamed_and_the_rest_is_not():
    def gather(limit):
        def kernel(A, B):
            return hcl.compute((9,), lambda i: hcl.select(B[A[i]] < limit, B[A[i]], 0), "S")

        return kernel

    assert hcl.verify(swapped(gather(1000), gather(1000), (9,), (5,))).calls == 8
    assert hcl.verify(swapped(gather(1000), gather(2**30), (9,), (5,))).argument == "S"


def test_a_loop_that_some_inputs_never_leave_does_not_hang():
    def kernel(A):
        with hcl.while_(A[0] != 1):
            A[0] >>= 1

    assert hcl.verify(scheduled(kernel, (1,))[0])


def test_a_program_that_always_stops_is_not_verified():
    def kernel(A):
        hcl.assert_(A[0] == 12345)

    s, _ = scheduled(kernel, (1,))
    verdict = hcl.verify(s)
    assert not verdict
    assert "nothing was compared" in verdict.message
    assert hcl.verify(s, [12345])


def test_printed_text_is_compared_and_not_shown(capsys):
    s = swapped(lambda A: hcl.print(A[0]), lambda A: hcl.print(A[1]), (2,))
    assert "prints" in hcl.verify(s, [1, 2]).message
    assert not capsys.readouterr().out


def test_a_reassociated_sum_needs_a_tolerance():
    def total(A):
        r, c = hcl.reduce_axis(0, 9, "r"), hcl.reduce_axis(0, 9, "c")
        return hcl.compute((1,), lambda _: hcl.sum(A[r, c], [r, c], dtype=A.dtype), "S")

    s, _ = scheduled(total, (9, 9), dtype=hcl.Float(32))
    s["S"].reorder("c", "r", reassociate=True)
    assert "give a `tolerance`" in hcl.verify(s).message
    assert hcl.verify(s, tolerance=1e-4)
    assert not hcl.verify(s, tolerance=1e-12)


@pytest.mark.parametrize(
    "call",
    [
        lambda s: hcl.verify(s, target="vhls"),
        lambda s: hcl.verify(s, tolerance=-1),
        lambda s: hcl.verify(s, 1, 2, 3),
        lambda s: hcl.verify(s, [1]),
        lambda s: hcl.verify(None),
    ],
)
def test_bad_arguments_are_refused(call):
    with pytest.raises(hcl.APIError):
        call(scheduled(add_one, (2, 3))[0])
