"""The passes between a scheduled module and a back end, in order."""

from __future__ import annotations

from hcl.dialect.module import Module
from hcl.passes.lowering.base import Pass, run_passes
from hcl.passes.lowering.dataflow import FormDataflow
from hcl.passes.lowering.fixed_to_integer import FixedToInteger
from hcl.passes.lowering.independence import MarkIndependent
from hcl.passes.lowering.outlining import OutlineStages

_LOWERING: tuple[Pass, ...] = (
    FormDataflow(),  # before any call hides an access from it
    OutlineStages(),
    MarkIndependent(),
)


def lower(scheduled: Module) -> Module:
    """A copy in which what the schedule only recorded has been carried out."""
    return run_passes(scheduled, _LOWERING)


def to_integer(lowered: Module) -> Module:
    """A copy without fixed-point types."""
    return run_passes(lowered, [FixedToInteger()])
