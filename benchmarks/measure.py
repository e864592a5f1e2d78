"""Timing. All runs on one thread, and the shortest call counts, which other work disturbs least."""

import time

import numpy as np

import hcl
from benchmarks.versions import VERSIONS
from examples import convolution

TURN = 0.03  # the seconds for which a version keeps the processor, so that it runs warm


class Mismatch(Exception):
    """Two versions gave different bits."""


def times_of(case, versions, rounds):
    """The best seconds of each version, which take turns, after a check that their bits agree."""
    arrays = {version: case.arguments() for version in versions}
    calls = {version: VERSIONS[version](case, arrays[version]) for version in versions}
    for call in calls.values():
        call()
    first, *others = versions
    for other in others:
        for at, (ours, theirs) in enumerate(zip(arrays[first], arrays[other], strict=True)):
            if not np.array_equal(ours.storage, theirs.storage):
                raise Mismatch(f"{case.name}: {first} and {other} differ in argument {at}")
    return best_times(calls, rounds)


def best_times(calls, rounds):
    """The best seconds of each of some named calls, which take turns."""
    turns = [{name: _turn(call) for name, call in calls.items()} for _ in range(rounds)]
    return {name: min(turn[name] for turn in turns) for name in calls}


def _turn(call):
    times = []
    end = time.perf_counter() + TURN
    while (start := time.perf_counter()) < end:
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def example_build():
    """The seconds to trace, schedule and build the example. Only a first call finds no cache."""
    shape = (convolution.FILTERS, convolution.CHANNELS, convolution.TAPS, convolution.TAPS)
    weights = np.random.default_rng(0).uniform(-1, 1, shape)
    start = time.process_time()
    hcl.build(convolution.design(weights))
    return time.process_time() - start


def tiny_call(rounds):
    """The seconds of one whole call of a kernel that adds 1 to four numbers."""
    x = hcl.placeholder((4,), "x", hcl.Int(32))
    f = hcl.build(hcl.create_schedule([x], lambda x: hcl.compute((4,), lambda i: x[i] + 1)))
    given = hcl.asarray([1, 2, 3, 4], x.dtype)
    result = hcl.asarray([0] * 4, x.dtype)

    def thousand_calls():
        for _ in range(1000):
            f(given, result)

    return min(_turn(thousand_calls) for _ in range(rounds)) / 1000
