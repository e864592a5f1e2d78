"""`outline`: a mark that `lower` turns into a function, so no primitive has to cross a call."""

from __future__ import annotations

from hcl.dialect import ops, views
from hcl.dialect.directives import Outline
from hcl.dialect.errors import Note
from hcl.dialect.names import NameTable
from hcl.dialect.views import Operation
from hcl.passes.analysis.scope import loop_left_by
from hcl.passes.lowering.outlining import outlined_sites
from hcl.passes.schedule.draft import Draft


def outline(draft: Draft, site: Operation, stem: str) -> str:
    """Mark a stage, or a loop for its body, unless it is marked already. Gives the function."""
    if (earlier := Outline.on(site)) is not None:
        return earlier.function
    for leaving in views.walk(site, ops.BREAK.name):
        if site not in views.ancestors(loop_left_by(leaving)):
            raise draft.refuse(
                views.name_of(site),
                "`hcl.break_` leaves a loop that would stay outside the function",
                "outline a stage that holds the whole loop",
                [Note("the loop is left here", views.line_of(leaving))],
            )
    taken = [function.name for function in draft.module.functions]
    taken += [each.function for _, each in outlined_sites(draft.module)]
    name = NameTable(taken).claim(f"Stage_{stem}")
    Outline(name).put_on(site)
    return name
