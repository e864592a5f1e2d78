"""Names, stages and axes; programs made at top level; and what a trace leaves behind."""

import contextvars
import pickle
import re
import threading
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import hcl
from tests.cases import refused, values


def names(axes):
    return [axis.name for axis in axes]


def run(schedule, *inputs):
    return hcl.build(schedule)(*inputs).asnumpy().tolist()


def test_names_are_numbered_and_made_unique():
    def kernel(A):
        made = [hcl.compute((2,), lambda x: x, "B") for _ in range(3)]
        made += [hcl.compute((2, 2), lambda *at: 0), hcl.scalar(0)]
        assert names(made) == ["B", "B_0", "B_1", "tensor_1", "scalar_0"]
        hcl.update(A, lambda x: 0)

    hcl.create_schedule(hcl.placeholder((2,)), kernel)
    assert names(kernel.B.axis + kernel.B_0.axis + kernel.tensor_1.axis) == ["x", "x_0", "i0", "i1"]
    assert kernel.tensor_0_updated.tensor_0.after == "tensor_0_updated"
    assert names(hcl.match(kernel, "B_")) == ["B_0", "B_1"]
    assert hcl.placeholder((1,)).name == "tensor_0"


def test_axes_come_from_the_program_in_nest_order():
    z, a = hcl.reduce_axis(0, 2, "z"), hcl.reduce_axis(0, 2, "a")

    def helper(A):
        return hcl.sum(A[a, z], axis=[z, a])

    def kernel(A):
        with hcl.for_(0, 2, 1, "S", "i") as i:
            with hcl.for_(0, 2, name="j") as j:
                A[i, j] = hcl.compute((2,), lambda k: k, "inner")[j]
        return hcl.compute((2,), lambda x: helper(A), "B")

    hcl.create_schedule([hcl.placeholder((2, 2), "A")], kernel)
    assert names(kernel.B.axis) == ["x", "z", "a"]
    assert kernel.S.axis == [kernel.S.i, kernel.S.j]
    assert kernel.S.inner is kernel.inner
    assert kernel.S.A.name == "A"


def test_a_new_trace_replaces_the_stages_of_the_last():
    def kernel(A):
        return hcl.compute(A.shape, lambda i: A[i], A.name + "_copy")

    for name in "AB":
        hcl.create_schedule([hcl.placeholder((2,), name)], kernel)
    assert hasattr(kernel, "B_copy")
    assert not hasattr(kernel, "A_copy")


def test_the_legacy_stage_holds_its_block_and_warns_once():
    def kernel(A):
        with hcl.Stage("S"):
            B = hcl.compute((2,), lambda x: A[x] + 1, "B")
            with hcl.for_(0, 2, name="i") as i:
                B[i] *= 2
        return hcl.compute((2,), lambda x: B[x] + 1)

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        s = hcl.create_schedule([hcl.placeholder((2,))], kernel)
    assert [(issubclass(w.category, DeprecationWarning), w.filename) for w in caught] == [
        (True, __file__)
    ]
    assert names(kernel.S.axis) == ["i"]
    assert run(s, [1, 2]) == [5, 7]


def test_top_level_statements_are_a_program_and_listed_tensors_its_outputs():
    A = hcl.placeholder((2,), "A")
    inner = contextvars.copy_context().run(hcl.compute, (2,), lambda i: A[i] + 1)  # another cell
    B = hcl.compute((2,), lambda i: inner[i] * 2, "B")
    f = hcl.build(hcl.create_schedule([A, B]))
    assert [(each.name, each.direction) for each in f.signature] == [("A", "in"), ("B", "out")]
    assert f([1, 2]).asnumpy().tolist() == [4, 6]
    with refused(hcl.APIError, "nothing to schedule", "create_schedule"):
        hcl.create_schedule([A, B])


def test_a_cell_that_ran_twice_or_failed_leaves_nothing_behind():
    def cell(fail):
        A = hcl.placeholder((2,), "A")
        B = hcl.compute((2,), lambda i: A[i] + 1, "B")
        with hcl.for_(0, 2) as i:
            B[i] += 1 // (not fail)
        return A, B

    with pytest.raises(ZeroDivisionError):
        cell(fail=True)
    cell(fail=False)
    f = hcl.build(hcl.create_schedule(cell(fail=False)))
    assert f.signature[0].name == "A"
    assert f([1, 2]).asnumpy().tolist() == [3, 4]


def test_a_new_thread_sees_the_default_type():
    hcl.init("fixed8_4")
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(hcl.placeholder, (1,)).result().dtype == hcl.Fixed(8, 4)


def test_two_threads_trace_and_build_at_once():
    together = threading.Barrier(2, timeout=60)

    def work(bits):
        hcl.init(hcl.UInt(bits))
        together.wait()
        A = hcl.placeholder((2,))

        def element(i):
            together.wait()
            return A[i] + 255

        return run(hcl.create_schedule([A, hcl.compute((2,), element)]), [0, 1])

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(work, (4, 12))) == [[15, 0], [255, 256]]


def test_ten_thousand_terms_need_fourteen_more_bits_and_pickle():
    def kernel(A):
        return values(sum(A[k % 100] for k in range(10_000)))

    s = pickle.loads(pickle.dumps(hcl.create_schedule([hcl.placeholder((100,))], kernel)))
    assert "si46" in str(s.module)
    assert "si47" not in str(s.module)
    assert run(s, np.full(100, -(2**31))) == [-(2**31) * 10_000]


def test_repeated_doubling_and_long_chains_of_selects_stay_linear():
    def kernel(A):
        doubled, best, walk = A[0], A[0], A[A[1]]
        for k in range(200):
            doubled = doubled + doubled
            best = hcl.select(A[k % 3] > best, A[k % 3], best)
            walk = hcl.select(A[2] > k, walk + 1, walk - 1)
        return values(doubled >> 200, best, walk)

    assert run(hcl.create_schedule([hcl.placeholder((3,))], kernel), [3, 0, 150]) == [3, 150, 103]


def test_an_expression_past_the_width_limit_is_refused():
    def kernel(A):
        x = A[0]
        for _ in range(64):
            x = x * x
        A[0] = x

    with refused(hcl.MLIRLimitationError, "the limit is 16,384", "x * x"):
        hcl.create_schedule([hcl.placeholder((1,))], kernel)


def test_an_instance_replaces_and_reshapes_its_own_parameters():
    def scale(X):
        Y = hcl.compute(X.shape, lambda i: X[i] * 3, "Y")
        Z = hcl.compute(X.shape, lambda j: Y[j] + 1, "Z")
        s = hcl.customize([X])
        s.replace(Y, Z)
        s.reshape([X], (2, 2))
        return Z

    def kernel(A):
        first, second = hcl.instantiate(scale, "scale", count=2)
        P, Q = (hcl.compute(A.shape, lambda i: A[i], name) for name in "PQ")
        U, V = first(P), second(Q)
        return hcl.compute(A.shape, lambda i: U[i] + V[i], "R")

    s = hcl.create_schedule([hcl.placeholder((4,), "A")], kernel)
    assert "Y: " not in str(s)
    assert "Q: Int(32)[2, 2]" in str(s)
    assert run(s, [1, 2, 3, 4]) == [8, 14, 20, 26]


def test_an_instance_schedules_itself():
    def scale(X):
        Y = hcl.compute(X.shape, lambda i: X[i] * 3, "Y")
        s = hcl.customize([X])
        s[Y].pipeline(s[Y].split(Y.axis[0], factor=2)[1])
        return Y

    def kernel(A):
        first, second = hcl.instantiate(scale, "scale", count=2)
        return second(first(A))

    s = hcl.create_schedule([hcl.placeholder((4,), "A")], kernel)
    assert names(s.instance_modules) == ["scale", "scale_0"]
    assert hcl.build(s, "vhls").count("#pragma HLS pipeline") == 2
    assert run(s, [1, 2, 3, 4]) == [9, 18, 27, 36]


@pytest.mark.filterwarnings("error")
def test_an_instance_stores_its_parameter_where_the_caller_has_it():
    def flip(X):
        Y = hcl.compute(X.shape, lambda i: X[3 - i], "Y")
        hcl.customize([X]).store_in(X, "uram")
        return Y

    def kernel(A):
        return hcl.instantiate(flip, "flip")(hcl.copy(A, "local"))

    s = hcl.create_schedule([hcl.placeholder((4,), "A")], kernel)
    assert re.search("variable=local .* impl=uram", hcl.build(s, "vhls"))


def test_a_tensor_is_told_from_an_older_one_of_the_same_name():
    def banked(s):
        return re.findall(r"array_partition variable=(\w+)", hcl.build(s, "vhls"))

    A, W = hcl.placeholder((2,)), hcl.const_tensor([1, 2])
    hcl.create_schedule([A], lambda A: None)

    def kernel(A, B):
        kernel.own = V = hcl.const_tensor([10, 20])
        return hcl.compute((2,), lambda i: (A[i] + B[i]) * W[i] + V[i])

    B = hcl.placeholder((2,))
    scheme = hcl.create_scheme([B, A], kernel)
    scheme.downsize([B, kernel.own], hcl.UInt(4))
    s = hcl.create_schedule_from_scheme(scheme)
    assert (A.name, W.name) == ("tensor_0", "const_0")
    assert run(s, [17, 17], [100, 100]) == [101 + 10, 202 + 4]

    C = hcl.compute((2,), lambda i: A[i] + 1)
    s = hcl.create_schedule([A, hcl.compute((2,), lambda i: C[i] * 2)])
    s.partition(C)
    s[C].unroll(C.axis[0])
    assert banked(s) == [C.name] != [A.name]


def test_two_old_placeholders_of_one_name_are_warned_of():
    def used():
        A = hcl.placeholder((2,))
        hcl.create_schedule([A], lambda A: None)
        return A

    with pytest.warns(hcl.APIWarning, match="cannot tell them apart"):
        hcl.create_schedule([used(), used()], lambda A, B: None)
