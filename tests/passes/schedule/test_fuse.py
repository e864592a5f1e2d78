import numpy as np

import hcl
from tests.passes.schedule.programs import (
    add_one,
    assert_gives,
    loops,
    product,
    refused,
    results,
    scheduled,
    skewed,
    triangle,
)


def test_fuse_substitutes_both_counters_in_every_statement():
    def kernel(A, B):
        with hcl.for_(0, 2, tag="S", name="y") as y, hcl.for_(0, 2, name="x") as x:
            B[y, x] = 0
            with hcl.for_(0, 3, name="k") as k:
                B[y, x] += A[y, x] + k

    s, _ = scheduled(kernel, (2, 2), (2, 2))
    assert s["S"].fuse("y", "x").name == "y_x_fused"
    assert loops(s) == {"y_x_fused": 4, "k": 3}
    assert_gives(s, [[[1, 2], [3, 4]], np.ones((2, 2))], [[6, 9], [12, 15]])


def test_fuse_with_a_reduction_starts_and_ends_it_under_conditions():
    s, data = scheduled(product, (3, 4), (4, 5))
    s["S"].fuse("i", "j", "k")
    assert loops(s) == {"i_j_k_fused": 60}
    assert_gives(s, data, data[0] @ data[1])


def test_fuse_keeps_the_order_of_a_recurrence():
    s, data = scheduled(skewed, (5, 5))
    expected = results(s, data)[0]
    s["S"].fuse("i", "j")
    assert_gives(s, data, expected)


def test_fuse_undoes_a_split():
    s, _ = scheduled(add_one, (3, 12))
    fused = s["S"].fuse(*s["S"].split("x", 4))
    assert f"S[y, {fused.name}] = A[y, {fused.name}] + 1" in str(s)


def test_fuse_crosses_the_tail_of_a_split():
    s, data = scheduled(add_one, (7, 3))
    _, inner = s["S"].split("y", 4)
    s["S"].fuse(inner, "x")
    assert_gives(s, data, data[0] + 1)


def test_fuse_pads_a_triangle():
    s, data = scheduled(triangle, (5, 5))
    s["S"].fuse("i", "j")
    assert_gives(s, data, data[0] + 100 * np.tri(5))


def test_fuse_runs_the_statements_around_an_empty_loop():
    def kernel(A):
        with hcl.for_(0, 3, tag="S", name="i") as i:
            A[i] += 1
            with hcl.for_(0, 0, name="j"):
                A[i] = 0
            A[i] *= 2

    s, data = scheduled(kernel, (3,))
    s["S"].fuse("i", "j")
    assert_gives(s, data, (data[0] + 1) * 2)


def test_only_the_outermost_length_may_depend_on_data():
    def kernel(A, B):
        with hcl.for_(0, A[0], tag="S", name="i") as i, hcl.for_(1, 3, name="j") as j:
            with hcl.for_(0, A[1], name="k"):
                B[i, j] += 1

    s, _ = scheduled(kernel, (2,), (3, 3))
    with refused(s, "cannot fuse `k`: its length depends on data"):
        s["S"].fuse("j", "k")
    s["S"].fuse("i", "j")
    assert_gives(s, [[2, 5], np.zeros((3, 3))], [[0, 5, 5], [0, 5, 5], [0, 0, 0]])


def test_fuse_refuses_loops_that_are_not_adjacent_or_disagree():
    s, _ = scheduled(product, (3, 4), (4, 5))
    with refused(s, "must be adjacent(.|\n)*nested as i, j, k"):
        s["S"].fuse("i", "k")
    with refused(s, "outermost first"):
        s["S"].fuse("j", "i")
    with refused(s, "fewer than two"):
        s["S"].fuse("i")
    s["S"].unroll("j")
    with refused(s, "its `unroll` is not that of the other loops"):
        s["S"].fuse("i", "j")


def test_a_parallel_loop_fuses_only_with_loops_that_are_independent_too():
    s, (a, b) = scheduled(product, (4, 5), (5, 3))
    s["S"].parallel("i")
    with refused(s, "parallel loop"):
        s["S"].fuse("i", "j", "k")
    s["S"].fuse("i", "j")
    assert "parallel" in str(s)
    assert_gives(s, [a, b], a @ b)


def test_loops_with_different_lanes_do_not_fuse():
    s, _ = scheduled(product, (4, 5), (5, 3))
    s["S"].vectorize("i", 2)
    s["S"].vectorize("j", 3)
    with refused(s, "its lanes are not those of the other loops"):
        s["S"].fuse("i", "j")
