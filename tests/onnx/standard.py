"""Running the standard's own node tests."""

import numpy as np
import onnx
from onnx import numpy_helper

import hcl
from tests.onnx.models import quick


def array(given):
    given = numpy_helper.to_array(given) if isinstance(given, onnx.TensorProto) else given
    given = np.asarray(given)
    return given if given.dtype.kind in "biuf" else given.astype(np.int8)  # int4 and its kin


def imported(case, constants):
    """The schedule, after binding the inputs that must be constant."""
    names = [each.name for each in case.model.graph.input]
    given = dict(zip(names, case.data_sets[0][0], strict=False))
    while True:
        try:
            return hcl.from_onnx(case.model, constants=constants), given
        except hcl.onnx.UnsupportedModel as error:
            unbound = {name for each in error.problems for name in each.unbound}
            if not unbound:
                raise
            constants.update({name: array(given[name]) for name in unbound})


def check(case):
    """Raises `UnsupportedModel` if the case is refused, and `AssertionError` if it is wrong."""
    constants = {}
    schedule, given = imported(case, constants)
    f = quick(schedule)
    found = f(*(array(value) for name, value in given.items() if name not in constants))
    found = found if isinstance(found, tuple) else (found,)
    for ours, theirs in zip(found, map(array, case.data_sets[0][1]), strict=True):
        ours = ours.asnumpy()
        assert ours.shape == theirs.shape
        if theirs.dtype.kind == "f":
            np.testing.assert_allclose(ours, theirs, rtol=case.rtol, atol=case.atol)
        else:
            np.testing.assert_array_equal(ours, theirs)
