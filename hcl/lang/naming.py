"""One name for each tensor of a program, since primitives and schemes find tensors by name.

Names start afresh with each schedule, but placeholders and constants can outlive it.
"""

from __future__ import annotations

from collections.abc import Sequence

from hcl.dialect.errors import APIWarning, Note
from hcl.dialect.names import NameTable
from hcl.lang import nodes
from hcl.lang.nodes import Block, Declare, Variable
from hcl.lang.tracer import Tracer


def restore_names(parameters: Sequence[Variable], top_level: Tracer) -> None:
    """A cell that ran twice made `A`, then `A_0`. Only the second is used, so it is `A` again."""
    new = [each for each in parameters if each in top_level.wished]
    others = {each.name for each in top_level.writes if each not in top_level.wished}
    names = NameTable(others | {each.name for each in parameters if each not in new})
    for variable in sorted(new, key=lambda each: bool(top_level.wished[each])):
        variable.name = names.claim(top_level.wished[variable] or variable.name)


def separate_names(
    parameters: Sequence[Variable], body: Block, tracer: Tracer, top_level: Tracer
) -> None:
    """Rename each tensor that has the name of an older one, which an earlier schedule may know."""
    items = list(nodes.walk_with_callees(body))
    declared = [item.variable for item in items if isinstance(item, Declare)]
    tables = [each for item in items for each in nodes.variables_of(item) if each.data is not None]
    new = {*declared, *top_level.wished, *nodes.declared(top_level.frames[0].block)}
    tensors = [
        each for each in dict.fromkeys([*parameters, *tables, *declared]) if each.alias is None
    ]
    spare = NameTable(tracer.names | {each.name for each in tensors})
    holders: dict[str, Variable] = {}
    for variable in sorted(tensors, key=new.__contains__):
        holder = holders.setdefault(variable.name, variable)
        if holder is not variable and variable in new:
            variable.name = spare.numbered(variable.name)
        elif holder is not variable:
            APIWarning(
                f"two tensors of earlier schedules are named `{variable.name}`, so primitives "
                "and schemes cannot tell them apart",
                notes=[Note("one was made here", each.line) for each in (holder, variable)],
                hint="give each its own `name`",
            ).warn()
    tracer.names.update(each.name for each in tensors)
