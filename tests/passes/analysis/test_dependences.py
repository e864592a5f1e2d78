import itertools
import random

import pytest

import hcl
from hcl.dialect import views
from hcl.passes.analysis import solver
from hcl.passes.analysis.dependences import (
    carried_dependences,
    carries_dependence,
    reversed_dependences,
)
from hcl.passes.analysis.nest import Nest
from tests.passes.schedule.programs import leaving, product, scheduled, skewed


def loop_ops(s):
    return {views.name_of(op): op for op in views.walk(s.module.op, *views.FOR_OPS, views.WHILE_OP)}


def carriers(kernel, *shapes):
    s, _ = scheduled(kernel, *shapes)
    return [name for name, op in loop_ops(s).items() if carries_dependence(op)]


@pytest.mark.parametrize("seed", range(25))
def test_dependences_are_those_that_enumeration_finds(seed):
    rng = random.Random(seed)
    a, b, c, d, e, f = (rng.randint(0, 3) for _ in range(6))

    def written(i, j):
        return a * i + b * j + c

    def read(i, j):
        return (d * i + e * j) // 2 + f

    def kernel(A):
        with hcl.for_(0, 4, name="i") as i, hcl.for_(0, 3, name="j") as j, hcl.if_(i != j + c):
            A[written(i, j)] = A[read(i, j)] >> 1

    points = [(i, j) for i in range(4) for j in range(3) if i != j + c]
    conflicts = [
        (p, q)
        for p, q in itertools.combinations(points, 2)
        if written(*p) in (written(*q), read(*q)) or read(*p) == written(*q)
    ]
    s, _ = scheduled(kernel, (32,))
    found = loop_ops(s)
    assert carries_dependence(found["i"]) == any(p[0] != q[0] for p, q in conflicts)
    assert carries_dependence(found["j"]) == any(p[0] == q[0] for p, q in conflicts)
    swapped = reversed_dependences(Nest.of(found["i"]), lambda e: [x.index for x in e.loops[::-1]])
    witnesses = [each.witness for each in swapped]
    pairs = {(tuple(w.first.values()), tuple(w.second.values())) for w in witnesses}
    broken = {(p, q) for p, q in conflicts if q[::-1] < p[::-1]}
    assert pairs <= broken and bool(pairs) == bool(broken)


def test_a_local_is_private_to_its_iteration():
    assert carriers(product, (3, 4), (4, 5)) == ["k"]


def test_data_hides_only_its_own_dimension_and_only_within_its_loop():
    def kernel(A, B):
        with hcl.for_(0, 4, name="i") as i, hcl.for_(0, 4, name="j") as j:
            A[i, B[j]] = j
        with hcl.for_(0, 4, name="p") as p, hcl.for_(B[p], 4, name="q") as q:
            A[0, q] = p

    assert carriers(kernel, (4, 4), (4,)) == ["j", "p"]


def test_break_and_while_order_their_own_iterations():
    def counting(A):
        with hcl.for_(0, 4, name="i") as i, hcl.while_(A[i] > 0):
            A[i] -= 1

    assert carriers(leaving, (4, 4)) == ["j"]
    assert [name[:5] for name in carriers(counting, (4,))] == ["while"]


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(("width", "expected"), [(4, ["j"]), (80, ["i", "j"])])
def test_a_call_has_its_callees_accesses_until_they_are_too_many(width, expected):
    def kernel(A):
        @hcl.def_()
        def fill(T, row):
            for column in range(width):
                T[row, column] = column

        with hcl.for_(0, 4, name="i") as i, hcl.for_(0, 2, name="j"):
            fill(A, i)

    assert carriers(kernel, (4, width)) == expected


def test_the_distance_counts_iterations_of_the_carrying_loop():
    def kernel(A):
        with hcl.for_(3, 16, name="i") as i:
            A[i] = A[i - 3]

    s, _ = scheduled(kernel, (16,))
    assert [each.distance() for each in carried_dependences(loop_ops(s)["i"])] == [3]


def test_a_long_body_is_proved_at_once():
    def kernel(A):
        with hcl.for_(0, 4, name="i") as i:
            for column in range(300):
                A[i, column] = A[i, 299 - column]

    assert carriers(kernel, (4, 300)) == []


def test_when_isl_gives_up_the_answer_is_cautious(monkeypatch, capfd):
    s, _ = scheduled(skewed, (5, 5))
    assert not carries_dependence(loop_ops(s)["j"])
    monkeypatch.setattr(solver, "MAX_OPERATIONS", 1)
    solver.forget()
    with pytest.raises(hcl.ScheduleError, match="too intricate"):
        s["S"].reorder("j", "i")
    assert capfd.readouterr().err == ""
