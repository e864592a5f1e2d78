"""Whole programs, and the constructs that the random programs leave out."""

import math

import numpy as np

import hcl
from tests.cases import Cases, values

case = Cases()
GRID = [[5, -2, 8, 1], [4, 9, -6, 2], [0, 7, 3, -8]]
WORD = hcl.Struct({"a": "int3", "b": "uint5", "c": hcl.Struct({"x": "int4", "y": "uint4"})})


@case([1, 2, 3, 4], [5, 6, 7, 8], gives=[14, 28, 6, 7])
def tensors_pass_by_reference_through_nested_calls_even_as_two_arguments(A, B):
    add = hcl.def_()(lambda X, Y, i: X[i] + Y[i])

    @hcl.def_()
    def mix(X, Y):
        X[0] += 1
        Y[0] *= 2
        X[1] = X[0] + Y[0]

    @hcl.def_()
    def double_if_small(X, i):
        with hcl.if_(X[i] > 2):
            X[i] = -1
            hcl.return_()
        X[i] = add(X, X, i)

    mix(B, B)
    hcl.mutate((4,), lambda i: double_if_small(A, i))
    return hcl.compute((4,), lambda i: add(A, B, i))


@case(GRID, gives=np.sort(GRID, axis=0).tolist())
def a_tensor_reducer_sorts_each_column(A):
    def insert(x, kept):
        with hcl.for_(0, 3) as i, hcl.if_(x < kept[i]):
            with hcl.for_(2, i, -1) as j:
                kept[j] = kept[j - 1]
            kept[i] = x
            hcl.break_()

    sort, r = hcl.reducer(hcl.compute((3,), lambda i: 99), insert), hcl.reduce_axis(0, 3)
    return hcl.compute(A.shape, lambda _row, column: sort(A[r, column], axis=r))


@case(GRID, gives=[23, -8, 8, 4])
def reducers_take_several_axes_and_a_condition(A):
    def keep_two(x, best):
        with hcl.if_(x > best[0]):
            best[1] = best[0]
            best[0] = x
        with hcl.elif_(x > best[1]):
            best[1] = x

    r, c = hcl.reduce_axis(0, 3), hcl.reduce_axis(0, 4)
    top = hcl.reducer(hcl.compute((2,), lambda i: -99), keep_two)
    even = hcl.compute((2,), lambda _k: top(A[r, c], [r, c], where=A[r, c] % 2 == 0))
    return values(hcl.sum(A[r, c], [r, c]), hcl.min(A[r, c], [c, r]), even[0], even[1])


@case(([0x1234, 0xFE96], "uint16"), gives=[-2, -2, 0x1F34, 0xFE9E - 2**16])
def integers_cast_to_nested_structs_and_back(A):
    S = hcl.compute(A.shape, lambda i: hcl.cast(WORD, A[i]), "S", WORD)
    S[0].c.x = -1
    S[1].b[0] = 1
    return values(S[1].a, S[1].c.x, hcl.cast("uint16", S[0]), hcl.cast("int16", S[1]))


DIVISORS = (1, 3, 4, -3, -4)


@case(gives=tuple([int(math.fmod(i - 5, n)) for i in range(9)] for n in DIVISORS))
def the_remainder_of_a_negative_index_is_negative():
    return tuple(hcl.compute((9,), lambda i, n=n: (i - 5) % n) for n in DIVISORS)


FUNCTIONS = ("exp", "log", "log2", "log10", "sqrt", "sin", "cos", "tan", "tanh", "erf")
THOUSANDTHS = [int(getattr(math, name)(x) * 1000) for x in (1.25, 3, 0.75) for name in FUNCTIONS]


@case(([1.25], "fixed12_6"), ([3], "int40"), ([0.75], "float32"), gives=THOUSANDTHS)
def the_math_functions_take_every_kind_of_number(*inputs):
    return values(*(getattr(hcl, name)(x[0]) * 1000 for x in inputs for name in FUNCTIONS))


test_in_the_simulator, test_in_cpp = case.tests()


def test_a_condition_may_have_hundreds_of_terms_that_stop_early():
    def kernel(A):
        return hcl.scalar(hcl.and_(*(A[A[n % 2]] >= 0 for n in range(205))))

    f = hcl.build(hcl.create_schedule([hcl.placeholder((2,))], kernel))
    assert [f(each).asnumpy().tolist() for each in ([1, 0], [1, -9])] == [[1], [0]]
