"""How long the compiler takes on programs of many stages."""

import contextlib
import os
import statistics
import tempfile
import time
from functools import partial, reduce
from unittest import mock

import numpy as np

import hcl
from benchmarks.primitives import primitives
from benchmarks.scaling import filters
from benchmarks.steps import steps
from hcl.passes.analysis import solver

_SAMPLE = hcl.Fixed(16, 8)


@contextlib.contextmanager
def _empty_cache():
    with tempfile.TemporaryDirectory() as empty, mock.patch.dict(os.environ, HCL_CACHE_DIR=empty):
        yield


def _seconds(call, clock=time.process_time):
    solver.forget()
    start = clock()
    call()
    return clock() - start


def convolutions(stages, changed=None):
    """A chain of 3x3 convolutions. No two have the same shapes, so none shares another's code.

    The stage at the position `changed` also takes the absolute value of each product.
    """
    rng = np.random.default_rng(0)
    counts = rng.integers(3, 9, stages)  # of the filters

    def layer(X, position):
        channels, height, width = X.shape
        W = hcl.const_tensor(rng.uniform(-1, 1, (counts[position], channels, 3, 3)), dtype=_SAMPLE)
        c, r, s = (hcl.reduce_axis(0, n) for n in (channels, 3, 3))

        def pixel(f, y, x):
            product = X[c, y + r, x + s] * W[f, c, r, s]
            term = abs(product) if position == changed else product
            return hcl.sum(term, [c, r, s], dtype=_SAMPLE)

        return hcl.compute((counts[position], height - 2, width - 2), pixel, dtype=_SAMPLE)

    image = hcl.placeholder((4, 2 * stages + 16, 2 * stages + 16), dtype=_SAMPLE)
    return hcl.create_schedule([image], lambda X: reduce(layer, range(stages), X))


def stages(_rounds):
    """These are by the clock, since a large build has helper processes."""
    hcl.build(convolutions(1))  # to warm the process up
    designs = {
        "200 filters": partial(filters, 200, 4096),
        "200 different convolutions": partial(convolutions, 200),
        "The same with one of them changed": partial(convolutions, 200, changed=100),
        "The same again": partial(convolutions, 200, changed=100),
    }
    with _empty_cache():
        for name, design in designs.items():
            start = time.perf_counter()
            s = design()
            traced = time.perf_counter() - start
            built = _seconds(partial(hcl.build, s), time.perf_counter)
            yield f"{name}: {traced:.1f} s to trace, and {built:.1f} s to build"


def _times_of_streamed(stages):
    """The seconds of each step, for a chain of pipelined stages that FIFOs join."""

    def kernel(X):
        for stage in range(stages):
            X = hcl.compute((64,), lambda i: X[i] * 3 + stage, f"S{stage}")
        return X

    def schedule():
        for stage in range(stages):
            if stage:
                s.to(f"S{stage - 1}", s[f"S{stage}"], fifo_depth=2)
            s[f"S{stage}"].pipeline(0)
        return s.module.op

    s = hcl.create_schedule([hcl.placeholder((64,), "X")], kernel)
    steps = {
        "Primitives": schedule,
        "`lower`": lambda: hcl.lower(s),
        "The estimate of Vitis HLS": lambda: hcl.estimate(s, hcl.Platform.u280),
        "The estimate of the Verilog": lambda: hcl.estimate(
            s, hcl.Platform.u280.using(backend="verilog")
        ),
        "The simulator": lambda: hcl.build(s, threads=1),  # with no helper
        "C++": lambda: hcl.build(s, "vhls"),
        "Verilog": lambda: hcl.build(s, "verilog"),
    }
    with _empty_cache():
        return {name: _seconds(step) for name, step in steps.items()}


def growth(_rounds):
    _times_of_streamed(3)  # to warm the process up
    repeats = [_times_of_streamed(30) for _ in range(3)]
    for name, many in _times_of_streamed(300).items():
        few = statistics.median(times[name] for times in repeats)
        yield (
            f"{name}: {few:.2f} s for 30 streamed stages and {many:.2f} s for 300, "
            f"{many / few:.1f} times"
        )


MEASURES = {measure.__name__: measure for measure in (stages, growth, primitives, steps)}
