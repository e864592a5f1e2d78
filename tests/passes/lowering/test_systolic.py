"""`systolic`: a real grid, which keeps every bit and cannot deadlock; or a refusal."""

from collections import Counter

import numpy as np
import pytest

import hcl
from hcl.backends import cpu
from hcl.dialect import ops, views
from hcl.dialect.errors import ScheduleError
from hcl.passes.lowering.pipeline import lower_without_grids
from hcl.passes.lowering.systolic.grid import Edge
from tests.passes.lowering.test_dataflow import check_form, check_results
from tests.passes.schedule.programs import imperative_product, product, refused, scheduled

DESIGNS = {}


def design(make):
    """Register a function that gives a schedule, its inputs, and what NumPy leaves in the last."""
    DESIGNS[make.__name__] = make
    return make


def summed(term, shape, length, finish=lambda total, i, j: total, **options):
    k = hcl.reduce_axis(0, length, "k")
    return hcl.compute(
        shape, lambda i, j: finish(hcl.sum(term(i, j, k), k, **options), i, j), "S", **options
    )


def convolved(x, w, stride):
    padded = np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, (3, 3), (2, 3))
    return np.einsum("ncyxrq,ocrq->noyx", windows[:, :, ::stride, ::stride], w)


def convolution(padding):
    def kernel(X, W, bias):
        c, r, q = (hcl.reduce_axis(0, n) for n in W.shape[1:])

        def output(n, o, y, x):
            row, column = 2 * y + r - 1, 2 * x + q - 1
            inside = hcl.and_(row >= 0, row < 5, column >= 0, column < 6)
            pixel, weight = X[n, c, row, column], W[o, c, r, q]
            total = bias[o] + padding(inside, pixel, weight, [c, r, q])
            return hcl.select(total > 0, total, 0)

        return hcl.compute((2, 5, 3, 3), output, "S")

    s, (x, w, b) = scheduled(kernel, (2, 2, 5, 6), (5, 2, 3, 3), (5,))
    s["S"].systolic(4, 2)
    return s, [x, w, b], np.maximum(convolved(x, w, 2) + b[:, None, None], 0)


@design
def padded_strided_batched_convolution_with_bias_and_relu():
    return convolution(lambda inside, x, w, axes: hcl.sum(hcl.select(inside, x, 0) * w, axes))


@design
def convolution_that_selects_whole_terms():
    return convolution(lambda inside, x, w, axes: hcl.sum(hcl.select(inside, x * w, 0), axes))


@design
def convolution_that_skips_terms():
    return convolution(lambda inside, x, w, axes: hcl.sum(x * w, axes, where=inside))


@design
def default_grid():
    s, (a, b) = scheduled(product, (9, 4), (4, 3))
    s["S"].systolic()
    return s, [a, b], a @ b


@design
def saturating_sum_in_tiles_with_tails():
    s, (a, b) = scheduled(product, (5, 9), (9, 7), dtype=hcl.Fixed(7, 0, overflow="sat"))
    s["S"].systolic(2, 3)
    total = np.zeros((5, 7))
    for k in range(9):
        total = np.clip(total + np.outer(a[:, k], b[k]), -64, 63)
    assert not np.array_equal(total, np.clip(a @ b, -64, 63))
    return s, [a, b], total


@design
def float_sum():
    s, _ = scheduled(product, (3, 20), (20, 5), dtype=hcl.Float(32))
    s["S"].systolic(2, 2)
    rng = np.random.default_rng(1)
    a, b = rng.normal(size=(3, 20)).astype("f"), rng.normal(size=(20, 5)).astype("f")
    return s, [a, b], sum(np.outer(a[:, k], b[k]) for k in range(20))


@design
def in_place_from_zero():
    s, (a, b, c) = scheduled(imperative_product, (3, 4), (4, 5), (3, 5))
    s["S"].systolic(2, 2)
    return s, [a, b, c], a @ b


@design
def in_place_on_part_of_a_tensor():
    def kernel(A, B, C):
        with hcl.for_(1, 4, tag="S") as i, hcl.for_(0, 5) as j, hcl.for_(1, 4) as k:
            C[i, j] -= A[i, k] * B[k, j] * k

    s, (a, b, c) = scheduled(kernel, (4, 4), (4, 5), (4, 5))
    s["S"].systolic(2, 2)
    return s, [a, b, c], np.vstack([c[:1], (c - (a * np.arange(4)) @ b)[1:]])


@design
def one_tensor_on_both_sides_and_after():
    def kernel(A):
        return summed(lambda i, j, k: A[i, k] * A[j, k], (4, 4), 4, lambda t, i, j: t + A[i, j])

    s, (a,) = scheduled(kernel, (4, 4))
    s["S"].systolic(3, 2)
    return s, [a], a @ a.T + a


@design
def batch_of_distances_in_a_triangle():
    def kernel(A, B):
        k = hcl.reduce_axis(0, 3)

        def least(n, i, j):
            return hcl.min(hcl.select(i <= j, A[n, i, k] + B[n, k, j], 99), k)

        return hcl.compute((2, 3, 4), least, "S")

    s, (a, b) = scheduled(kernel, (2, 3, 3), (2, 3, 4))
    s["S"].systolic(2, 3)
    least = (a[:, :, :, None] + b[:, None]).min(2)
    return s, [a, b], np.where(np.triu(np.ones((3, 4))), least, 99)


@design
def divisions_that_would_fault_past_the_tail():
    s, (a, b) = scheduled(
        lambda A, B: summed(lambda i, j, k: A[i, k] // B[k, j], (3, 3), 2), (3, 2), (2, 3)
    )
    s["S"].systolic(2, 2)
    return s, [a, abs(b) + 1], (a[:, :, None] // (abs(b) + 1)).sum(1)


@design
def matrix_by_vector():
    def kernel(A, B):
        k = hcl.reduce_axis(0, 4)
        return hcl.compute((5,), lambda i: hcl.sum(A[i, k] * B[k], k), "S")

    s, (a, b) = scheduled(kernel, (5, 4), (4,))
    s["S"].systolic(3)
    return s, [a, b], a @ b


@design
def between_other_processes():
    def kernel(A, B):
        P = hcl.compute(A.shape, lambda i, k: A[i, k] + 1, "P")
        S = product(P, B)
        return hcl.compute(S.shape, lambda i, j: S[i, j] * 2, "T")

    s, (a, b) = scheduled(kernel, (3, 4), (4, 3))
    s["S"].systolic(2, 2)
    s.to("P", s["S"], kind="pingpong")
    s.to("S", s["T"], fifo_depth=2)
    return s, [a, b], (a + 1) @ b * 2


@pytest.mark.parametrize("name", DESIGNS)
def test_the_grid_gives_the_bits_of_the_loops(name):
    s, inputs, expected = DESIGNS[name]()
    module = hcl.lower(s, integer=True)
    check_form(module)
    check_results(cpu.compile_module(module, tune=False), inputs, [expected])


def test_the_simulator_runs_the_loops_themselves():
    s, inputs, expected = between_other_processes()
    assert not any("S_pe" in each.name for each in lower_without_grids(s.module).functions)
    check_results(hcl.build(s), inputs, [expected])


@pytest.mark.parametrize(
    "name",
    [
        "padded_strided_batched_convolution_with_bias_and_relu",
        "saturating_sum_in_tiles_with_tails",
        "float_sum",
    ],
)
def test_the_grid_gives_those_bits_in_cpp(name):
    s, inputs, expected = DESIGNS[name]()
    check_results(hcl.build(s, "csim"), inputs, [expected])


def calls(s):
    module = hcl.lower(s)
    return Counter(map(views.callee_name, views.walk(module.op, views.CALL_OP)))


@pytest.mark.parametrize(
    ("shape", "asked", "elements"),
    [((16, 16), (), 64), ((9, 3), (), 15), ((6, 6), (3, 2), 6), ((2, 5), (4, 4), 8)],
)
def test_one_function_is_called_for_each_element(shape, asked, elements):
    s, _ = scheduled(product, (shape[0], 4), (4, shape[1]))
    s["S"].systolic(*asked)
    assert calls(s)["S_pe"] == elements


def test_only_the_elements_multiply_and_they_touch_only_fifos():
    s, _ = scheduled(product, (4, 4), (4, 4))
    s["S"].systolic(2, 2)
    module = hcl.lower(s)
    assert [f.name for f in module.functions if views.walk(f.op, ops.MUL.name)] == ["S_pe"]
    assert [views.is_stream(each) for each in module.function("S_pe").parameters] == [True] * 6


def test_operands_too_large_to_keep_are_loaded_for_each_tile():
    s, (a, b) = scheduled(product, (4, 9000), (9000, 4))
    s["S"].systolic(2, 2)
    assert (calls(s)["S_feed_west"], calls(s)["S_feed_north"]) == (2, 0)
    check_results(cpu.compile_module(hcl.lower(s, integer=True)), [a, b], [a @ b])


def test_verify_runs_the_grid(monkeypatch):
    s, _ = scheduled(product, (3, 2), (2, 3))
    s["S"].systolic(2, 2)
    assert hcl.verify(s)
    monkeypatch.setattr(Edge, "tiles", 1)
    assert not hcl.verify(s)


def test_a_grid_too_large_to_simulate_is_refused():
    s, _ = scheduled(product, (1024, 1024), (1024, 1024))
    s["S"].systolic(2, 2)
    with pytest.raises(hcl.HCLError, match="cannot simulate the systolic grids"):
        hcl.verify(s)


def prefix_sums(A, B, C):
    with hcl.for_(1, 4, tag="S") as i, hcl.for_(0, 4) as j:
        total = hcl.scalar(0)
        with hcl.for_(0, 4) as k:
            total.v += C[i - 1, k] * B[k, j]
        C[i, j] = total.v


def printing(A, B, C):
    with hcl.for_(0, 4, tag="S") as i, hcl.for_(0, 4) as j, hcl.for_(0, 4) as k:
        C[i, j] += A[i, k] * B[k, j]
        hcl.print(C[i, j])


def two_sums_at_once(A, B, C):
    with hcl.for_(0, 4, tag="S") as i, hcl.for_(0, 4) as j:
        other = hcl.scalar(0, "other")
        with hcl.for_(0, 4) as k:
            C[i, j] += A[i, k] * B[k, j]
            other.v += A[i, k]
        C[i, j] += other.v


def triangular(A, B, C):
    with hcl.for_(0, 4, tag="S") as i, hcl.for_(0, 4) as j, hcl.for_(0, i) as k:
        C[i, j] += A[i, k] * B[k, j]


@pytest.mark.parametrize(
    ("kernel", "message"),
    [
        (lambda A, B, C: hcl.compute((4, 4), lambda i, j: A[i, j], "S"), "sum nothing"),
        (lambda A, B, C: summed(lambda i, j, k: A[i, j] * B[j, i], (4, 4), 4), "no two operands"),
        (prefix_sums, "must keep the order of the accesses to `C`"),
        (two_sums_at_once, "it writes `other` before its sum is complete"),
        (printing, "it prints"),
        (triangular, "are not constants"),
    ],
)
def test_what_is_no_product_is_refused(kernel, message):
    s, _ = scheduled(kernel, (4, 4), (4, 4), (4, 4))
    with refused(s, message):
        s["S"].systolic()


@pytest.mark.parametrize(
    ("asked", "message"),
    [((33, 32), "limit of 1024"), ((0, 2), "`rows` must be from 1"), ((2, 1.5), "an integer")],
)
def test_a_grid_out_of_range_is_refused(asked, message):
    s, _ = scheduled(product, (64, 2), (2, 64))
    with refused(s, message):
        s["S"].systolic(*asked)


def test_a_later_primitive_that_spoils_the_product_is_refused_at_the_mark():
    s, _ = scheduled(product, (4, 4), (4, 4))
    s["S"].systolic()
    s["S"].unroll("j")
    for make in (hcl.lower, hcl.build):
        with pytest.raises(ScheduleError, match="`j` has a directive") as caught:
            make(s)
        assert "systolic()" in str(caught.value)


@pytest.mark.parametrize(
    "make", [saturating_sum_in_tiles_with_tails, divisions_that_would_fault_past_the_tail]
)
def test_the_grid_runs_with_fifos_of_one_word(make):
    s, inputs, _ = make()
    result = hcl.check_fifos(s, *inputs)
    assert result.deadlock is None
    assert set(result.depths.values()) == {1}


def test_a_fifo_cannot_bring_an_operand():
    def square(A):
        k = hcl.reduce_axis(0, 4)
        return hcl.compute((4, 4), lambda i, j: hcl.sum(A[i, k] * A[k, j], k), "C")

    s = hcl.create_schedule([hcl.placeholder((4, 4), "A")], square)
    s["C"].systolic(2, 2)
    s.to("A", s["C"])
    with pytest.raises(hcl.ScheduleError, match="`A` to `C`: a systolic array reads its operands"):
        hcl.lower(s)
