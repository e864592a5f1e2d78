import pytest

import hcl
from hcl.dialect.errors import PassWarning
from tests.passes.schedule.programs import assert_gives, product, refused, scheduled, triangle


def test_directives_follow_their_loop_and_change_no_result():
    s, data = scheduled(product, (3, 4), (4, 5))
    s["S"].parallel("i")
    s["S"].pipeline("j", 2, style="flp", rewind=True)
    s["S"].unroll("k", 2)
    s["S"].reorder("j", "i")
    assert "range(5):  # pipeline(interval=2, rewind=True, style='flp')\n" in str(s)
    assert "for i in range(3):  # parallel\n" in str(s)
    assert "for k in range(4):  # unroll(factor=2)\n" in str(s)
    assert_gives(s, data, data[0] @ data[1])


def test_bad_options_are_refused():
    s, _ = scheduled(product, (3, 4), (4, 5))
    with refused(s, "initiation interval of `j` must be from 1"):
        s["S"].pipeline("j", 0)
    with refused(s, "choose one of stp, flp, frp"):
        s["S"].pipeline("j", style="fast")
    with refused(s, "`rewind` must be True or False"):
        s["S"].pipeline("j", rewind="no")
    with refused(s, "factor for `k` must be from 0"):
        s["S"].unroll("k", -1)


def test_unrolling_a_loop_of_varying_length_fully_warns():
    s, _ = scheduled(triangle, (4, 4))
    with pytest.warns(PassWarning, match="length of `j` varies"):
        s["S"].unroll("j")


def test_parallel_refuses_even_a_reduction():
    s, _ = scheduled(product, (3, 4), (4, 5))
    with refused(s, "`k`: its iterations must keep the order of the accesses"):
        s["S"].parallel("k")


def test_a_later_primitive_may_not_make_a_parallel_loop_carry_a_dependence():
    def kernel(A):
        with hcl.for_(1, 4, tag="S", name="i") as i, hcl.for_(1, 4, name="j") as j:
            A[i, j] = A[i - 1, j - 1]

    s, _ = scheduled(kernel, (4, 4))
    s["S"].parallel("j")
    with refused(s, "the parallel loop `j` would have to keep the order"):
        s["S"].reorder("j", "i")
