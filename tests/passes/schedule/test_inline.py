import numpy as np
import pytest

import hcl
from tests.passes.schedule.programs import assert_gives, loops, refused, scheduled


def narrowed(A):
    P = hcl.compute((4, 6), lambda y, x: A[y, x] * 50 + x, "P", hcl.Int(8))
    return hcl.compute((3, 5), lambda i, j: P[i + 1, j] - P[i, 5 - j], "S")


@pytest.mark.parametrize(
    "change",
    [
        lambda stage: None,
        lambda stage: stage.tile("y", "x", 3, 4),
        lambda stage: stage.fuse("y", "x"),
        lambda stage: stage.compute_at("S", "j"),
    ],
)
def test_the_tensor_goes_and_its_conversion_stays(change):
    s, (a,) = scheduled(narrowed, (4, 6))
    change(s["P"])
    s["P"].inline()
    p = (a * 50 + np.arange(6)).astype(np.int8).astype(int)
    assert list(loops(s)) == ["i", "j"]
    assert "P" not in str(s)
    assert_gives(s, [a], p[1:, :5] - p[:3, :0:-1])


def test_each_copy_of_a_reduction_has_a_loop_of_its_own():
    def kernel(A):
        r = hcl.reduce_axis(0, 3, "r")
        P = hcl.compute((5,), lambda x: hcl.sum(A[x, r], r), "P")
        return hcl.compute((4,), lambda i: P[i] * P[i + 1], "S")

    s, (a,) = scheduled(kernel, (5, 3))
    s["P"].inline()
    assert list(loops(s)) == ["i", "r", "r_0"]
    assert_gives(s, [a], a.sum(1)[:-1] * a.sum(1)[1:])


def test_a_value_that_a_condition_chooses_is_inlined():
    def kernel(A):
        def size(x):
            with hcl.if_(A[x] < 0):
                hcl.return_(-A[x])
            with hcl.else_():
                hcl.return_(A[x])

        P = hcl.compute((5,), size, "P")
        return hcl.compute((4,), lambda i: P[i] + P[i + 1], "S")

    s, (a,) = scheduled(kernel, (5,))
    s["P"].inline()
    assert_gives(s, [a], abs(a[:-1]) + abs(a[1:]))


def test_an_input_may_change_only_after_it_is_read():
    def in_place(offset):
        def kernel(A):
            P = hcl.compute((5,), lambda x: A[x] + 1, "P")
            with hcl.for_(1, 4, tag="S", name="i") as i:
                A[i] = P[i + offset]

        return scheduled(kernel, (5,))

    s, (a,) = in_place(1)
    s["P"].inline()
    assert_gives(s, [a], [a[0], *(a[2:] + 1), a[4]])
    s, _ = in_place(-1)
    with refused(s, "its input `A` changes") as caught:
        s["P"].inline()
    assert [note.text for note in caught.value.notes] == [
        "first, iteration (i = 1) writes `A[1]`",
        "later, iteration (i = 2) reads `A[1]`",
    ]


def test_a_tensor_that_must_stay_is_refused():
    def kernel(A):
        P = hcl.compute((4,), lambda x: A[x], "P")
        hcl.update(P, lambda x: 1, "U")
        Q = hcl.compute((4,), lambda x: P[x], "Q")
        return hcl.compute((4,), lambda x: Q[A[x]], "S")

    s, _ = scheduled(kernel, (4,))
    for name, reason in (
        ("P", "also written"),
        ("Q", "out of bounds"),
        ("S", "seen by the caller"),
    ):
        with refused(s, reason):
            s[name].inline()


@pytest.mark.parametrize(
    ("primitive", "arguments"), [("vectorize", ("j", 2)), ("dataflow", ("i",)), ("systolic", ())]
)
def test_hardware_that_was_asked_for_is_not_dropped(primitive, arguments):
    def kernel(A):
        k = hcl.reduce_axis(0, 4)
        P = hcl.compute((4, 4), lambda i, j: hcl.sum(A[i, k] * A[k, j], k), "P")
        return hcl.compute((4, 4), lambda y, x: P[y, x] + 1, "S")

    s, _ = scheduled(kernel, (4, 4))
    getattr(s["P"], primitive)(*arguments)
    with refused(s, f"would go, and its `{primitive}` with it"):
        s["P"].inline()


def test_a_stage_that_hosts_another_is_inlined_after_it():
    def kernel(A):
        S = narrowed(A)
        return hcl.compute((3, 5), lambda v, u: S[v, u] + 1, "T")

    s, _ = scheduled(kernel, (4, 6))
    s["P"].compute_at(s["S"], "i")
    with refused(s, "hint: inline `P` first"):
        s["S"].inline()
    s["P"].inline()
    s["S"].inline()
    assert hcl.verify(s)


def test_a_refusal_within_a_function_names_an_element_that_exists():
    @hcl.def_()
    def flip(row):
        old = hcl.copy(row, "old")
        hcl.update(row, lambda i: old[1 - i])

    s, _ = scheduled(lambda A: hcl.mutate((3,), lambda y: flip(A[y])), (3, 2))
    with refused(s, r"writes `row\[0, 0\]`"):
        s["old"].inline()
