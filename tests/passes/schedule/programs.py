"""Small programs with their NumPy results, and the checks that the tests of primitives share."""

import contextlib
import inspect

import numpy as np
import pytest

import hcl
from hcl.dialect import views


def scheduled(kernel, *shapes, dtype=None):
    """A schedule of `kernel` on inputs named A, B, ..., and seeded integers for them."""
    hcl.init(dtype or hcl.Int(32))
    inputs = [hcl.placeholder(shape, name) for shape, name in zip(shapes, "ABCD", strict=False)]
    rng = np.random.default_rng(0)
    return hcl.create_schedule(inputs, kernel), [rng.integers(-9, 10, shape) for shape in shapes]


def results(s, data):
    """Every argument after a simulation: the inputs, then the outputs."""
    f = hcl.build(s)
    given = [*data, *(np.zeros(each.shape) for each in f.signature[len(data) :])]
    arrays = [hcl.asarray(x, each.dtype) for x, each in zip(given, f.signature, strict=True)]
    f(*arrays)
    return [array.asnumpy() for array in arrays]


def assert_gives(s, data, expected):
    """The last argument of `s` ends as `expected`."""
    np.testing.assert_array_equal(results(s, data)[-1], expected, err_msg=str(s))


def loops(s):
    """The names of the loops in program order, and their lengths."""
    found = map(views.Loop, views.walk(s.module.op, *views.FOR_OPS))
    return {loop.name: loop.trip_count for loop in found}


@contextlib.contextmanager
def refused(s, message):
    """The one line in the block raises `message`, is cited, and leaves `s` as it was."""
    caller = inspect.stack(0)[2]
    before = str(s.module), s.history
    with pytest.raises(hcl.HCLError, match=message) as caught:
        yield caught
    assert (caught.value.line.file, caught.value.line.number) == (
        caller.filename,
        caller.lineno + 1,
    )
    assert (str(s.module), s.history) == before


def add_one(A):
    return hcl.compute(A.shape, lambda y, x: A[y, x] + 1, "S")


def product(A, B, dtype=None):
    k = hcl.reduce_axis(0, A.shape[1], "k")
    shape, dtype = (A.shape[0], B.shape[1]), dtype or A.dtype
    return hcl.compute(shape, lambda i, j: hcl.sum(A[i, k] * B[k, j], k, dtype=dtype), "S", dtype)


def imperative_product(A, B, C):
    with hcl.for_(0, C.shape[0], tag="S", name="i") as i, hcl.for_(0, C.shape[1], name="j") as j:
        C[i, j] = 0
        with hcl.for_(0, A.shape[1], name="k") as k:
            C[i, j] += A[i, k] * B[k, j]


def triangle(A):
    """Adds 100 on and below the diagonal."""
    with hcl.for_(0, A.shape[0], tag="S", name="i") as i, hcl.for_(0, i + 1, name="j") as j:
        A[i, j] += 100


def skewed(A):
    """Each element comes from the one above it and to its right."""
    with hcl.for_(1, 5, tag="S", name="i") as i, hcl.for_(0, 4, name="j") as j:
        A[i, j] = A[i - 1, j + 1] + 1


def leaving(A):
    with hcl.for_(0, 4, tag="S", name="i") as i, hcl.for_(0, 4, name="j") as j:
        with hcl.if_(A[i, j] < 0):
            hcl.break_()
        A[i, j] = 1
