"""Modules written with the builder, so that a test chooses every op and type."""

import numpy as np

from hcl.backends.cpu import compile_module
from hcl.dialect import storage, views
from hcl.dialect.builder import Builder
from hcl.dialect.module import Module
from hcl.dialect.source import SourceLine
from hcl.dialect.types import BufferType, Float

LINE = SourceLine("kernel.py", 7)


def kernel(*parameters):
    """A module, a builder inside its `top`, and the buffers for each `(shape, dtype)`."""
    module = Module.empty()
    builder = Builder.at_end(module.body)
    builder.move_to_line(LINE)
    listed = [
        (BufferType(shape, dtype), {views.NAME: f"A{at}", views.DIRECTION: "inout"})
        for at, (shape, dtype) in enumerate(parameters)
    ]
    top = builder.function("top", listed)
    builder.point = Builder.at_end(top.body).point
    return module, builder, top.parameters


def compiled(module, **options):
    module.verify(after="the test")
    return compile_module(module.clone(), **options)


def tabulate(columns, body, **options):
    """Run `body(builder, *values)` on each row of `(dtype, values)` columns.

    Gives a list for each value that `body` returns.
    """
    rows = len(columns[0][1])
    scratch, builder, buffers = kernel(*(((rows,), dtype) for dtype, _ in columns))
    results = [views.type_of(v) for v in body(builder, *(builder.load(b, [0]) for b in buffers))]
    types = [dtype for dtype, _ in columns] + results
    module, builder, buffers = kernel(*(((rows,), dtype) for dtype in types))
    with builder.looping("i", 0, rows) as i:
        values = body(builder, *(builder.load(b, [i]) for b in buffers[: len(columns)]))
        for value, buffer in zip(values, buffers[len(columns) :], strict=True):
            builder.store(value, buffer, [i])
    arrays = [stored(values, dtype) for dtype, values in columns]
    outputs = [storage.zeros((rows,), dtype) for dtype in results]
    compiled(module, **options)._run(arrays + outputs)
    del scratch
    return [storage.unpack(data, t).tolist() for data, t in zip(outputs, results, strict=True)]


def stored(values, dtype):
    if isinstance(dtype, Float):
        return np.array(values, storage.numpy_type(dtype))
    return storage.pack(list(values), dtype)


def edge_values(dtype, rng, count=12):
    """The ends of an integer type, the values around zero, and random ones of every size."""
    low = -(1 << (dtype.bits - 1)) if dtype.signed else 0
    high = low + (1 << dtype.bits) - 1
    drawn = [rng.randint(low, high) >> rng.randrange(dtype.bits) * (k % 2) for k in range(count)]
    return sorted({v for v in (low, low + 1, -1, 0, 1, high - 1, high, *drawn) if low <= v <= high})
