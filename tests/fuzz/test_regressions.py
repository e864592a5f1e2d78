"""What the random programs have found, each in its smallest form."""

import hcl
from tests.cases import Cases

case = Cases()


@case([0], gives=[2**24 + 1])
def a_math_function_takes_an_index_as_33_bits(A):
    return hcl.compute((1,), lambda i: hcl.fabs(hcl.cast(hcl.Index(), A[i] + 2**24 + 1)))


@case(([1, 7], "uint3"), ([-1, 3], "int3"), gives=([1000, 142], [-1000, 333], [0, -6], [0, 1]))
def a_dividend_may_be_much_wider_than_its_divisor(A, B):
    return (
        hcl.compute((2,), lambda i: 1000 // A[i]),
        hcl.compute((2,), lambda i: 1000 / B[i]),
        hcl.compute((2,), lambda i: -1000 % A[i]),
        hcl.compute((2,), lambda i: i * 1000 % B[i]),
    )


@case(([1, -1], "int2"), gives=[1000, -2000])
def a_counter_keeps_its_width_as_a_dividend(A):
    return hcl.compute((2,), lambda i: (i + 1) * 1000 / A[i])


test_in_the_simulator, test_in_cpp = case.tests()
