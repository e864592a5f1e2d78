import pytest

import hcl
from hcl.dialect.affine import Affine
from hcl.dialect.errors import BoundsError
from hcl.dialect.interval import Interval
from hcl.passes.analysis.bounds import check_bounds, overrun, unproved_dimensions
from hcl.passes.analysis.nest import Nest
from tests.passes.schedule.programs import add_one, scheduled, triangle


def verdict(element):
    """What is known of the reads of A in a stage that computes `element`."""
    s, _ = scheduled(lambda A, B: hcl.compute((8,), lambda x: element(A, B, x)), (8,), (8,))
    reads = [each for each in Nest.of(s.module.top.op).reads() if each.buffer.name == "A"]
    if any(map(overrun, reads)):
        return "outside"
    return "unknown" if any(map(unproved_dimensions, reads)) else "inside"


@pytest.mark.parametrize(
    ("element", "expected"),
    [
        (lambda A, B, x: A[7 - x], "inside"),
        (lambda A, B, x: A[(x + 5) % 8], "inside"),
        (lambda A, B, x: A[x + 1], "outside"),
        (lambda A, B, x: hcl.select(x < 7, A[x + 1], 0), "inside"),
        (lambda A, B, x: hcl.select(x == 0, 0, A[x - 1]), "inside"),
        (lambda A, B, x: hcl.select(hcl.and_(x > 0, x < 7), A[x - 1] + A[x + 1], 0), "inside"),
        (lambda A, B, x: hcl.select(hcl.or_(x < 1, x > 6), 0, A[x - 1] + A[x + 1]), "inside"),
        (lambda A, B, x: hcl.select(hcl.and_(x > 0, A[x - 1] > 0), A[x - 1], 0), "inside"),
        (lambda A, B, x: hcl.select(hcl.or_(x > 0, B[x] > 0), A[x - 1], 0), "unknown"),
        (lambda A, B, x: hcl.select(x < 7, A[x + 2], 0), "outside"),
        (lambda A, B, x: hcl.select(B[x] > 0, A[x + 1], 0), "unknown"),
        (lambda A, B, x: A[B[x]], "unknown"),
        (lambda A, B, x: A[hcl.cast(hcl.UInt(3), B[x])], "inside"),
    ],
)
def test_an_access_is_inside_outside_or_unknown(element, expected):
    assert verdict(element) == expected


def test_a_certain_overrun_names_its_first_iteration_and_its_line():
    s, _ = scheduled(triangle, (6, 4))
    with pytest.raises(
        BoundsError, match=r"index 4 .* dimension 1 of `A`.* i = 4, j = 4"
    ) as caught:
        check_bounds(s.module)
    assert caught.value.line.text == "A[i, j] += 100"


def test_an_overrun_that_a_break_may_prevent_is_not_certain():
    def kernel(A):
        with hcl.for_(0, 9) as i, hcl.if_(A[i] == 0):
            hcl.break_()

    s, _ = scheduled(kernel, (4,))
    (read,) = Nest.of(s.module.top.op).reads()
    assert unproved_dimensions(read) == [0] and overrun(read) is None


def test_a_scope_bounds_and_simplifies_under_its_guards():
    s, _ = scheduled(add_one, (3, 10))
    s["S"].split("x", 4)
    (read,) = Nest.of(s.module.top.op).reads()
    x, (_, outer, inner) = read.indices[1], read.loops
    assert (read.scope.span(x), read.scope.extremes(x)) == (Interval(0, 11), Interval(0, 9))
    assert [read.scope.simplify(each) for each in (x // 4, x % 4)] == [outer.index, inner.index]
    assert [read.scope.simplify(each) for each in (x // 10, x % 10)] == [Affine(0), x]
