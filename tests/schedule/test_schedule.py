import pickle
from concurrent.futures import ThreadPoolExecutor

import pytest

import hcl
from hcl.dialect.errors import PassWarning
from tests.passes.schedule.programs import (
    add_one,
    assert_gives,
    loops,
    product,
    refused,
    scheduled,
)


def test_a_stale_axis_cites_the_line_that_replaced_it():
    s, _ = scheduled(add_one, (3, 10))
    x = add_one.S.axis[1]
    s[add_one.S].split(x, factor=8)
    for stale in (x, 1, "x"):
        with refused(s, "cannot pipeline `x`: an earlier split replaced that loop") as caught:
            s["S"].pipeline(stale)
        assert caught.value.notes[0].line.text == "s[add_one.S].split(x, factor=8)"
        assert caught.value.hint == "choose one of the current loops of `S`: y, x.outer, x.inner"
    with refused(s, "an earlier split replaced that loop"):
        s["S"].reorder(x, 0)


def test_foreign_handles_are_refused():
    def two(A):
        S = add_one(A)
        return hcl.compute(A.shape, lambda u, v: S[u, v], "T")

    s, _ = scheduled(two, (3, 10))
    with refused(s, "cannot unroll `u`: that loop is not in the stage `S`"):
        s["S"].unroll(two.T.axis[0])
    with refused(s, "`S` has no axis 2"):
        s["S"].unroll(2)
    with refused(s, "expected an axis, its position or its name, not float"):
        s["S"].unroll(0.5)
    with refused(s, "`A`: this schedule has no such stage(.|\n)*stages: S, T"):
        s["A"]
    with refused(s, "expected a stage or its name, not int"):
        s[0]


def test_a_reduction_variable_stands_for_its_loop_in_each_stage():
    hcl.init()
    r = hcl.reduce_axis(0, 4, "r")

    def kernel(A):
        S = hcl.compute((4,), lambda i: hcl.sum(A[i, r], r), "S")
        return hcl.compute((1,), lambda j: hcl.sum(S[r], r), "T")

    s = hcl.create_schedule([hcl.placeholder((4, 4))], kernel)
    s["T"].split(r, 2)
    assert list(loops(s).values()) == [4, 4, 1, 2, 2]


def test_reorder_warns_of_and_skips_an_axis_that_only_another_schedule_has():
    s, _ = scheduled(add_one, (3, 10))
    outer, _ = s.copy()["S"].split("x", 2)
    with pytest.warns(PassWarning, match="skips `x.outer`"):
        s["S"].reorder("x", outer, "y")
    assert list(loops(s)) == ["x", "y"]
    with refused(s, "this schedule has no such loop"):
        s["S"].unroll(outer)


def schedule_product(s):
    _, ii, _, ji = s["S"].tile(0, 1, 2, 3)
    s["S"].reorder(2, ji, reassociate=True)
    s["S"].pipeline(ji, 2, rewind=True)
    s["S"].unroll(s["S"].split(ii, nparts=2)[0])


def test_the_history_is_python_that_makes_the_schedule_again():
    s, _ = scheduled(product, (5, 4), (4, 7))
    fresh = s.copy()
    schedule_product(s)
    assert str(s.history[0]) == "s['S'].tile('i', 'j', 2, 3)"
    assert not fresh.history
    exec(str(s.history), {"s": fresh})
    assert str(fresh.module) == str(s.module)


@pytest.mark.parametrize("duplicate", [lambda s: s.copy(), lambda s: pickle.loads(pickle.dumps(s))])
def test_a_copy_is_independent_and_takes_the_same_handles(duplicate):
    s, data = scheduled(product, (5, 4), (4, 7))
    outer, inner = s["S"].split("j", 3)
    before, twin = str(s), duplicate(s)
    twin[product.S].reorder(inner, outer)
    assert str(s) == before != str(twin)
    assert len(twin.history) == 2
    with refused(twin, "an earlier split replaced that loop"):
        twin["S"].unroll("j")
    del s
    assert_gives(twin, data, data[0] @ data[1])


def test_a_loop_answers_to_the_name_that_its_stage_gave_it():
    def kernel(A):
        B = hcl.compute((8,), lambda x: A[x] + 1, "B")
        return hcl.compute((8,), lambda x: B[x] * 2, "C")

    s = hcl.create_schedule([hcl.placeholder((8,), "A")], kernel)
    with refused(s, "that loop is not in the stage `C`"):
        s["C"].split(kernel.B.axis[0], 4)
    s["C"].split("x", 4)
    s["C"].pipeline("x.inner")
    assert [step.values()[0][0] for step in s.history] == ["x_0", "x_0.inner"]
    s["B"].compute_at(s["C"], "x.outer")
    s["C"].unroll("x")  # now the producer's loop, which has that very name
    assert s.history[-1].values()[0][0] == "x"


def test_a_pickle_of_another_format_is_refused():
    s, _ = scheduled(add_one, (3, 10))
    with pytest.raises(hcl.HCLError, match="pickled in format 99"):
        s.copy().__setstate__((99, {}))


def test_views_outlive_the_primitives_after_them():
    s, _ = scheduled(add_one, (3, 10))
    function, module = s.top_func, s.device_module
    s["S"].split("x", 2)
    del s
    assert "func.func @top" in str(function)
    assert "x.outer" not in str(module)


def test_threads_schedule_at_once():
    def work(s):
        schedule_product(s)
        return str(s)

    s, _ = scheduled(product, (5, 4), (4, 7))
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(work, [s.copy() for _ in range(8)]))) == 1


@pytest.mark.parametrize("axis", [lambda C, r: C.axis[1], lambda C, r: r, 1, "r"])
def test_each_stage_that_uses_one_reduction_has_a_loop_of_its_own(axis):
    r = hcl.reduce_axis(0, 4, "r")

    def kernel(A):
        total = hcl.sum(A[r], r)
        B = hcl.compute((2,), lambda i: total + i, "B")
        return hcl.compute((2,), lambda j: total * B[j], "C")

    s = hcl.create_schedule([hcl.placeholder((4,), "A")], kernel)
    s["C"].unroll(axis(kernel.C, r) if callable(axis) else axis)
    first, second = str(s).split("stage('C')")
    assert "unroll" not in first
    assert "in range(4):  # unroll" in second
    assert hcl.build(s)([1, 2, 3, 4]).asnumpy().tolist() == [100, 110]


def test_a_copy_of_a_function_is_pointed_out_and_has_the_same_axes():
    @hcl.def_()
    def add_into(X, Y):
        hcl.update(Y, lambda i: X[i] + Y[i], "U")

    def kernel(A, B):
        add_into(A, B)
        add_into(B, B)

    s = hcl.create_schedule([hcl.placeholder((4,), name) for name in "AB"], kernel)
    with pytest.warns(PassWarning, match="applies to `U`, and not to its copies: U_0"):
        s["U"].pipeline(0)
    s["U_0"].pipeline(s["U_0"].split(s["U_0"].axis[0], 2)[0])
    assert str(s).count("# pipeline") == 2
    b = [1, 1, 1, 1]
    hcl.build(s)([1, 2, 3, 4], b)
    assert b == [4, 6, 8, 10]


def test_a_history_can_be_pasted_after_instances_that_schedule_themselves():
    def lane(X):
        Y = hcl.compute(X.shape, lambda i: X[i] + 1, "Y")
        hcl.customize([X])[Y].split(0, 2)
        return Y

    def kernel(A):
        first, second = hcl.instantiate(lane, "lane", 2)
        return hcl.copy(second(first(A)), "B")

    s, fresh = (hcl.create_schedule([hcl.placeholder((4,), "A")], kernel) for _ in range(2))
    s["B"].pipeline(0)
    exec(repr(s.history), {"s": fresh})
    assert str(fresh) == str(s)
    assert str(s).count(".outer in") == 2
