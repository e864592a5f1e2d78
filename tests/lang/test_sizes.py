"""Bounded dynamic extents, against NumPy."""

import pickle

import numpy as np
import pytest

import hcl
from hcl.backends.host import memory
from hcl.backends.vitis import csim

N = hcl.Dim("batch", min=2, opt=4, max=6)
M = hcl.Dim("width", min=3, max=9)


def data(*shape):
    return np.random.default_rng(sum(shape)).integers(-50, 50, shape).astype(np.int32)


def doubling(*shape):
    def kernel(A):
        return hcl.compute(A.shape, lambda *at: 2 * A[at], "B")

    return hcl.create_schedule([hcl.placeholder(shape, "A")], kernel)


def pooling():
    def kernel(A):
        r = hcl.reduce_axis(0, 3, "r")
        shape = N, (M - 3) // 2 + 1
        return hcl.compute(shape, lambda y, x: hcl.sum(A[y, 2 * x + r], axis=r), "B")

    return hcl.create_schedule([hcl.placeholder((N, M), "A")], kernel)


def pooled(a):
    return np.lib.stride_tricks.sliding_window_view(a, 3, axis=1)[:, ::2].sum(-1)


def compressing():
    def kernel(A):
        kept, count = hcl.compute(A.shape, lambda i: 0, "kept"), hcl.scalar(0, "count")
        with hcl.for_(0, N) as i, hcl.if_(A[i] > 0):
            kept[count.v] = A[i]
            count.v += 1
        return hcl.trim(kept, count.v)

    return hcl.create_schedule([hcl.placeholder((N,), "A")], kernel)


def gathering():
    A, where = hcl.placeholder((N,), "A"), hcl.placeholder((1,), "where")
    return hcl.create_schedule([A, where], lambda A, at: hcl.compute((1,), lambda i: A[at[i]], "B"))


def test_one_build_serves_every_size():
    f = hcl.build(pooling())
    for n in range(2, 7):
        for m in range(3, 10):
            np.testing.assert_array_equal(f(data(n, m)).asnumpy(), pooled(data(n, m)))
    out = np.zeros((3, 2), np.int32)
    f(data(3, 5).tolist(), out)
    np.testing.assert_array_equal(out, pooled(data(3, 5)))


def test_the_signature_and_the_loop_nest_show_the_dims():
    s = pickle.loads(pickle.dumps(pooling()))
    A, B = hcl.build(s).signature
    assert (A.shape, B.shape) == ((N, M), (N, (M - 3) // 2 + 1))
    assert isinstance(A.shape[0], hcl.Dim)
    assert (A.shape[0].min, A.shape[0].opt, A.shape[0].max) == (2, 4, 6)
    assert "A: Int(32)[batch, width]" in str(s)
    assert "for y in range(batch)" in str(s)


@pytest.mark.parametrize(
    ("shapes", "message"),
    [
        ([(7, 4)], "`batch` goes from 2 to 6, so extent 0 of argument `A`.* cannot be 7"),
        ([(1, 4)], "`batch` goes from 2 to 6"),
        ([(3, 4), (4, 4)], "`batch` is 3 by argument `A`, so extent 0 of argument `B`.* not 4"),
        ([(3,)], r"has shape \(batch, 4\)"),
        ([(3, 5)], r"has shape \(3, 4\)"),
        ([], "given 0 arguments"),
    ],
)
def test_a_wrong_size_is_an_error_that_names_the_dimension(shapes, message):
    with pytest.raises(hcl.APIError, match=message):
        hcl.build(doubling(N, 4))(*(data(*shape) for shape in shapes))


def test_a_dynamic_leading_dimension_costs_no_copy(monkeypatch):
    f, a, b = hcl.build(doubling(N, 4)), data(3, 4), np.zeros((3, 4), np.int32)
    monkeypatch.setattr(memory, "allocate", None)
    f(a, b)
    np.testing.assert_array_equal(b, 2 * a)


def test_an_access_past_the_current_extent_is_an_error():
    f = hcl.build(gathering())
    assert f([5, 6, 7], [2]).asnumpy() == [7]
    with pytest.raises(hcl.BoundsError, match=r"index 3 .* of `A`, for `batch` is 3"):
        f([5, 6, 7], [3])


def test_a_guarded_access_needs_no_check():
    def kernel(A):
        return hcl.compute((N + 2,), lambda i: hcl.select(hcl.and_(i >= 1, i <= N), A[i - 1], 0))

    s = hcl.create_schedule([hcl.placeholder((N,), "A")], kernel)
    assert "hcl.fail" not in str(s.module)
    np.testing.assert_array_equal(hcl.build(s)(data(3)).asnumpy(), np.pad(data(3), 1))


def test_a_dim_is_a_traced_value_in_functions_too():
    @hcl.def_
    def mean(T, extra):
        r = hcl.reduce_axis(0, N)
        return hcl.sum(T[N - 1 - r], axis=r) / (N * 1.0) + extra + hcl.select(N == 3, N * N, 0)

    def kernel(A):
        return hcl.scalar(mean(A, N), dtype=hcl.Float(64))

    f = hcl.build(hcl.create_schedule([hcl.placeholder((N,), "A")], kernel))
    assert f([1, 2, 6]).asnumpy() == [3 + 3 + 9]
    assert f([1, 2]).asnumpy() == [1.5 + 2]


def test_a_bounded_placeholder_is_a_loop_bound_and_an_extent():
    def kernel(A, size):
        r = hcl.reduce_axis(0, size[1], "r")
        return hcl.compute((size[0] - 1,), lambda i: hcl.sum(A[i, r], axis=r), "B")

    size = hcl.placeholder((2,), "size", hcl.UInt(8), bounds=(1, 5))
    s = hcl.create_schedule([hcl.placeholder((5, 5), "A"), size], kernel)
    f, a = hcl.build(s), data(5, 5)
    assert f.signature[1].bounds == (1, 5)
    np.testing.assert_array_equal(f(a, [4, 2]).asnumpy(), a[:3, :2].sum(1))
    assert "loop_tripcount min=1 max=5 avg=3" in hcl.build(s, "vhls")
    for bad in (0, 6, 257):
        with pytest.raises(hcl.APIError, match=rf"`size` has the bounds \(1, 5\).* given {bad}"):
            f(a, [2, bad])


def test_a_trimmed_result_comes_back_at_its_length():
    f = hcl.build(compressing())
    assert f([3, -1, 4, 0]).asnumpy().tolist() == [3, 4]
    assert f([-3, -1]).shape == (0,)
    out = np.zeros(3, np.int32)
    assert f([0, 7, 8], out) == 2
    assert out.tolist() == [7, 8, 0]


def test_a_length_past_the_tensor_is_an_error():
    A, k = hcl.placeholder((2, 3), "A"), hcl.placeholder((), "k")
    f = hcl.build(hcl.create_schedule([A, k], lambda A, k: hcl.trim(A, k, axis=1)))
    np.testing.assert_array_equal(f(data(2, 3), 2).asnumpy(), data(2, 3)[:, :2])
    with pytest.raises(hcl.BoundsError, match="to the length 4"):
        f(data(2, 3), 4)


@pytest.mark.parametrize("integer", [False, True])
def test_the_cpp_is_sized_for_max_and_takes_the_extent(integer):
    s = doubling(N, 4)
    s["B"].outline()
    code = hcl.build(s, "vhls", integer=integer)
    assert "void top(const ap_int<32> A[6][4], ap_int<32> B[6][4], ap_int<32> batch)" in code
    assert "#pragma HLS loop_tripcount min=2 max=6 avg=4" in code


def test_the_c_simulation_agrees():
    schedules = pooling(), compressing(), gathering()
    pool, compress, gather = csim.compile_modules([hcl.lower(s) for s in schedules])
    np.testing.assert_array_equal(pool(data(3, 7)).asnumpy(), pooled(data(3, 7)))
    assert compress([3, -1, 4]).asnumpy().tolist() == [3, 4]
    with pytest.raises(hcl.BoundsError, match="`batch` is 3"):
        gather([5, 6, 7], [3])


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: hcl.Dim("n", min=3, max=2), "min <= opt <= max"),
        (lambda: hcl.Dim("n"), "max=None"),
        (lambda: hcl.placeholder((N - 3,)), "as low as -1"),
        (lambda: hcl.placeholder((N * M,)), "cannot be an extent"),
        (lambda: range(N), "known only when the kernel runs"),
        (lambda: bool(N > 3), "known only when the kernel runs"),
        (lambda: hcl.state((N,)), "state outlasts a call"),
        (lambda: doubling(N // 2), "no argument shows the size of the dimension `batch`"),
        (lambda: doubling(N, hcl.Dim("batch", max=9)), "two dimensions are named `batch`"),
        (lambda: hcl.placeholder((), dtype="uint2", bounds=(0, 4)), "cannot have the bounds"),
        (
            lambda: hcl.create_schedule(
                [hcl.placeholder((1,), bounds=(0, 4))], lambda n: hcl.update(n, lambda i: 9)
            ),
            "cannot write it",
        ),
    ],
)
def test_a_misused_size_is_refused(make, message):
    with pytest.raises(hcl.HCLError, match=message):
        make()
