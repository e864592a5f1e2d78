"""The choices that tuning makes and the code generator follows."""

from __future__ import annotations

from dataclasses import dataclass, field

from hcl.backends.cpu.codegen.code import Form
from hcl.dialect import views
from hcl.dialect.encoding import Value
from hcl.dialect.interval import Interval
from hcl.dialect.views import Access, Operation
from hcl.passes.analysis.ranges import Ranges


@dataclass
class Plan:
    """With every field left empty, the module is translated literally."""

    ranges: Ranges
    forms: dict[Value, Form] = field(default_factory=dict)
    """How a value is held, if not as its type says."""
    demanded: dict[Value, int] = field(default_factory=dict)
    """How many low bits of a value are ever read. The others may be wrong."""
    in_bounds: set[Operation] = field(default_factory=set)
    """The loads and stores that are proved to stay within their buffers."""

    def form(self, value: Value) -> Form:
        return self.forms.get(value) or Form.of(views.type_of(value))

    def unproved(self, access: Access) -> list[int]:
        """The dimensions whose subscripts must be checked as the kernel runs."""
        if access.op in self.in_bounds:
            return []
        pairs = enumerate(zip(access.indices, access.buffer.shape, strict=True))
        spans = ((at, self.ranges.span(index), extent) for at, (index, extent) in pairs)
        return [at for at, span, extent in spans if not span.within(Interval(0, extent - 1))]
