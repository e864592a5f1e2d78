"""Streams as buffers."""

import numpy as np

import hcl
from hcl.backends.cpu.queues import StreamsToBuffers
from hcl.dialect import views
from hcl.passes.analysis.calls import calls_in
from hcl.passes.transform.base import run_passes


def test_the_readers_of_a_fork_share_its_words():
    def kernel(x):
        a = hcl.compute((99,), lambda i: x[i] + 1, "a")
        b = hcl.compute((99,), lambda i: a[i] * 2, "b")
        return b, hcl.compute((99,), lambda i: a[i] * 3, "c")

    s = hcl.create_schedule([hcl.placeholder((99,), "x")], kernel)
    s.to("a", [s["b"], s["c"]], fifo_depth=2)
    x = np.arange(99)
    results = [result.asnumpy().tolist() for result in hcl.build(s)(x)]
    assert results == [list((x + 1) * 2), list((x + 1) * 3)]
    module = run_passes(hcl.lower(s, integer=True), [StreamsToBuffers()])
    read = {
        views.callee_name(call): views.name_of(call.operands[0]) for call in calls_in(module.op)
    }
    assert read["Stage_b"] == read["Stage_c"] == "a"
