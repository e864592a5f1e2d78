"""What the random programs have found, each in its smallest form."""

import hcl
from tests.cases import Cases

case = Cases()


@case([0], gives=[2**24 + 1])
def a_math_function_takes_an_index_as_33_bits(A):
    return hcl.compute((1,), lambda i: hcl.fabs(hcl.cast(hcl.Index(), A[i] + 2**24 + 1)))


test_in_the_simulator, test_in_cpp = case.tests()
