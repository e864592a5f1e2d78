"""Every value lies within its range, and common ranges are tight."""

import itertools
import operator

import numpy as np
import pytest

from hcl.dialect import ops, views
from hcl.dialect.interval import Interval
from hcl.dialect.modes import wrap
from hcl.dialect.types import BufferType, Int, UInt
from hcl.passes.analysis.ranges import Ranges
from tests.backends.cpu.kernels import kernel

SPANS = [(-9, -4), (-3, 2), (0, 0), (1, 6), (100, 127)]


def entry_of(builder, low, high):
    """An entry of a table that holds `low` and `high`."""
    data = np.array([low, high], np.int8)
    return builder.load(builder.initialised(ops.ROM, "t", BufferType((2,), Int(8)), data), [0])


@pytest.mark.parametrize(
    ("op", "dtype", "model"),
    [
        (ops.SUB, Int(9), operator.sub),
        (ops.MUL, Int(16), operator.mul),
        (ops.FLOORDIV, Int(9), lambda a, b: a // b if b else None),
        (ops.AND, Int(8), operator.and_),
        (ops.MIN, Int(8), min),
        (ops.MAX, Int(8), max),
        (ops.SHL, Int(8), lambda a, b: wrap(a << b, 8, True) if b >= 0 else None),
        (ops.SHR, Int(8), lambda a, b: a >> b if b >= 0 else None),
    ],
)
def test_a_result_lies_within_its_range(op, dtype, model):
    module, b, _ = kernel()
    results = {
        spans: b.apply(op, [entry_of(b, *span) for span in spans], dtype)
        for spans in itertools.product(SPANS, SPANS)
    }
    ranges = Ranges(module.op)
    for spans, result in results.items():
        for pair in itertools.product(*(range(low, high + 1) for low, high in spans)):
            assert model(*pair) is None or model(*pair) in ranges.of(result), pair


def test_counters_casts_and_branches_have_tight_ranges():
    module, b, (data,) = kernel(((), UInt(3)))
    with b.looping("i", 2, 10) as i, b.looping("j", i, [i + 3, 11]) as j:
        wrapped = b.cast(b.index(j + 256), UInt(8))
        branch = b.branch(b.compare_indices(ops.Predicate.LT, i, 4), [UInt(8)])
        for block, value in zip(views.blocks(branch), (wrapped, None), strict=True):
            with b.inside(block):
                value = value or b.cast(b.load(data, []), UInt(8))
            b.finish(block, [value])
    ranges = Ranges(module.op)
    assert ranges.span(j) == ranges.of(wrapped) == Interval(2, 10)
    assert ranges.of(branch.result) == Interval(0, 10)
    assert ranges.trips(views.Loop(views.owner(j.as_variable()))) == Interval(2, 3)
