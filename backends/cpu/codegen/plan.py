"""The choices that tuning makes and the code generator follows.

Choices about loops and accesses are attributes, which travel with an op when it is copied.
Choices about values are made last, and are a `Plan`. With none, a module is translated literally.
"""

from __future__ import annotations

from dataclasses import dataclass, field

from hcl.backends.cpu.codegen.code import Form, integer
from hcl.dialect import storage, views
from hcl.dialect.encoding import Value
from hcl.dialect.interval import Interval
from hcl.dialect.types import Float
from hcl.dialect.views import Access, Buffer
from hcl.passes.analysis.ranges import Ranges

IN_BOUNDS = "hcl.cpu.in_bounds"
"""On a load or a store that needs no check."""

LANES = "hcl.cpu.lanes"
"""On a loop from 0 to a constant, whose iterations are the lanes of a vector."""

THREADED = "hcl.cpu.threaded"
"""On a loop whose iterations are shared out among threads."""


@dataclass
class Plan:
    ranges: Ranges
    forms: dict[Value, Form] = field(default_factory=dict)
    """The form that suffices for a value, if it is not that of its type."""
    demanded: dict[Value, int] = field(default_factory=dict)
    """The values of which only so many low bits are read. Their other bits may be wrong."""
    unwrapped: dict[Value, Form] = field(default_factory=dict)
    """The local buffers whose elements are wrapped when they are loaded, not when stored."""

    def form(self, value: Value) -> Form:
        return self.forms.get(value) or Form.of(views.type_of(value))

    def element(self, buffer: Buffer) -> Form:
        """How the elements of a buffer lie in memory."""
        dtype = buffer.element
        if isinstance(dtype, Float):
            return Form.of(dtype)
        stored = integer(8 * storage.element_bytes(dtype), dtype.signed)
        return self.unwrapped.get(buffer.value, stored)


def needs_check(access: Access, ranges: Ranges) -> list[int]:
    """The dimensions whose subscripts must be checked as the kernel runs."""
    if IN_BOUNDS in access.op.attributes:
        return []
    pairs = enumerate(zip(access.indices, access.buffer.shape, strict=True))
    return [at for at, (i, extent) in pairs if not ranges.span(i).within(Interval(0, extent - 1))]
