"""`bind_op` puts a pragma on the result of each such operation, and changes no value."""

import re

import numpy as np
import pytest

import hcl
from hcl.backends.vitis import csim
from hcl.dialect.errors import ScheduleError


def dot(dtype):
    def kernel(A):
        B, k = hcl.compute(A.shape, lambda i: A[i] * A[i], "B", dtype=dtype), hcl.reduce_axis(0, 4)
        return hcl.compute(
            (2,), lambda i: hcl.sum(A[k] * B[k + i], k, dtype=dtype), "C", dtype=dtype
        )

    return hcl.create_schedule([hcl.placeholder((5,), "A", dtype)], kernel)


def bound(text):
    """Each pragma's options, with the expression that the line before gives its variable."""
    pattern = r"(\w+) = ([^;]*);\n *#pragma HLS bind_op variable=\1 (.*)"
    found = {options: expression for _, expression, options in re.findall(pattern, text)}
    assert len(found) == text.count("bind_op v")
    return found


@pytest.mark.parametrize("integer", [False, True])
def test_the_pragma_names_the_result_of_the_stages_own_operation(integer):
    s = dot(hcl.Fixed(16, 8))
    s["C"].bind_op("mul", impl="fabric")
    s["C"].bind_op("mul", impl="dsp", latency=3)
    s["C"].bind_op("add", latency=0)
    s["C"].split(0, 2)
    s["B"].inline()
    found = bound(hcl.build(s, "vhls", integer=integer))
    assert found.keys() == {"op=mul impl=dsp latency=3", "op=add latency=0"}
    assert " * " in found["op=mul impl=dsp latency=3"]
    assert " + " in found["op=add latency=0"]
    assert "s['C'].bind_op('add', latency=0)" in repr(s.history)


def test_bound_operations_keep_their_values():
    fixed, floats = dot(hcl.Fixed(16, 8)), dot(hcl.Float(32))
    fixed["C"].bind_op("add", "dsp")
    floats["B"].bind_op("fmul", "maxdsp", 7)
    assert list(bound(hcl.build(floats, "vhls"))) == ["op=fmul impl=maxdsp latency=7"]
    modules = [hcl.lower(fixed), hcl.lower(fixed, integer=True), hcl.lower(floats)]
    a = np.array([1.5, -2, 0.25, 3, -1])
    for function in [hcl.build(fixed), *csim.compile_modules(modules)]:
        assert function(a).asnumpy().tolist() == [a[:4] @ a[i : i + 4] ** 2 for i in range(2)]


@pytest.mark.parametrize(
    ("arguments", "complaint"),
    [
        (("add", "dsp"), "(?s)`B` has no such operation.*its operations are: mul"),
        (("fmul", "fabric"), "no such operation"),
        (("mul", "maxdsp"), "(?s)no implementation 'maxdsp'.*fabric, dsp"),
        (("mul", "dsp", 5), "its latency is 4 at most"),
        (("mul", "dsp", -1), "`latency` must be from 0"),
        (("mul",), "needs an `impl`"),
        ((None, "dsp"), "are names"),
    ],
)
def test_a_binding_that_means_nothing_is_refused(arguments, complaint):
    s = dot(hcl.Int(16))
    before = str(s.module)
    with pytest.raises(ScheduleError, match=complaint):
        s["B"].bind_op(*arguments)
    assert str(s.module) == before


def test_a_binding_shows_once_in_the_printed_stage():
    A = hcl.placeholder((4,), "A")
    s = hcl.create_schedule([A], lambda A: hcl.compute((4,), lambda i: A[i] * A[0] * A[1], "B"))
    s["B"].bind_op("mul", "fabric")
    assert str(s).splitlines()[1:4] == [
        "    with stage('B'):",
        "        # binding(impl='fabric', op='mul')",
        "        for i in range(4):",
    ]
