"""Small programs with known results, which the simulator and both forms of C++ must all give."""

from dataclasses import dataclass

import numpy as np
import pytest

import hcl
from hcl.backends.vitis.csim import compile_modules


@dataclass
class Case:
    kernel: object
    inputs: tuple  # each is (values, dtype)
    expected: object  # the results; or, if the kernel returns none, its inputs afterwards

    def schedule(self):
        hcl.init()
        placeholders = [
            hcl.placeholder(np.shape(np.array(values, dtype=object)), f"in{n}", dtype)
            for n, (values, dtype) in enumerate(self.inputs)
        ]
        return hcl.create_schedule(placeholders, self.kernel)

    def check(self, function):
        arrays = [hcl.asarray(values, dtype) for values, dtype in self.inputs]
        results = function(*arrays)
        results = arrays if results is None else results if type(results) is tuple else [results]
        got = [result.asnumpy().tolist() for result in results]
        assert (got[0] if len(got) == 1 else tuple(got)) == self.expected, self.kernel.__name__


class Cases(list):
    def __call__(self, *inputs, gives):
        """Decorate a kernel. An input is its values, in `Int(32)`, or a pair of values and type."""
        typed = tuple(each if type(each) is tuple else (each, hcl.Int(32)) for each in inputs)
        return lambda kernel: self.append(Case(kernel, typed, gives))

    def tests(self):
        """One test for each case in the simulator, and one for all of them in each form of C++."""

        @pytest.mark.parametrize("case", self, ids=lambda case: case.kernel.__name__)
        def in_the_simulator(case):
            case.check(hcl.build(case.schedule()))

        @pytest.mark.parametrize("integer", [False, True], ids=["ap_fixed", "ap_int"])
        def in_cpp(integer):
            modules = [hcl.lower(case.schedule(), integer=integer) for case in self]
            for case, function in zip(self, compile_modules(modules), strict=True):
                case.check(function)

        return in_the_simulator, in_cpp


def values(*expressions, dtype="int64"):
    """A tensor that holds each expression."""
    result = hcl.placeholder((len(expressions),), "values", dtype)
    for position, expression in enumerate(expressions):
        result[position] = expression
    return result


def refused(error, message, line):
    """Expect `error`, with `message` in its text, at a source line that contains `line`."""

    def check(raised):
        return message in raised.message and line in raised.line.text

    return pytest.raises(error, check=check)
