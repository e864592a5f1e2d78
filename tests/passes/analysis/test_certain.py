"""`hcl.build` refuses a fault that is certain, and leaves the others to the run."""

import numpy as np
import pytest

import hcl


def schedule_of(element):
    data = hcl.placeholder((4,), "data", hcl.Int(32))
    return hcl.create_schedule([data], lambda A: hcl.compute((4,), lambda i: element(A, i)))


def zeros():
    return hcl.const_tensor([0, 0, 0, 0], "zeros", hcl.Int(32))


@pytest.mark.parametrize("target", [None, "vhls"])
@pytest.mark.parametrize(
    ("element", "error", "message"),
    [
        (lambda A, i: A[i + 1], hcl.BoundsError, "out of bounds"),
        (lambda A, i: A[i] / zeros()[i], hcl.SimulationError, "division by zero"),
        (lambda A, i: hcl.select(i == 3, A[i] % zeros()[i], 1), hcl.SimulationError, "by zero"),
    ],
)
def test_a_certain_fault_is_refused_at_its_line(element, error, message, target):
    schedule = schedule_of(element)
    with pytest.raises(error, match=message) as caught:
        hcl.build(schedule, target=target)
    assert caught.value.line.number == element.__code__.co_firstlineno


def test_a_fault_that_depends_on_data_waits_for_the_run():
    f = hcl.build(schedule_of(lambda A, i: hcl.select(A[i] > 0, A[i] / zeros()[i], 1)))
    assert f(np.zeros(4, np.int32)).asnumpy().tolist() == [1] * 4
    with pytest.raises(hcl.SimulationError, match="division by zero"):
        f(np.ones(4, np.int32))


def test_a_fault_in_no_iteration_is_no_fault():
    f = hcl.build(schedule_of(lambda A, i: hcl.select(i > 3, A[i + 9] / zeros()[i], 1)))
    assert f(np.zeros(4, np.int32)).asnumpy().tolist() == [1] * 4


def test_an_assertion_may_come_before_a_fault():
    def kernel(A):
        hcl.assert_(A[0] > 0, "not yet")
        A[0] = A[0] / zeros()[0]

    f = hcl.build(hcl.create_schedule([hcl.placeholder((1,), dtype=hcl.Int(32))], kernel))
    with pytest.raises(hcl.AssertError, match="not yet"):
        f(np.zeros(1, np.int32))
    with pytest.raises(hcl.SimulationError, match="division by zero"):
        f(np.ones(1, np.int32))
