"""Whether an access runs through its whole buffer in order."""

from __future__ import annotations

from hcl.dialect.affine import Affine, Variable, variables_of
from hcl.passes.analysis import coverage, solver
from hcl.passes.analysis.conditions import (
    TRUE,
    all_of,
    any_of,
    negation,
    precedes,
    renamed,
    variables_in,
)
from hcl.passes.analysis.nest import Reference


def scans(access: Reference) -> bool:
    """True only if one run of its function takes `access` to each element once, row by row."""
    buffer = access.buffer
    if not access.is_exact or access.is_in_call or any(e.may_stop_early for e in access.loops):
        return False
    runs, time = access.scope.assuming(TRUE), [loop.index for loop in access.loops]
    if {*variables_in(runs), *variables_of(access.indices)} - set(variables_of(time)):
        return False  # what it meets depends on a size or a parameter
    within = coverage.within(buffer)
    if not coverage.are_written(buffer, within, [access]):
        return False

    def later(variable: Variable) -> Affine:
        return Affine.variable(("later", variable))

    is_later = precedes(time, [each.map(later) for each in time])
    goes_on = precedes(access.indices, [each.map(later) for each in access.indices])
    goes_back = all_of(renamed(runs, later), is_later, negation(goes_on))
    strays = all_of(coverage.touches(access), negation(within))
    return not solver.may_hold(any_of(all_of(runs, goes_back), strays))
