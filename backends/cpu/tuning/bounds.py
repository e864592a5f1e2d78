"""Dropping the checks that cannot fail."""

from __future__ import annotations

from hcl.backends.cpu.codegen.plan import PROVED, needs_check
from hcl.backends.cpu.tuning.base import Tuning
from hcl.dialect import ops, views
from hcl.dialect.views import Access
from hcl.passes.analysis.bounds import unproved_dimensions
from hcl.passes.analysis.nest import Nest

_MAX_QUESTIONS = 2000  # for isl; the accesses after these keep their checks


def prove_bounds(tuning: Tuning) -> None:
    """Mark `IN_BOUNDS` each access that its ranges, or else its guards, keep within its buffer."""
    ranges = tuning.ranges
    questions = 0
    for op in views.walk(tuning.module.op, ops.LOAD.name, ops.STORE.name):
        if needs_check(Access(op), ranges):
            questions += 1
            if questions > _MAX_QUESTIONS:
                continue
            (access,) = Nest.of(op, ranges.of).accesses
            if unproved_dimensions(access):
                continue
        views.set_attributes(op, PROVED)
