"""Small modules written with the builder, and calls of them on raw integers."""

from contextlib import contextmanager

import numpy as np

from hcl.dialect import storage, views
from hcl.dialect.builder import Builder
from hcl.dialect.module import Module
from hcl.dialect.types import BufferType, Float


class Program:
    def __init__(self):
        self.module = Module.empty()

    @contextmanager
    def function(self, name, parameters, attributes=None):
        """Yields a builder and the parameters, given as (name, type) or (name, shape, type)."""
        typed = [
            (each[1] if len(each) == 2 else BufferType(*each[1:]), {views.NAME: each[0]})
            for each in parameters
        ]
        self.last = Builder.at_end(self.module.body).function(name, typed, attributes)
        yield Builder.at_end(self.last.body), *self.last.parameters

    def top(self, *parameters):
        return self.function("top", parameters)


def run(function, *values):
    """Call with a flat list of raw values for each leading argument. Gives all arguments."""
    buffers = [storage.zeros(each.shape, each.dtype) for each in function.signature]
    for buffer, argument, listed in zip(buffers, function.signature, values, strict=False):
        dtype = argument.dtype
        data = np.array(listed) if isinstance(dtype, Float) else storage.pack(list(listed), dtype)
        buffer[...] = data.reshape(buffer.shape)
    function._run(buffers)
    pairs = zip(buffers, function.signature, strict=True)
    return [storage.unpack(buffer, each.dtype).reshape(-1).tolist() for buffer, each in pairs]
