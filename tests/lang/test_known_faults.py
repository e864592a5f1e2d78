"""Inputs on which other compilers of this language gave a wrong value, or none."""

import numpy as np
import pytest

import hcl
from tests.cases import Cases, refused, values

case = Cases()

# Sign and width


@case(([-100, 3, 127], "int8"), gives=([-100, 3, 127], [-25600, 768, 32512]))
def widening_follows_the_sign_of_the_source(A):
    B = hcl.compute((3,), lambda i: hcl.cast(hcl.Fixed(16, 8), A[i]), "B", hcl.Fixed(16, 8))
    return B, hcl.bitcast(B, hcl.Int(16))


@case(gives=([79456894977], [2147483648]))
def a_literal_keeps_its_value_at_any_width():
    return hcl.scalar(0x12_8000_0001, "a", "uint64"), hcl.scalar(0x8000_0000, "b", "uint64")


@case([11], ([0xABCDE], "uint20"), gives=[1, 205])
def bits_are_unsigned(a, b):
    return values((a[0] + 1)[3], b[0][4:12])


@case(([3_000_000_000], "uint32"), ([5], "uint32"), gives=[58593750])
def a_product_is_exact(a, b):
    return values((a[0] * b[0]) >> 8)


# Shifts and division


@case(([1], "uint1"), gives=[8, 0])
def a_shift_keeps_its_left_type(a):
    with pytest.warns(hcl.DTypeWarning, match="every bit is lost"):
        lost = a[0] << 3
    return values(hcl.cast(hcl.UInt(8), a[0]) << 3, lost)


@case(([-9, 200, 40], "int16"), gives=[-1, 0, -1, 0])
def shifting_everything_out_leaves_the_sign(a):
    return values(a[0] >> 40, a[1] >> 40, a[0] >> a[2], a[1] >> a[2])


def test_a_negative_shift_is_refused():
    with refused(hcl.APIError, "cannot shift by -2", ">> -2"):
        hcl.placeholder((1,))[0] >> -2


@case([-7, 2, 7, -2], gives=[-3, -4, -3, -4])
def division_truncates_and_floor_division_floors(a):
    return values(a[0] / a[1], a[0] // a[1], a[2] / a[3], a[2] // a[3])


# The host boundary


def test_a_host_array_keeps_all_64_bits():
    assert hcl.asarray([2, 2**64 - 3], hcl.UInt(64)).asnumpy().tolist() == [2, 2**64 - 3]


@case(([-(2**100)], "int128"), gives=[-1267650600228229401496703205375])
def wide_values_cross_whole(A):
    return hcl.compute((1,), lambda i: A[i] + 1, "B", hcl.Int(128))


def test_an_array_is_never_reinterpreted():
    gain = hcl.placeholder((1,), "gain", hcl.Float(32))
    f = hcl.build(hcl.create_schedule([gain], hcl.copy))
    assert f(np.array([3], np.int32)).asnumpy() == [3.0]
    with pytest.raises(hcl.DTypeError, match=r"(?s)(?=.*gain)(?=.*Int\(32\))(?=.*Float\(32\))"):
        f(hcl.asarray([3], hcl.Int(32)))


@case([4, -9], gives=[5, -8])
def writes_to_an_argument_come_back(A):
    hcl.update(A, lambda i: A[i] + 1)


# The tracer


@case(gives=[11])
def one_expression_serves_two_blocks():
    k, total = hcl.scalar(2).v, hcl.scalar(0)
    with hcl.if_(k == 2):
        total.v += 1
    with hcl.if_(k > 0):
        total.v += 10
    return total


@case(gives=([3], [6]))
def a_while_condition_is_read_on_every_pass():
    n, t = hcl.scalar(0), hcl.scalar(0)
    with hcl.while_(hcl.and_(n.v < 10, t.v < 6)):
        n.v += 1
        t.v += n.v
    return n, t


@case([9], gives=[9])
def a_python_condition_selects(A):
    return values(hcl.select(3 > 2, A[0], 0))


@hcl.def_()
def double(x):
    return x * 2


@case([3, -1], gives=[6, -2])
def a_module_level_function_joins_one_kernel(A):
    return hcl.compute((2,), lambda i: double(A[i]))


@case([3, -1], gives=[6, -2])
def a_module_level_function_joins_another_kernel(A):
    return hcl.compute((2,), lambda i: double(A[i]))


# The process dies or hangs


@case([0xBEEF], gives=[173])
def slices_add(a):
    return values(a[0][0:7] + a[0][8:15])


@case([0, 0, 0, 0], gives=[0, 3, 3, 6])
def stages_nest_in_a_while_loop(T):
    def add(i, j):
        T[2 * i + j] += i + j

    rounds = hcl.scalar(0)
    with hcl.while_(rounds.v < 3):
        hcl.mutate((2,), lambda j: hcl.mutate((2,), lambda i: add(i, j)))
        rounds.v += 1


# C++ that does not compile


@case([1, 0], ([4000], "uint12"), ([-5], "int12"), gives=[4000, -5])
def the_sides_of_a_select_may_differ_in_sign(c, a, b):
    return hcl.compute((2,), lambda i: hcl.select(c[i], a[0], b[0]))


@case(gives=[6])
def any_string_is_a_name():
    a, b, c = hcl.scalar(1, "row sum"), hcl.scalar(2, "row_sum"), hcl.scalar(3, "2nd")
    return values(a.v + b.v + c.v)


@case(gives=[27])
def a_function_is_called_twice_in_one_expression():
    g = hcl.def_()(lambda x: x * x + 1)
    return values(g(3) + g(4))


@case([5], gives=[12])
def a_function_calls_one_that_is_defined_later(A):
    @hcl.def_()
    def first(x):
        return 2 * second(x)

    @hcl.def_()
    def second(x):
        return x + 1

    return values(first(A[0]))


test_simulator, test_cpp = case.tests()
