"""Dropping the checks that cannot fail."""

from __future__ import annotations

from dataclasses import dataclass
from typing import ClassVar

from hcl.backends.cpu.codegen.plan import IN_BOUNDS, needs_check
from hcl.dialect import ops, views
from hcl.dialect.module import Module
from hcl.dialect.views import Access
from hcl.passes.analysis.bounds import unproved_dimensions
from hcl.passes.analysis.nest import Nest
from hcl.passes.analysis.ranges import Ranges
from hcl.passes.lowering.base import Pass

_MAX_QUESTIONS = 2000  # for isl; the accesses after these keep their checks


@dataclass(frozen=True)
class ProveBounds(Pass):
    """Marks `IN_BOUNDS` each access that its ranges, or else its guards, keep within its buffer."""

    name: ClassVar[str] = "prove-bounds"

    def apply(self, module: Module) -> None:
        ranges, questions = Ranges(module.op), 0
        for op in views.walk(module.op, ops.LOAD.name, ops.STORE.name):
            if needs_check(Access(op), ranges):
                questions += 1
                if questions > _MAX_QUESTIONS:
                    continue
                if unproved_dimensions(Nest.of(op, ranges.of).accesses[0]):
                    continue
            views.set_attributes(op, {IN_BOUNDS: True})
